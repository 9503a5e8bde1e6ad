"""The summary of any fitted model, as text and as JSON."""

from typing import Any

from monge.report import model as tables
from monge.report.comparison import figure
from monge.report.model import effort, section, stops
from monge.report.rules import counted
from monge.report.terminal import aligned, printable

_COPYING = 0.6  # of the distance from held-out images to the training images; blur alone gives more


def as_json(model: Any) -> dict[str, Any]:
    if model.kind == "table":
        return tables.as_json(model)
    own = {"cycle": model.cycle} if model.kind == "translation" else {"labels": model.labels}
    return {"kind": model.kind, **own, "notes": model.notes, "training": model.training, "quality": model.quality}


def as_text(model: Any) -> str:
    if model.kind == "table":
        return tables.as_text(model)
    training = model.training
    form = model.forms[1] if model.kind == "translation" else model.form
    if len(form.shape) == 3:
        what = f"{'grey' if form.channels == 1 else 'colour'} images of {form.width} × {form.height}"
    else:
        what = f"points with {counted(form.shape[0], 'coordinate')}"
    name = {"images": "A model of", "gan": "A Wasserstein GAN of", "translation": "A translation of"}[model.kind]
    told = [counted(len(model.labels), "label")] if getattr(model, "labels", None) else []
    if getattr(model, "reader", None):
        told.append("captions")
    if told:
        what += f", with {' and '.join(told)}"
    lines = [
        f"{name} {what}, trained on {training['rows']:,} {effort(training)}.",
        *stops(training),
        *section("Notes", model.notes),
    ]
    found = _translation(model.quality) if model.kind == "translation" else _quality(model.quality)
    return "\n".join(map(printable, lines + section(f"On {training['held_out']:,} held out", found)))


def _quality(quality: dict[str, Any]) -> list[str]:
    lines = []
    if "accuracy" in quality:
        lines.append(f"The likeliest label is right for {quality['accuracy']:.1%}.")
    if "unexplained" in quality:
        lines.append(
            f"Reconstructions miss {quality['unexplained']:.1%} of the variance, and their codes "
            f"{quality['inconsistency']:.1%}."
        )
    if quality.get("collapsed"):
        lines.append("The decoder has collapsed: it loses most of some class's variety. It needs more images or time.")
    if "spread" in quality:
        lines.append(f"Samples have {quality['spread']:.2f} of their spread.")
    if (nearness := quality.get("nearness")) is not None:
        warning = ": they are blurred, or near copies" if nearness < _COPYING else ""
        lines.append(f"Samples are {nearness:.2f} times as far from the nearest training image{warning}.")
    if "distance" in quality:
        distance, floor = figure(quality["distance"]), figure(quality["noise_floor"])
        lines.append(f"Samples are at a distance of {distance}, where real points would give {floor}.")
    return lines


def _translation(quality: dict[str, Any]) -> list[str]:
    table = [["", "distance before", "after", "noise floor", "round trip", "of the spread"]]
    for direction, spaces in quality.items():
        for space, found in spaces.items():
            cells = [figure(found[name]) for name in ("before", "after", "noise_floor", "round_trip")]
            share = f"{found['round_trip'] / found['spread']:.1%}" if found["spread"] else ""
            where = f", in {'pixels' if space == 'data' else 'codes'}" if len(spaces) > 1 else ""
            table.append([direction + where, *cells, share])
    return aligned(table, 1)
