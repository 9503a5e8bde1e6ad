"""The distances among many samples, as text, JSON and a page."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from monge.arrays import Floats, Indices
from monge.report.terminal import aligned, number, printable

_WHOLE = 8  # samples whose matrix fits a terminal
_NAMED = 60  # samples whose names fit beside the picture
_DRAWN, _COLOURS = 250, 32


@dataclass(frozen=True)
class Distances:
    source: str
    names: list[str]
    matrix: Floats
    noun: str
    unit: str
    notes: list[str]

    @cached_property
    def means(self) -> Floats:
        return self.matrix.sum(1) / (len(self.names) - 1)  # type: ignore[no-any-return]

    @cached_property
    def nearest(self) -> Indices:
        return np.array(
            [np.argmin(np.where(np.arange(len(row)) == k, np.inf, row)) for k, row in enumerate(self.matrix)]
        )

    @property
    def headline(self) -> str:
        return f"{len(self.names):,} {self.noun}s in {self.source}. Distances are in {self.unit}."

    def findings(self) -> list[tuple[str, str, float]]:
        names, closest = self.names, int(self.matrix[np.arange(len(self.names)), self.nearest].argmin())
        pairs = {"Closest": (closest, self.nearest[closest]), "Farthest": divmod(int(self.matrix.argmax()), len(names))}
        singles = {"Most typical": self.means.argmin(), "Most unusual": self.means.argmax()}
        return [
            *((what, f"{names[i]} and {names[j]}", float(self.matrix[i, j])) for what, (i, j) in pairs.items()),
            *((what, f"{names[k]}, on average", float(self.means[k])) for what, k in singles.items()),
        ]

    def to_json(self) -> dict[str, Any]:
        return {"names": self.names, "distances": self.matrix.tolist(), "unit": self.unit, "notes": self.notes}


def as_text(result: Distances, saved: Path | None) -> str:
    lines, count = [printable(result.headline), ""], len(result.names)
    if count <= _WHOLE:
        rows = [
            [str(k + 1), result.names[k], *(number(each, 3) for each in row)] for k, row in enumerate(result.matrix)
        ]
        lines += [*aligned([["", "", *(row[0] for row in rows)], *rows], 2), ""]
    if count > 2 and result.matrix.any():
        lines += [*aligned([[what, who, number(size, 3)] for what, who, size in result.findings()], 2), ""]
    lines += map(printable, result.notes[:6])
    if len(result.notes) > 6:
        lines.append(f"--json has {len(result.notes) - 6:,} more notes.")
    if saved or count > _WHOLE:
        lines.append(
            f"The matrix is in {printable(str(saved))}." if saved else "Save the matrix with -o distances.csv."
        )
    return "\n".join(lines).rstrip()


def as_page(result: Distances) -> str:
    from matplotlib import colormaps
    from matplotlib.colors import to_hex
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import squareform

    from monge.report.pages import render

    count, top = len(result.names), float(result.matrix.max())
    order = leaves_list(linkage(squareform(result.matrix), "average", optimal_ordering=count <= _DRAWN))
    drawn = order[:: -(-count // _DRAWN)]
    levels = np.rint(result.matrix[np.ix_(drawn, drawn)] * ((_COLOURS - 1) / (top or 1)))
    cells = {
        to_hex(colour): "".join(f"M{j} {i}h1v1h-1" for i, j in np.argwhere(levels == k).tolist())
        for k, colour in enumerate(colormaps["viridis"](np.linspace(0, 1, _COLOURS)))
    }
    return render(
        "distances.html", f"Distances in {result.source}", found=result, order=order.tolist(), named=count <= _NAMED,
        cells=cells, side=len(drawn), top=top, figure=lambda value: number(float(value), 3),
    )  # fmt: skip
