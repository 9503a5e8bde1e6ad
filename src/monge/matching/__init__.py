"""Matching from tables: what the columns mean, the problem that they pose, and its answer by name."""

from monge.matching.result import Matching
from monge.matching.solving import match

__all__ = ["Matching", "match"]
