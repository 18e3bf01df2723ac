"""Data-quality checks of a cohort."""

from cervirisk.checks.findings import Finding
from cervirisk.checks.review import Review, check

__all__ = ["Finding", "Review", "check"]
