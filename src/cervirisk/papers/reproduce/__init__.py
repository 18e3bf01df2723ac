"""The metrics of each paper: as claimed, under its own protocol, and under honest validation."""

from cervirisk.papers.reproduce.run import reproduce
from cervirisk.papers.results import Comparison, Reproduction

__all__ = ["Comparison", "Reproduction", "reproduce"]
