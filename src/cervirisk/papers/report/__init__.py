"""The report of `reproduce`: the page, and the tables and charts that all papers share."""

from cervirisk.papers.report.page import write_reproduction
from cervirisk.papers.report.tables import build_headline_table

__all__ = ["build_headline_table", "write_reproduction"]
