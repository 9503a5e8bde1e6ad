"""The rows of both sides together, and what it costs to move one onto another."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from monge.arrays import Array, Floats, Indices
from monge.comparison.features import Feature

MISMATCH = 2  # the mean squared step between two random values of a scaled number
_MOST_COUNTED = 1_000_000  # rows that one side's counts are spread into
_ROWS_FOR_SHARES = 20_000  # that one side's weights are spread into, if they are no counts
_CACHED_CELLS = 1 << 17
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # in 64 bits, as in Fibonacci hashing


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows, or a stack of sets of rows, ready to be measured against others."""

    coordinates: Array  # shape (..., rows, k)
    codes: Array  # shape (features with codes, ..., rows)

    def __len__(self) -> int:
        return len(self.coordinates)

    def __getitem__(self, rows: Indices | slice) -> Self:
        if isinstance(rows, slice):
            return replace(self, coordinates=self.coordinates[rows], codes=self.codes[:, rows])
        return replace(self, coordinates=self.coordinates.take(rows, 0), codes=self.codes.take(rows, 1))

    def narrowed(self) -> Self:
        """In float32, for work that is only a sample or a first look."""
        return replace(self, coordinates=self.coordinates.astype(np.float32))

    def costs(self, other: "Rows") -> Array:
        """The squared distance from each of these rows to each of the others."""
        x, y = self.coordinates, other.coordinates
        x_squares, y_squares = (np.einsum("...i,...i", each, each)[..., None] for each in (x, y))
        left = np.concatenate([-2 * x, x_squares, np.ones_like(x_squares)], axis=-1)
        costs: Array = left @ np.concatenate([y, np.ones_like(y_squares), y_squares], axis=-1).mT
        if not len(self.codes):
            return costs
        step = max(_CACHED_CELLS // costs[0].size, 1)
        for lo in range(0, len(x), step):
            some = slice(lo, lo + step)
            theirs = other.codes[:, some] if x.ndim == 3 else other.codes
            mismatches = np.zeros(costs[some].shape, np.min_scalar_type(MISMATCH * len(self.codes)))
            for a, b in zip(self.codes[:, some], theirs, strict=True):
                mismatches += (a[..., None] != b[..., None, :]).view(np.uint8)
            costs[some] += mismatches * MISMATCH
        return costs


@dataclass(frozen=True, eq=False)
class Pool:
    """Features whose first `count` rows are the reference's."""

    features: list[Feature]
    count: int
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.features[0].values)

    def without(self, names: set[str]) -> Self:
        """The pool without these features, unless they are all that it has."""
        rest = [feature for feature in self.features if feature.name not in names]
        return replace(self, features=rest) if 0 < len(rest) < len(self.features) else self

    @property
    def sides(self) -> tuple[slice, slice]:
        return slice(0, self.count), slice(self.count, len(self))

    @cached_property
    def is_counted(self) -> bool:
        """Whether the number of observations is known, as it is not for weights that are shares."""
        return self.weights is None or bool((self.weights == np.rint(self.weights)).all())

    @cached_property
    def sizes(self) -> tuple[int, int]:
        if self.weights is None or not self.is_counted:
            return self.count, len(self) - self.count
        return int(self.weights[: self.count].sum()), int(self.weights[self.count :].sum())

    def observations(self, seed: int) -> tuple[Indices, Indices]:
        """Each side's rows in random order, a weighted row as often as it counts."""

        def shuffled(side: slice) -> Indices:
            random = np.random.default_rng(seed)  # so that a side's order does not depend on the other side
            rows = np.arange(side.start, side.stop)
            if self.weights is not None:
                counts: Array = self.weights[side]
                if not self.is_counted:
                    counts = np.diff(np.rint(np.cumsum(counts) / counts.sum() * _ROWS_FOR_SHARES), prepend=0)
                elif counts.sum() > _MOST_COUNTED:
                    random = np.random.default_rng([seed, side.start])
                    counts = random.binomial(counts.astype(np.int64), _MOST_COUNTED / counts.sum())
                rows = np.repeat(rows, counts.astype(np.int64))
            return random.permutation(rows)

        return shuffled(self.sides[0]), shuffled(self.sides[1])

    def take(self, rows: Indices) -> Rows:
        coordinates = [each.coordinates.take(rows, 0) for each in self.features if each.coordinates is not None]
        codes = [each.codes[rows] for each in self.features if each.codes is not None]
        return Rows(
            np.concatenate([np.empty((len(rows), 0)), *coordinates], axis=1),
            np.array(codes).reshape(len(codes), len(rows)),
        )

    def feature_costs(self, starts: Rows, ends: Rows) -> Floats:
        """What each move costs in each feature, shape (moves, features)."""
        steps = (starts.coordinates - ends.coordinates) ** 2
        differ = iter(starts.codes != ends.codes)
        costs = np.zeros((len(starts), len(self.features)))
        for k, feature in enumerate(self.features):
            if feature.coordinates is not None:
                own, steps = np.split(steps, [feature.coordinates.shape[1]], axis=1)
                costs[:, k] = own.sum(1)
            if feature.codes is not None:
                costs[:, k] += MISMATCH * next(differ)
        return costs

    @cached_property
    def identities(self) -> Indices:
        """A number from 0 up for each distinct row."""
        hashes = np.zeros(len(self), np.uint64)
        for feature in self.features:
            hashes ^= (feature.ranks[1] if feature.is_ordered else feature.values).astype(np.uint64)
            hashes *= _GOLDEN_RATIO
            hashes ^= hashes >> np.uint64(32)
        return pa.array(hashes).dictionary_encode().indices.to_numpy()  # type: ignore[no-any-return]

    @cached_property
    def tallies(self) -> tuple[Array, Array]:
        """How much of each distinct row is on each side."""
        distinct = int(self.identities.max()) + 1
        first, second = (np.bincount(self.identities[side], self.weights_of(side), distinct) for side in self.sides)
        return first, second

    def distinct(self, rows: Indices) -> Indices:
        """Those of these rows that repeat no earlier one."""
        first = np.full(len(self), len(rows))
        np.minimum.at(first, self.identities[rows], np.arange(len(rows)))
        return rows.compress(first[self.identities[rows]] == np.arange(len(rows)))

    def weights_of(self, rows: slice | Indices) -> Floats | None:
        return None if self.weights is None else self.weights[rows]

    @cached_property
    def is_identical(self) -> bool:
        """Whether both sides hold the same rows in the same proportions."""
        first, second = self.tallies
        return bool(np.allclose(first / first.sum(), second / second.sum(), rtol=1e-13, atol=0))
