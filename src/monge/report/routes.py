"""Pictures of a matching: routes on a map when the items have positions, else lines between two lists."""

import warnings
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from monge.arrays import Floats
from monge.files import replacing
from monge.matching.problem import Positions
from monge.matching.result import Matching
from monge.report.matching import headline
from monge.report.terminal import printable

_COLOURS = ("#0072b2", "#d55e00")
_MARKERS = ("o", "s")
_MOST_LABELS = 40
_LABEL_LENGTH = 32
_MOST_STRETCH = 10  # of latitude against longitude, near a pole


def save_plot(matching: Matching, path: Path) -> None:
    """Draw the routes to a PNG, SVG or PDF file."""
    positions = matching.positions
    # Names are the user's text: a pair of dollar signs must not start a formula.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(9, 6), layout="constrained")
        axes = figure.add_subplot()
        axes.set_title(printable(headline(matching)))
        if positions is not None and len(positions.axes) > 1:
            _draw_map(axes, matching, positions)
        else:
            _draw_lists(axes, matching, positions)
        figure.legend(loc="outside lower center", ncols=4, frameon=False)
        with replacing(path) as scratch:
            figure.savefig(scratch, format=path.name.rpartition(".")[2].lower(), dpi=150)


def _draw_map(axes: Axes, matching: Matching, positions: Positions) -> None:
    drawn = [1, 0] if positions.on_globe else [0, 1]
    across, up = (positions.axes[axis] for axis in drawn)
    places = np.vstack([positions.rows[:, drawn], positions.cols[:, drawn]])
    aspect = 1.0
    if positions.on_globe:
        places[:, 0] = _unwrap(places[:, 0])
        aspect = min(1 / np.cos(np.radians(places[:, 1].mean())), _MOST_STRETCH)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda east, _: f"{(east + 180) % 360 - 180:.7g}"))
    if len(positions.axes) > 2:
        across += f" (the first two of {len(positions.axes)} coordinates)"
    axes.set(xlabel=printable(across), ylabel=printable(up))
    axes.set_aspect(aspect, adjustable="datalim")
    starts, ends = np.split(places, [len(positions.rows)])
    _draw_routes(axes, matching, starts, ends)
    for side, places in (matching.rows, starts), (matching.cols, ends):
        if len(places) <= _MOST_LABELS / 2:
            for name, place in zip(side.names, places, strict=True):
                axes.annotate(_label(name), place, (5, 5), textcoords="offset points", fontsize=8)


def _unwrap(longitudes: Floats) -> Floats:
    """Cut the globe at the widest gap between places, so that a short route over the date line stays short."""
    ordered = np.sort(longitudes % 360)
    west = ordered[np.diff(ordered, prepend=ordered[-1] - 360).argmax()]
    unwrapped: Floats = (longitudes % 360 - west) % 360 + west
    return unwrapped


def _draw_lists(axes: Axes, matching: Matching, positions: Positions | None) -> None:
    sides = matching.rows, matching.cols
    if positions is None:
        heights = [-(np.arange(len(side.names)) + 0.5) / len(side.names) for side in sides]
        axes.set_axis_off()
    else:
        heights = [positions.rows[:, 0], positions.cols[:, 0]]
        axes.set(ylabel=printable(positions.axes[0]), xticks=[])
    starts, ends = (np.column_stack([np.full(len(height), x), height]) for x, height in enumerate(heights))
    _draw_routes(axes, matching, starts, ends)
    axes.set_xlim(-0.5, 1.5)
    for side, places, shift, align in (sides[0], starts, -9, "right"), (sides[1], ends, 9, "left"):
        if len(places) <= _MOST_LABELS:
            for name, place in zip(side.names, places, strict=True):
                axes.annotate(_label(name), place, (shift, 0), textcoords="offset points", ha=align, va="center")


def _draw_routes(axes: Axes, matching: Matching, starts: Floats, ends: Floats) -> None:
    if routes := matching.routes:
        amounts = np.array([route.amount for route in routes])
        widths = np.clip(15 / np.sqrt(len(routes)), 0.4, 1.5)
        if np.ptp(amounts) > 0:
            widths = widths * (0.4 + 2.6 * amounts / amounts.max())
        segments = [(starts[route.row], ends[route.col]) for route in routes]
        axes.add_collection(LineCollection(segments, linewidths=widths, colors="0.45", zorder=1))
    sides = zip((matching.rows, matching.cols), (starts, ends), _COLOURS, _MARKERS, strict=True)
    for side, places, colour, marker in sides:
        size = np.clip(2500 / len(places), 3, 40)
        left = np.isin(np.arange(len(places)), list(side.left_over))
        leftover = ", some left over" if matching.has_masses else ", unmatched"
        for chosen, face, suffix in (~left, colour, ""), (left, "white", leftover):
            if chosen.any():
                x, y = places[chosen].T
                axes.scatter(x, y, size, face, marker=marker, edgecolors=colour, label=_label(side.title) + suffix)


def _label(name: str) -> str:
    name = printable(name)
    return name if len(name) <= _LABEL_LENGTH else name[: _LABEL_LENGTH - 1] + "…"
