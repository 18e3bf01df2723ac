"""The clinic's use cases, one module each. Every transaction is opened in this package."""
