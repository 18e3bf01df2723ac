"""Language selection, translation and shared labels. Imports nothing else from the clinic."""
