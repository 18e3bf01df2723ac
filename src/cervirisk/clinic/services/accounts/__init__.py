"""Accounts: passwords, the second factor, tokens, sessions and the throttling of failed attempts."""
