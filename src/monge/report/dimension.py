"""A dimension for a terminal, as JSON and as a plot."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monge.files import replacing
from monge.report.terminal import aligned, printable

if TYPE_CHECKING:
    from monge.structure.dimension import Dimension

_REASONS = {
    "patches": "Neighbourhoods are thin in every other direction.",
    "span": "The rows fill the flat space that they span, noise aside.",
    "neighbours": "Read from the distances and angles between near rows.",
}
_BLUE, _ORANGE = "#0072b2", "#d55e00"


def headline(dimension: "Dimension") -> str:
    low, high = dimension.interval
    estimate = f"{round(dimension.estimate, 1):g}" + (f" (from {low:g} to {high:g})" if low < high else "")
    doubt = "too few rows to tell, perhaps " if dimension.too_few_rows else ""
    columns = "1 column" if dimension.columns == 1 else f"{dimension.columns:,} columns"
    return f"Intrinsic dimension: {doubt}{estimate}, in {columns}"


def _short(radius: float) -> str:
    return f"{float(f'{radius:.3g}'):,g}"


def as_text(dimension: "Dimension") -> str:
    lines = [headline(dimension)]
    if dimension.scales:
        shown = dimension.scales[:: -(-len(dimension.scales) // 6)]
        table = [
            ["neighbours", *(f"{scale.neighbours:,}" for scale in shown)],
            ["radius", *(_short(scale.radius) for scale in shown)],
            ["dimension", *(f"{scale.estimate:.1f}" for scale in shown)],
        ]
        lines += [_REASONS[dimension.basis], *(f"  {line}" for line in aligned(table, 1))]
    return "\n".join([*lines, *map(printable, dimension.notes)])


def as_json(dimension: "Dimension") -> dict[str, Any]:
    lists = {"interval": list(dimension.interval), "notes": list(dimension.notes)}
    return asdict(dimension) | lists | {"scales": [scale._asdict() for scale in dimension.scales]}


def save_plot(dimension: "Dimension", path: Path | str) -> None:
    """Draw the reading at each scale, with the estimate and its interval, to a PNG, SVG or PDF file."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes = figure.add_subplot()
    axes.set_title(headline(dimension), loc="left", pad=12)
    top = dimension.estimate
    if dimension.scales:
        counts, radii, estimates, lows, highs = zip(*dimension.scales, strict=True)
        axes.fill_between(counts, lows, highs, color=_BLUE, alpha=0.2, linewidth=0)
        axes.plot(counts, estimates, "o-", color=_BLUE, label="reading at each scale, noise included")
        axes.set_xscale("log")
        step = -(-len(counts) // 8)
        ticks = [f"{count:,}\n{_short(radius)}" for count, radius in zip(counts, radii, strict=True)]
        axes.set_xticks(counts[::step], ticks[::step])
        axes.minorticks_off()
        top = max(top, *highs)
    else:
        axes.set_xticks([])
    axes.axhline(dimension.estimate, color=_ORANGE, label="estimate")
    axes.axhspan(*dimension.interval, color=_ORANGE, alpha=0.12, linewidth=0, label="interval")
    axes.set_ylim(0, 1.15 * max(top, min(dimension.interval[1], 2 * top), 1))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    unit = ", in column spreads" if dimension.standardized else ""
    axes.set(xlabel=f"scale: neighbours, and the radius that holds them{unit}", ylabel="dimension")
    axes.grid(color="#e5e5e5")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    path = Path(path)
    with replacing(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=130)
