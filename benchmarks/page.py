"""Results as Markdown tables and as the README's chart."""

import re
from pathlib import Path
from statistics import geometric_mean

from benchmarks.families import GEOMETRIC
from benchmarks.race import Result
from benchmarks.suites import Cell

DOCS = Path(__file__).parents[1] / "docs"
PICTURES = DOCS / "pictures"
TARGET = 2


def markdown(table: list[list[str]]) -> str:
    rows = [table[0], ["---", *["---:"] * (len(table[0]) - 1)], *table[1:]]
    return "\n".join(f"| {' | '.join(row).replace(' * ', ' × ')} |" for row in rows)


def times(ratio: float, target: float = 0) -> str:
    """A ratio, in bold if it misses the target."""
    text = f"{ratio:.1f}×" if ratio < 10 else f"{ratio:,.0f}×"
    return f"**{text}**" if ratio < target else text


def duration(seconds: float) -> str:
    return f"{float(f'{seconds * 1e3:.3g}'):,g} ms" if seconds < 1 else f"{float(f'{seconds:.3g}'):,g} s"


def describe(result: Result) -> str:
    return f"{times(result.ratio, 0 if result.at_limit else TARGET)} {result.peer}, {duration(result.ours)}"


def ratios(cells: list[Cell]) -> str:
    results = {(row, column): result for row, column, result in cells}
    rows, columns = (list(dict.fromkeys(cell[axis] for cell in cells)) for axis in (0, 1))
    table = [["", *columns], *([row, *(describe(results[row, column]) for column in columns)] for row in rows)]
    means = {"geometric mean": rows, "geometric mean, points only": [row for row in rows if row in GEOMETRIC]}
    for name, group in means.items():
        if len(group) > 2:
            table.append(
                [
                    f"*{name}*",
                    *(f"{geometric_mean(results[row, column].ratio for row in group):.1f}×" for column in columns),
                ]
            )
    wrong = [f"{peer} ({row}, {column})" for row, column, result in cells for peer in result.wrong]
    return markdown(table) + (f"\n\nFailed or not optimal, and left out: {'; '.join(wrong)}." if wrong else "")


def publish(section: str, text: str) -> None:
    """Replace what stands between the section's two marks on the benchmark page that has them."""
    mark = f"<!-- {section} -->"
    for path in DOCS.glob("benchmarks/*.md"):
        page = re.sub(f"{mark}.*{mark}", lambda _: f"{mark}\n\n{text}\n\n{mark}", path.read_text("utf-8"), flags=re.S)
        path.write_text(page, "utf-8")


def draw_chart(cells: list[Cell]) -> None:
    from matplotlib.figure import Figure

    rows, columns = (list(dict.fromkeys(cell[axis] for cell in cells)) for axis in (0, 1))
    figure = Figure((7.5, 5), layout="constrained")
    axes = figure.subplots()
    for size, colour in zip(("256", "1,024", "8,192"), ("#e69f00", "#56b4e9", "#08407a"), strict=True):
        if size in columns:
            points = [(result.ratio, rows.index(row)) for row, column, result in cells if column == size]
            axes.scatter(*zip(*points, strict=True), color=colour, label=f"n = {size}", zorder=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    ticks = [1, 2, 5, 10, 20, 50, 100, 200]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.set_yticks(range(len(rows)), rows)
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.grid(color="#e5e5e5")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    axes.legend(loc="center right")
    axes.set_title("monge.assign: speed over the fastest of SciPy, lap, lapcpp and POT", loc="right", fontsize=11)
    figure.savefig(PICTURES / "speed.png", dpi=130)
