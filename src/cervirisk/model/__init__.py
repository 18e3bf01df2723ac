"""The model file: its format and card, and loading, scoring and explaining."""
