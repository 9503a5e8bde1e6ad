"""How far apart two data sets are, whether that is more than chance, and what moved."""

from monge.comparison.comparing import compare, timeline
from monge.comparison.results import Comparison, Timeline

__all__ = ["Comparison", "Timeline", "compare", "timeline"]
