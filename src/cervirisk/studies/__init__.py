"""Studies and external validations: their task plans and their results."""
