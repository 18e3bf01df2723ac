"""Reports: one self-contained HTML page, with each chart also as SVG and each table also as CSV."""
