"""From a rough candidate to a relation: fitted on its good rows, with the terms it lacked and none it can spare."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monge.arrays import Floats, Indices
from monge.structure.search.families import Candidate
from monge.structure.search.pursuit import quantile
from monge.structure.search.survey import COARSE, Survey, count_distinct
from monge.structure.search.terms import (
    ONE,
    Evaluator,
    Part,
    alone,
    common_factor,
    inverse,
    is_linear,
    product,
    term,
    variables_of,
)

SLACK = 0.05  # of the squared residual; rounding in the sources biases a fit by less than this
_MOST_PARTS = 20


@dataclass(frozen=True)
class Relation:
    """Parts that sum to zero, under weights w that make |root @ w| small."""

    parts: list[Part]
    root: Floats  # the triangular factor of the good rows, a column for each part
    rows: int  # distinct and good
    good: Indices  # their positions in the sample, with repeats

    @cached_property
    def firmness(self) -> float:
        """The bits a row that are lost without its weakest term."""
        weights, stiffness, miss = regress(self.root[:, 1:], self.root[:, 0])
        return float(np.log2(1 + np.min((weights * stiffness) ** 2) / miss) / 2)


def regress(root: Floats, pivot: Floats) -> tuple[Floats, Floats, float]:
    """Least squares: the weights, the residual that each adds for a unit change, and the squared residual."""
    if not root.shape[1]:
        return np.zeros(0), np.zeros(0), float(pivot @ pivot) + 1e-300
    norms = np.linalg.norm(root, axis=0) + 1e-300
    left, singular, right = np.linalg.svd(root / norms, full_matrices=False)
    spread = right.T / np.maximum(singular, 1e-14)
    weights = spread @ (left.T @ pivot * (singular > 1e-14)) / norms
    residual = pivot - root @ weights
    noise = 1e-15 * (np.linalg.norm(pivot) + norms @ np.abs(weights))
    return weights, norms / np.linalg.norm(spread, axis=1), float(residual @ residual + noise**2 + 1e-300)


def refine(survey: Survey, candidate: Candidate) -> Relation | None:
    """The relation that a candidate stands for, unless it is only a correlation."""
    fit = _Fit(survey, [candidate.pivot, *map(alone, candidate.terms), alone(ONE)], np.r_[-1, candidate.weights, 0])
    is_close = fit.trim()
    for _ in range(3):
        if is_close or not fit.complete():
            break
        is_close = fit.trim()
    if not is_close or not fit.is_sharp(lenient=True):
        return None
    for _ in range(4):
        changed = fit.prune() | fit.cancel()
        if len(fit.parts) < 2 or (changed and not fit.trim()):
            return None
        if not fit.extend():
            break
        if not fit.trim():
            return None
    else:
        fit.prune()
    if len(fit.parts) < 2 or len(variables_of(*fit.parts)) < 2 or not fit.is_sharp():
        return None
    return Relation(fit.parts, fit.root, fit.distinct_rows(), fit.rows[fit.good])


class _Fit:
    def __init__(self, survey: Survey, parts: list[Part], weights: Floats) -> None:
        self.survey = survey
        self.root: Floats
        self.good = np.zeros(0, bool)
        self._load(parts, weights)
        if len(self.rows):
            self.weights[-1] = -np.median(self.weights @ self.values)

    def _load(self, parts: list[Part], weights: Floats) -> None:
        values, errors = Evaluator(self.survey.values, self.survey.errors)(parts)
        self.parts, self.weights = parts, weights
        self.rows = np.flatnonzero(~np.isnan(values).any(axis=0))
        self.values, self.errors = values[:, self.rows], errors[:, self.rows]

    def _measure(self) -> tuple[Floats, Floats]:
        """Each row's residual, and a generous bound on what rounding could add to it."""
        bound = np.abs(self.weights) @ (self.errors + 1e-16 * np.abs(self.values))
        least = 0.01 * np.minimum(bound, quantile(bound, 0.95)).mean() + 1e-150
        return self.weights @ self.values, np.maximum(bound, least)

    def trim(self) -> bool:
        """Fit again and again on the rows that fit, and say whether enough do."""
        if len(self.rows) < 2 * len(self.parts):
            return False
        telling = self.values[0] != quantile(self.values[0], 0.5)
        self.good = np.zeros(len(self.rows), bool)
        for _ in range(6):
            residual, bound = self._measure()
            miss = np.abs(residual) / bound
            typical = quantile(miss[telling], 0.75).item() if telling.any() else 0.0
            self.cut = 5 * typical * bound + 1e-13 * np.abs(self.weights) @ np.abs(self.values)
            good, self.good = self.good, np.abs(residual) <= self.cut
            if (good != self.good).sum() <= len(good) // 500 < good.sum():
                break
            self.root = np.asarray(np.linalg.qr((self.values[:, self.good] / bound[self.good]).T, mode="r"))
            self.weights = np.r_[-1, regress(self.root[:, 1:], self.root[:, 0])[0]]
        return bool(typical < 3 and self.good.sum() >= 2 * len(self.parts))

    def distinct_rows(self) -> int:
        return count_distinct(self.survey.values[variables_of(*self.parts)][:, self.rows[self.good]])

    def prune(self) -> bool:
        """Drop parts one by one, and keep the set that describes the rows in the fewest bits."""
        rows = self.distinct_rows()
        # Among a few rows, some column always trims the residual a little.
        part_bits = max(self.survey.name_bits + min(1.3 * rows, 28), rows / 2 * math.log2(1 + SLACK))
        good = self.values[:, self.good]
        # A part that varies in a row or two would fit those rows whatever they held.
        support = (good != np.median(good, axis=1, keepdims=True)).sum(axis=1)
        kept = [k for k in range(1, len(self.parts)) if support[k] > 2 or self.parts[k] == alone(ONE)]
        # The weights of times could make up for a missing constant, but then they would not be 1 and -1.
        has_times = any(self.survey.variables[k].kind == "time" for k in variables_of(*self.parts))
        needed = [k for k in kept if has_times and self.parts[k] == alone(ONE)]
        options = []
        while True:
            weights, stiffness, miss = regress(self.root[:, kept], self.root[:, 0])
            bits = rows / 2 * math.log2(miss / max(rows - len(kept), 1)) + len(kept) * part_bits
            options.append((bits, [0, *kept], weights))
            losses = [
                math.inf if k in needed else loss for k, loss in zip(kept, np.abs(weights) * stiffness, strict=True)
            ]
            if min(losses, default=math.inf) == math.inf:
                break
            del kept[int(np.argmin(losses))]
        _, kept, weights = min(options, key=lambda option: option[0])
        if len(kept) == len(self.parts):
            return False
        self.root = self.root[:, kept]
        rows_before = self.rows[self.good]
        self._load([self.parts[k] for k in kept], np.r_[-1, weights])
        self.good = np.isin(self.rows, rows_before)
        return True

    def cancel(self) -> bool:
        """Divide by what all terms share, and clear the denominators."""
        factor = inverse(common_factor([each for part in self.parts for _, each in part]))
        if factor:
            self._load(
                [tuple((sign, product(each, factor)) for sign, each in part) for part in self.parts], self.weights
            )
        return bool(factor)

    def complete(self) -> bool:
        """Add a column whose share is too small for the pursuit to see, such as a latency between two timestamps."""
        survey, taken = self.survey, variables_of(*self.parts)
        if self.good.sum() < 2 * len(self.parts) or not is_linear(self.parts):
            return False
        residual = self._measure()[0][self.good]
        cells = survey.values[:, self.rows[self.good]]
        cells = np.nan_to_num(cells - np.nan_to_num(quantile(cells, 0.5)))
        weights = cells @ residual / (cells**2).sum(axis=1)
        shares = np.nan_to_num(weights * (cells @ residual) / (residual @ residual))
        shares[taken] = 0
        if shares[best := int(shares.argmax())] < 0.2:
            return False
        self._add(best, -weights[best], float(np.nanmedian(survey.values[best])))
        return True

    def _add(self, variable: int, weight: float, centre: float) -> None:
        weights = dict(zip(self.parts, self.weights, strict=True)) | {alone(term(variable)): weight}
        weights[alone(ONE)] = weights.get(alone(ONE), 0) - weight * centre
        self._load(list(weights), np.array(list(weights.values())))

    def extend(self) -> bool:
        """Add a column that is mostly zero and explains exceptions, such as late fees in a total."""
        survey, taken = self.survey, variables_of(*self.parts)
        others = [k for k, each in enumerate(survey.variables) if k not in taken and not each.is_timed]
        if self.good.sum() > len(self.good) - 3 or not others or len(self.parts) >= _MOST_PARTS:
            return False
        usual = np.array([survey.variables[k].usual for k in others])
        moves = np.nan_to_num(survey.values[others][:, self.rows] - usual[:, None], posinf=0, neginf=0)
        residual, bound = self._measure()
        best = (2, 0, 0.0)
        for k in np.flatnonzero((moves[:, self.good] != 0).mean(axis=1) < 0.05).tolist():
            if len(rows := np.flatnonzero(~self.good & (moves[k] != 0))) > 2:
                weight = -np.median(residual[rows] / moves[k, rows])
                for limit in (self.cut, np.maximum(self.cut, bound)):
                    mended = (np.abs(residual + weight * moves[k]) <= limit).sum() - (np.abs(residual) <= limit).sum()
                    best = max(best, (int(mended), k, weight)) if mended > max(2, len(rows) / 2) else best
        _, k, weight = best
        if not weight:
            return False
        self._add(others[k], weight, usual[k])
        return True

    def is_sharp(self, lenient: bool = False) -> bool:
        """Whether nearly all rows are within rounding, and that pins some column down. It spares the wording."""
        survey, variables = self.survey, variables_of(*self.parts)
        residual, bound = self._measure()
        if (np.abs(residual) <= 1e-9 * np.abs(self.weights) @ np.abs(self.values)).mean() > (0.7 if lenient else 0.88):
            return True
        plays = []
        for k in variables:
            moved = {j: survey.values[j] + survey.errors[j] * (j == k) for j in variables}
            plays.append(np.abs(self.weights @ Evaluator(moved, survey.errors)(self.parts)[0][:, self.rows] - residual))
        tolerance = np.nansum(plays, axis=0) + 1e-3 * bound
        misses = np.abs(residual) / tolerance
        slack = 1.05 + 4 / math.sqrt(len(misses))  # for the error of the weights
        beyond, near = (misses > slack).mean(), ((misses > slack) & (misses < 2 * slack)).mean()
        if beyond > (0.3 if lenient else 0.12) or near > 0.03 * (1 + lenient):  # a rare term may yet be missing
            return False
        for k, play in zip(variables, plays, strict=True):
            cells = survey.values[k, self.rows]
            if (telling := (cells != survey.variables[k].usual) & (play > 0)).any():
                window = np.median((2 * survey.errors[k, self.rows] * tolerance / play)[telling])
                if window < 2 * COARSE * np.ptp(np.quantile(cells[telling], [0.1, 0.9])):
                    return True
        return False
