"""Import a clinic's register from a spreadsheet."""
