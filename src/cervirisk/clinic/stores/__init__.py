"""Persistence: SQLite and MongoDB behind one contract, with encryption, backups and migrations above it."""
