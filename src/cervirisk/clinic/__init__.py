"""The clinic: a phone app and its API over an encrypted store."""
