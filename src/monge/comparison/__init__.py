"""How far apart data sets are, whether that is more than chance, and what moved."""

from monge.comparison.comparing import compare, timeline
from monge.comparison.folder import pairwise
from monge.comparison.results import Comparison, Distances, Timeline

__all__ = ["Comparison", "Distances", "Timeline", "compare", "pairwise", "timeline"]
