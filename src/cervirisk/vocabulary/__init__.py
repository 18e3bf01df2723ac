"""Shared definitions: the questionnaire, test results and partial dates."""
