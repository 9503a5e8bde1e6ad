"""Match, compare and generate distributions by optimal transport."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from monge.errors import ConvergenceError, InfeasibleError, InputError
from monge.version import __version__ as __version__

if TYPE_CHECKING:
    import monge.compat as compat
    from monge import nn as nn
    from monge.comparison import Comparison, compare, pairwise
    from monge.costs import Grid, Points
    from monge.generate import fit as fit
    from monge.generate import load as load
    from monge.generate import translate as translate
    from monge.matching import Matching, match
    from monge.measure.histograms import js_divergence, kl_divergence, total_variation
    from monge.measure.loop import Diagnosis, diagnose
    from monge.measure.rates import coding_rate, rate_distance, rate_reduction
    from monge.measure.sinkhorn import sinkhorn_divergence
    from monge.measure.sliced import sliced_wasserstein
    from monge.measure.wasserstein import wasserstein
    from monge.solve.assign import assign
    from monge.solve.batch import Assignments, assign_batch
    from monge.solve.entropic.result import EntropicTransport
    from monge.solve.pair import pair
    from monge.solve.results import Assignment, Transport
    from monge.solve.transport import transport
    from monge.structure.checking import Rules
    from monge.structure.dimension import Dimension, dimension
    from monge.structure.inspection import Inspection, inspect

__all__ = [
    "Assignment",
    "Assignments",
    "Comparison",
    "ConvergenceError",
    "Diagnosis",
    "Dimension",
    "EntropicTransport",
    "Grid",
    "InfeasibleError",
    "InputError",
    "Inspection",
    "Matching",
    "Points",
    "Rules",
    "Transport",
    "assign",
    "assign_batch",
    "coding_rate",
    "compare",
    "compat",
    "diagnose",
    "dimension",
    "inspect",
    "js_divergence",
    "kl_divergence",
    "match",
    "pair",
    "pairwise",
    "rate_distance",
    "rate_reduction",
    "sinkhorn_divergence",
    "sliced_wasserstein",
    "total_variation",
    "transport",
    "wasserstein",
]

# Names load on first use, so that `import monge` does not wait for Numba.
_EXPORTS = {
    "comparison": ["Comparison", "compare", "pairwise"],
    "costs": ["Grid", "Points"],
    "generate": ["fit", "load", "translate"],
    "matching": ["Matching", "match"],
    "measure.histograms": ["js_divergence", "kl_divergence", "total_variation"],
    "measure.loop": ["Diagnosis", "diagnose"],
    "measure.rates": ["coding_rate", "rate_distance", "rate_reduction"],
    "measure.sinkhorn": ["sinkhorn_divergence"],
    "measure.sliced": ["sliced_wasserstein"],
    "measure.wasserstein": ["wasserstein"],
    "solve.assign": ["assign"],
    "solve.batch": ["Assignments", "assign_batch"],
    "solve.entropic.result": ["EntropicTransport"],
    "solve.pair": ["pair"],
    "solve.results": ["Assignment", "Transport"],
    "solve.transport": ["transport"],
    "structure.checking": ["Rules"],
    "structure.dimension": ["Dimension", "dimension"],
    "structure.inspection": ["Inspection", "inspect"],
}
_HOMES = {name: f"monge.{module}" for module, names in _EXPORTS.items() for name in names}


def __getattr__(name: str) -> Any:
    if name in ("compat", "nn"):
        return import_module(f"monge.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'monge' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "fit", "load", "nn", "translate"]  # `import *` leaves out those that need PyTorch
