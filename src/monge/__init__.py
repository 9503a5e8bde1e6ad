"""Match, compare and generate distributions by optimal transport."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from monge.errors import ConvergenceError, InfeasibleError, InputError
from monge.version import __version__ as __version__

if TYPE_CHECKING:
    import monge.compat as compat
    from monge import nn as nn
    from monge.comparison import Comparison, compare
    from monge.costs import Grid, Points
    from monge.generate import fit as fit
    from monge.generate import load as load
    from monge.generate import translate as translate
    from monge.measure.histograms import js_divergence, kl_divergence, total_variation
    from monge.measure.loop import Diagnosis, diagnose
    from monge.measure.pairwise import pairwise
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
_HOMES = {
    "Assignment": "monge.solve.results",
    "Points": "monge.costs",
    "Assignments": "monge.solve.batch",
    "assign_batch": "monge.solve.batch",
    "pair": "monge.solve.pair",
    "EntropicTransport": "monge.solve.entropic.result",
    "Grid": "monge.costs",
    "js_divergence": "monge.measure.histograms",
    "kl_divergence": "monge.measure.histograms",
    "total_variation": "monge.measure.histograms",
    "sinkhorn_divergence": "monge.measure.sinkhorn",
    "sliced_wasserstein": "monge.measure.sliced",
    "Transport": "monge.solve.results",
    "assign": "monge.solve.assign",
    "transport": "monge.solve.transport",
    "wasserstein": "monge.measure.wasserstein",
    "coding_rate": "monge.measure.rates",
    "rate_distance": "monge.measure.rates",
    "rate_reduction": "monge.measure.rates",
    "dimension": "monge.structure.dimension",
    "Dimension": "monge.structure.dimension",
    "inspect": "monge.structure.inspection",
    "Inspection": "monge.structure.inspection",
    "Rules": "monge.structure.checking",
    "pairwise": "monge.measure.pairwise",
    "compare": "monge.comparison",
    "Comparison": "monge.comparison",
    "fit": "monge.generate",
    "load": "monge.generate",
    "translate": "monge.generate",
    "diagnose": "monge.measure.loop",
    "Diagnosis": "monge.measure.loop",
}


def __getattr__(name: str) -> Any:
    if name in ("compat", "nn"):
        return import_module(f"monge.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'monge' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "fit", "load", "nn", "translate"]  # `import *` leaves out those that need PyTorch
