"""Made-up subjects, for a table in which a key gives each subject several rows.

The model holds nothing of any real subject but its number of rows. A made-up one gets its fixed columns from one drawn
row, and its other rows are drawn given those. Where subjects differ in the columns that vary, as payees do in their
usual amounts, the model learns that of cohorts of similar subjects.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import rankdata

from monge.arrays import Floats, Indices
from monge.generate.tables.disguise import Disguise
from monge.table.column import Column
from monge.table.frame import Frame
from monge.table.names import unused_name
from monge.table.schema import Schema
from monge.table.subjects import Subjects

_SMALLEST_COHORT, _MOST_SPLITS = 5, 4  # subjects, and halvings
_LEVELS_COMPARED = 12  # the commonest of a category
_LEAST_F = 2  # the variance between subjects, over what chance gives, from which a column tells them apart
_MOST_IN_A_CAST = 1000


@dataclass(frozen=True)
class Population:
    keys: list[str]  # the identifiers that each subject has its own of
    fixed: list[str]  # the other columns that stay the same within a subject, after any cohort
    cohort: str | None  # a column that only the model has
    sizes: list[int]  # the rows of each subject, cohort by cohort
    grows: bool  # whether a larger sample has more subjects, or the same ones more often as a category does

    @classmethod
    def fit(cls, schema: Schema, disguise: Disguise, frame: Frame, seed: int) -> tuple[Self | None, Frame]:
        """The population, if the Schema has subjects, and the frame with their cohorts."""
        if (subjects := schema.subjects) is None:
            return None, frame
        same = [column.name for column in frame if column.name in subjects.key or subjects.fixes(column)]
        keys = [name for name in same if disguise.roles.get(name) == "identifier"]
        fixed = [name for name in same if name not in keys]
        if not set(subjects.key) <= set(keys):  # nothing in a sample would show whose rows they are
            return cls([], fixed, None, [], grows=True), frame

        varying = [each for each in frame if each.name not in same and disguise.roles.get(each.name) != "identifier"]
        cohorts = _cohorts(subjects, varying)
        cohort = unused_name("cohort", frame.names) if cohorts.any() else None
        if cohort:
            frame = Frame([*frame, Column(cohort, cohorts[subjects.of_rows], np.zeros(len(frame), bool))], len(frame))
        order = np.lexsort((np.random.default_rng([seed, 10]).random(len(cohorts)), cohorts))
        is_named = np.isin(order, subjects.of_rows[~frame[subjects.key[0]].gaps])
        has_amounts = any(disguise.roles.get(name) == "number" for name in fixed)
        is_numbered = any(schema[name].is_headed_as_key for name in keys)
        grows = has_amounts or is_numbered or len(order) > _MOST_IN_A_CAST
        sizes = subjects.sizes[order[is_named]].tolist()
        return cls(keys, [cohort, *fixed] if cohort else fixed, cohort, sizes, grows), frame


def _cohorts(subjects: Subjects, columns: list[Column]) -> Indices:
    """For each subject. They are halved again and again, along the direction in which they differ most."""
    cohorts = np.zeros(len(subjects.sizes), np.int64)
    means = [each for column in columns for each in _telling_means(subjects, column)]
    if not means:
        return cohorts
    profiles = np.stack(means, axis=1)
    for _ in range(_MOST_SPLITS):
        cohorts *= 2
        for cohort in np.unique(cohorts):
            members = np.flatnonzero(cohorts == cohort)
            if len(members) >= 2 * _SMALLEST_COHORT:
                centred = profiles[members] - profiles[members].mean(axis=0)
                direction = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
                cohorts[members[np.argsort(centred @ direction)[len(members) // 2 :]]] += 1
    return cohorts


def _telling_means(subjects: Subjects, column: Column) -> Iterator[Floats]:
    """The subjects' means of a column's ranks, or of its commonest levels, where they differ beyond chance."""
    if column.is_category:
        features = [column.codes == level for level in np.argsort(-column.counts)[:_LEVELS_COMPARED]]
    else:
        features = [rankdata(column.codes)]
    for feature in features:
        if feature.std() > 0:
            scores = (feature - feature.mean()) / feature.std()
            means = np.bincount(subjects.of_rows, scores) / subjects.sizes
            between = subjects.sizes @ means**2
            within = (len(scores) - between) / (len(scores) - len(means))
            if between / len(means) > _LEAST_F * within:
                yield means
