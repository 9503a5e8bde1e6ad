"""How far apart data sets are, whether that is more than chance, and what moved."""

from typing import TYPE_CHECKING, Any

from monge.comparison.many import pairwise

if TYPE_CHECKING:
    from monge.comparison.comparing import compare, timeline
    from monge.comparison.results import Comparison, Distances, Timeline

__all__ = ["Comparison", "Distances", "Timeline", "compare", "pairwise", "timeline"]


def __getattr__(name: str) -> Any:
    """The code for tables loads on first use, so that `pairwise` on arrays does not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from monge.comparison import comparing, results

    return getattr(comparing if name in ("compare", "timeline") else results, name)
