"""Conversion between files and cells. Nothing in this package is specific to screening."""
