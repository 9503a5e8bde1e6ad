"""A model's classes, and priors over them."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.arrays.tensors import is_tensor, to_numpy
from monge.errors import InputError
from monge.generate.workers import ALONE, Workers
from monge.table.frame import as_stored
from monge.table.names import listed

_MOST_LISTED = 30
_MOST_CLASSES = 1000


@dataclass(frozen=True)
class Classes:
    """Labels in sorted order, and how many samples have each. Without labels there is one class, and no label."""

    labels: list[Any]
    counts: list[int]

    @classmethod
    def of(cls, labels: Array | None, count: int, workers: Workers = ALONE) -> tuple[Self, Indices]:
        """The classes of all workers' samples, and the place among them of each of this worker's `count`."""
        if labels is None:
            return cls([], [sum(workers.gather(count))]), np.zeros(count, np.int64)
        distinct, counts = np.unique(np.concatenate(workers.gather(labels)), return_counts=True)
        if len(distinct) > _MOST_CLASSES or (counts == 1).sum() > counts.sum() / 2:
            raise InputError(
                f"There are {len(distinct):,} labels for {counts.sum():,} samples. Classes number at most "
                f"{_MOST_CLASSES:,}, and most samples share theirs. Fit without labels, or with fewer."
            )
        return cls(distinct.tolist(), counts.tolist()), np.searchsorted(distinct, labels)

    @property
    def shares(self) -> Floats:
        return np.asarray(np.divide(self.counts, sum(self.counts)))

    @cached_property
    def _places(self) -> dict[Any, int]:
        """Folder names and arguments are text, so 7 and "7" are the same label."""
        return {key: place for place, label in enumerate(self.labels) for key in (_spelled(label), label)}

    def find(self, label: Any) -> int | None:
        return self._places.get(label if isinstance(label, int | float) else _spelled(label))

    def places(self, labels: Sequence[Any]) -> Indices:
        found = [self.find(label) for label in labels]
        if None in found:
            known = f"Its labels are {_quoted(self.labels)}" if self.labels else "It was fitted without any"
            raise InputError(f"The model has no label {labels[found.index(None)]!r}. {known}.")
        return np.array(found, np.int64)

    def draw(self, n: int, random: np.random.Generator) -> Indices:
        return random.choice(len(self.counts), n, p=self.shares)


def _spelled(label: Any) -> str:
    return unicodedata.normalize("NFC", str(label))


def as_labels(labels: Any, count: int, noun: str) -> Array:
    """Numbers, booleans or text, one for each of `count` samples."""
    if np.shape(labels) != (count,):
        raise InputError(f"`labels` has shape {tuple(np.shape(labels))}. Give one for each of {count:,} {noun}s.")
    column = as_stored({"label": to_numpy(labels) if is_tensor(labels) else labels}, "labels")["label"]
    if column.gaps.any():
        raise InputError(f"The {noun} at position {column.gaps.argmax()} has no label. Drop it, or give it one.")
    return np.array(column.cells())


def log_prior_ratios(prior: Any, labels: list[Any], shares: Floats, places: Callable[[list[Any]], Indices]) -> Floats:
    """The logarithm of each label's share in `prior` over its share in training."""
    if prior is None:
        return np.zeros(1)
    if not labels:
        raise InputError("This model was fitted without labels, so it takes no prior.")
    prior = dict(prior.items()) if hasattr(prior, "items") else prior
    if isinstance(prior, dict):
        weights = np.full(len(shares), np.nan)
        weights[places(list(prior))] = list(prior.values())
        rest = np.isnan(weights)
        weights[rest] = shares[rest] / shares[rest].sum() * round(1 - sum(prior.values()), 9) if rest.any() else 0
    else:
        weights = np.asarray(prior, float)
    if weights.shape != shares.shape or not (np.isfinite(weights).all() and weights.min() >= 0 < weights.sum()):
        raise InputError(
            f"`prior` needs a share from 0 up for each label, in this order: {_quoted(labels)}. "
            "Shares for only some labels must not sum to more than 1."
        )
    with np.errstate(divide="ignore"):
        return np.log(weights / shares)  # type: ignore[no-any-return]


def _quoted(labels: list[Any]) -> str:
    return listed([repr(label) for label in labels], _MOST_LISTED)
