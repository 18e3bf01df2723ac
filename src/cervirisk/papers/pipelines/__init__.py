"""Building, fitting, calibrating and exporting the pipeline of a paper."""
