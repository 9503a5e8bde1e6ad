"""The model of a table, and the scores that any model gives, as text and as JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from monge.report.comparison import figure
from monge.report.rules import counted
from monge.report.terminal import aligned, printable
from monge.table.cells import codes_among
from monge.table.frame import Frame

if TYPE_CHECKING:
    from monge.generate import TableModel

_SHOWN = 10
_STOPS = {
    "time": "Training used all the time that it had. More seconds may give better samples.",
    "diverged": "Training diverged late, and the best weights from before were kept. Another seed may do better.",
}


def as_json(model: TableModel) -> dict[str, Any]:
    return {
        "kind": model.kind,
        "columns": {name: model.codec.formats[model.recoding.group_of.get(name, name)].role for name in model.formats},
        "kept_text": model.kept_text,
        "label": model.label,
        "rules": _rules(model),
        "notes": model.notes,
        "training": model.training,
        "quality": model.quality,
    }


def _rules(model: TableModel) -> list[str]:
    return [*map(str, model.rules), *(f"date({moment}) <= {date}" for moment, date in model.codec.day_orders)]


def as_text(model: TableModel) -> str:
    training = model.training
    labels = f", with {counted(len(model.labels), 'label')} in {model.label}" if model.label else ""
    columns = counted(len(model.columns), "column")
    lines = [f"A model of {columns}{labels}, trained on {training['rows']:,} rows {effort(training)}."]
    lines += stops(training)
    lines += section("Every sampled row keeps", _rules(model), _SHOWN)
    lines += ["", f"Text that is kept word for word: {', '.join(model.kept_text) or 'none'}."]
    lines += section("Notes", model.notes)
    lines += section(f"Samples against {training['held_out']:,} held-out rows", _quality(model.quality or {}), _SHOWN)
    return "\n".join(map(printable, lines))


def effort(training: dict[str, Any]) -> str:
    """Such as "for 12 s by 4 workers"."""
    words = f"for {sum(run['seconds'] for run in training['runs'].values()):.0f} s"
    if training.get("workers", 1) > 1:
        words += f" by {training['workers']} workers"
    return f"{words} in more than one sitting" if training["resumed"] else words


def stops(training: dict[str, Any]) -> list[str]:
    return [
        text for reason, text in _STOPS.items() if any(run["stopped"] == reason for run in training["runs"].values())
    ]


def section(title: str, items: list[str], most: int | None = None) -> list[str]:
    most = most or len(items)
    more = [f"  and {len(items) - most:,} more"] if len(items) > most else []
    return ["", f"{title}:", *(f"  {item}" for item in items[:most]), *more] if items else []


def _quality(quality: dict[str, Any]) -> list[str]:
    if "distance" in quality:
        verdict = "they can be told apart" if quality["changed"] else "no difference shows"
        distance, floor = figure(quality["distance"]), figure(quality["noise_floor"])
        lines = [f"Distance {distance}, where real rows would give {floor}: {verdict} (p = {quality['p_value']:.2g})."]
    else:
        lines = ["Too few were held out for a distance."]
    if skipped := quality.get("skipped_columns"):
        lines.append(f"There was no time to compare the last {counted(skipped, 'column')}.")
    if quality.get("changed_columns"):
        lines.append(f"Columns that differ: {', '.join(quality['changed_columns'][:_SHOWN])}.")
    if quality.get("collapsed"):
        lines.append("The samples are less varied than real rows.")
    if copies := quality.get("copies"):
        share, expected = (f"{copies[key]:.1%}" for key in ("share", "expected"))
        near = ", and more than chance come close to one" if copies["copied"] else ""
        lines.append(f"{share} of samples repeat a training row ({expected} of real rows do){near}.")
    return lines


def records(frame: Frame) -> list[dict[str, Any]]:
    return [dict(zip(frame.names, row, strict=True)) for row in zip(*(each.cells() for each in frame), strict=True)]


def scores_as_json(scores: Frame, rows: Frame, label: str | None, alpha: float) -> dict[str, Any]:
    """Rows are named by their lines in the file, and images by their files or positions."""
    unusual = np.flatnonzero(scores["unusual"].values)
    summary = {"count": len(scores), "alpha": alpha, "unusual": scores.row_names(unusual)}
    if "predicted" in scores:
        predicted = scores["predicted"]
        counts = np.bincount(predicted.codes).tolist()
        summary["predicted"] = dict(zip(map(str, predicted.distinct.cells()), counts, strict=True))
        if label and label in rows and (known := ~rows[label].gaps).any():
            summary["accuracy"] = float((codes_among(rows[label], predicted) == predicted.codes)[known].mean())
    return summary


def scores_as_text(summary: dict[str, Any], scores: Frame, noun: str = "row") -> str:
    count = summary["count"]
    unusual = len(summary["unusual"])
    by_chance = summary["alpha"] * count
    lines = [
        f"{unusual:,} of {counted(count, noun)} {'is' if unusual == 1 else 'are'} unlike the training data; "
        f"chance alone would flag about {by_chance:,.{1 if by_chance < 10 else 0}f}."
    ]
    if summary.get("predicted"):
        commonest = sorted(summary["predicted"].items(), key=lambda item: -item[1])[:_SHOWN]
        lines.append(f"Likeliest labels: {', '.join(f'{label} ({rows:,})' for label, rows in commonest)}.")
    if "accuracy" in summary:
        owner = "the file's" if noun == "row" else "the images'"
        lines.append(f"They agree with {owner} own labels in {summary['accuracy']:.1%} of {noun}s.")
    if unusual:
        order = np.lexsort((scores["log_density"].values, scores["p_value"].values))
        worst = scores.take(order[: min(unusual, _SHOWN)])
        table = [[noun, "p-value", "log density", *(["likeliest label"] if "predicted" in worst else [])]]
        for line, row in zip(worst.row_names(np.arange(len(worst))), records(worst), strict=True):
            chances = [value for name, value in row.items() if name.startswith("p(")]
            label = [f"{row['predicted']} ({max(chances):.1%})"] if chances else []
            p_value = f"{row['p_value']:.1g}" if row["p_value"] >= 1e-4 else "<0.0001"
            table.append([str(line), p_value, f"{row['log_density']:.1f}", *label])
        lines += ["", "The most unusual:", *(f"  {line}" for line in aligned(table, noun != "row"))]
    return "\n".join(map(printable, lines))
