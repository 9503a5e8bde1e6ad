"""Whether an equation is a rule: it holds to the rounding of its columns, and that shortens the table."""

import math
from dataclasses import replace

import numpy as np

from monge.arrays import Bools, Floats, Indices
from monge.arrays.frames import Frame
from monge.structure.expressions import Expression, Name, Number, evaluate, inputs, is_defined, nodes, squared
from monge.structure.precision import Precision
from monge.structure.rules import Formula, Quadratic
from monge.structure.rules.equations import Equation, play
from monge.structure.search.bits import MARGIN, MOST_EXCEPTIONS, Found, entropy, exception_bits
from monge.structure.search.constants import text_bits
from monge.structure.search.survey import COARSE, FEW_VALUES, Survey

_OPERATION_BITS = {"+": 1.0, "*": 1.0, "-": 3.5, "/": 1.3, "^": 1.0, "negative": 2.0}
_LONGEST_CURVE = 48  # bits of constants; a longer one that needs rounding is a fit, and nobody wrote it
_NEAR_MISSES = 0.015  # rounding has a hard edge, and noise has a tail


def constant_bits(expression: Expression) -> float:
    return sum(text_bits(node.text) for node in nodes(expression) if isinstance(node, Number))


def formula_bits(expression: Expression, name_bits: float) -> float:
    bits = constant_bits(expression)
    for node in nodes(expression):
        if isinstance(node, Name):
            bits += name_bits + 3 * bool(node.part)
        elif not isinstance(node, Number):
            by_constant = node.operation == "/" and isinstance(node.operands[1], Number)
            bits += _OPERATION_BITS.get(node.operation, 4.0) + 1.2 * by_constant
    return bits


class Trial:
    """An equation on the rows where it can be checked, and the tightest account of rounding that explains them."""

    def __init__(self, survey: Survey, rule: Equation, frame: Frame, rows: int | None = None) -> None:
        self.survey, self.rule, self.frame = survey, rule, frame
        self.subject = Name(rule.subject if isinstance(rule, Formula) else str(rule.target))
        values = inputs(rule.difference, frame)
        residual = evaluate(rule.difference, values)
        self.checked = is_defined(rule.difference, values) & np.isfinite(list(values.values())).all(axis=0)
        self.values = {name: cells[self.checked] for name, cells in values.items()}
        self.residual = residual[self.checked]
        self.miss = np.nan_to_num(np.abs(self.residual), nan=np.inf, posinf=np.inf)
        self.variables = {name: survey.by_name[name] for name in values if not name.part}
        self._plays: dict[tuple[Name, Precision], Floats] = {}

        accounts = self._accounts()
        self.level = self._least_rounding(accounts, rows or len(self.miss))
        self.account = accounts[self.level]
        self.tolerance = self._tolerance(self.account)
        self.holds = self.miss <= self.tolerance

    def _accounts(self) -> dict[str, dict[Name, Precision]]:
        """Which columns may have been rounded, from the tightest account to the loosest."""
        exact = {name: each.precision.exact for name, each in self.variables.items()}
        fractions = {name: each.rounding for name, each in self.variables.items() if not each.is_whole}
        subject = self.variables[self.subject]
        own = {self.subject: subject.rounding}
        cut = {self.subject: replace(subject.rounding, step=2 * subject.rounding.step)}
        # Whole numbers are taken as rounded only if the result is whole too, or they are times.
        every = {name: each.rounding for name, each in self.variables.items() if subject.is_whole or each.is_timed}
        return {
            "": exact,
            "subject": exact | own,
            "fractions": exact | fractions | own,
            "subject cut off": exact | cut,
            "all": exact | fractions | every | own,
            "all cut off": exact | fractions | every | cut,
        }

    def _least_rounding(self, accounts: dict[str, dict[Name, Precision]], rows: int) -> str:
        """A looser account must rescue more rows than bad rows would put within its reach by chance."""
        level, tightest = "", self._tolerance(accounts[""])
        failing = self.miss > tightest
        if all(each.is_whole for each in self.variables.values()) and failing.sum() <= MOST_EXCEPTIONS * rows:
            return level  # whole numbers that mostly add up were not rounded: to be off by one is to be wrong
        for name, account in accounts.items():
            if not failing.any():
                break
            tolerance = self._tolerance(account)
            left = self.miss > tolerance
            near = (left & (self.miss <= 2 * tolerance)).sum()
            chance = 3 * near + 0.03 * (left.sum() - near)
            # Columns that really were rounded put many rows beyond the tighter bound, and not just a few.
            is_fine = name.startswith("subject") and not self.variables[self.subject].is_whole
            widening = np.nanmean(np.maximum(1 - tightest / tolerance, 0) ** 2) if tolerance.any() else 0
            chance += 0 if is_fine else 0.05 * widening * rows
            has_edge = not name.endswith("cut off") or near <= 0.001 * rows + 0.1 * (left.sum() - near)
            if failing.sum() - left.sum() > chance and has_edge:
                level, tightest, failing = name, tolerance, left
        return level

    def _play(self, name: Name, precision: Precision) -> Floats:
        if (name, precision) not in self._plays:
            error = precision.error(self.values[name])
            self._plays[name, precision] = play(self.rule.difference, self.values, name, error)
        return self._plays[name, precision]

    def _tolerance(self, account: dict[Name, Precision]) -> Floats:
        total: Floats = np.sum([self._play(name, precision) for name, precision in account.items()], axis=0)
        return total

    def window(self, name: Name) -> Floats:
        """How wide a range of one column's values the equation admits, in half steps of that column."""
        with np.errstate(all="ignore"):
            widths = self.tolerance / self._play(name, self.variables[name].precision)
        return np.maximum(np.nan_to_num(widths, nan=1.0, posinf=1e30), 1)

    def rounding(self) -> dict[str, Precision]:
        return {name.column: precision for name, precision in self.account.items()}

    def weigh(self, firmness: float) -> Found | None:
        """The rule with its cost, if it passes."""
        count, misses = len(self.miss), int((~self.holds).sum())
        own, cells = self.variables[self.subject], self.values[self.subject]
        most = MOST_EXCEPTIONS * count * (0.5 if own.distinct < FEW_VALUES else 1)
        if count < 6 or misses + self._unexplained() > most or not self._needs_every_column():
            return None
        if self.level and not self.rule.undetermined and constant_bits(self.rule.difference) > _LONGEST_CURVE:
            return None
        windows = self.window(self.subject)
        chance = _chance(cells, windows * own.precision.error(cells)) * (2 if isinstance(self.rule, Quadratic) else 1)
        chance = np.minimum(chance, 1)
        telling = cells != own.usual
        if not telling.any() or misses > 0.25 * (1 - chance).sum():
            return None
        near = (~self.holds & (self.miss <= 4 * self.tolerance)).sum()
        if self.level and (np.median(chance[telling]) > COARSE or near > _NEAR_MISSES * telling.sum()):
            return None

        bits = formula_bits(self.rule.difference, self.survey.name_bits)
        # Enough fitted constants bend any smooth surface to within the rounding of a few rows.
        affordable = max(telling.sum() / 1.2, 8 + 0.4 * telling.sum() * firmness)
        if self.level and (constant_bits(self.rule.difference) > affordable or not self._may_be_rounded(telling, bits)):
            return None

        # Repeated rows show that the subject is some function of the rest, but not that it is this one.
        distinct = len(np.unique(np.random.default_rng(0).random(len(self.values)) @ list(self.values.values())))
        resolution = np.log2(
            1 + np.ptp(cells[self.holds]) / np.median(2 * windows * own.precision.error(cells) + 1e-300)
        )
        slopes = self.rule.undetermined
        is_plain_sum = slopes and np.ptp(np.abs(list(slopes.values()))) == 0
        is_offset = len(self.values) == 2 and any(name.part for name in self.values) and "*" not in self.rule.text
        too_long = constant_bits(self.rule.difference) > 4 + 0.5 * distinct * min(resolution, 40)
        if not (is_plain_sum or is_offset) and (too_long or (not slopes and distinct < 7)):
            return None
        if -np.log2(chance[self.holds]).sum() - exception_bits(misses, count) < bits + MARGIN:
            return None
        per_row = 12 * misses / count + float(np.log2(np.minimum(windows, 16)).mean())
        return Found(self._finished(), bits, bits + min(count, 100) * per_row, not misses)

    def _undefined(self) -> tuple[Floats, Indices]:
        """The subject's values, and their counts, in rows that have every column but divide by zero."""
        present = ~np.any([self.frame[name].gaps for name in self.rule.columns], axis=0)
        return np.unique(self.frame[self.subject.column].numbers[present & ~self.checked], return_counts=True)

    def _unexplained(self) -> int:
        """A divisor that is often zero may only be hiding exceptions."""
        values, counts = self._undefined()
        counts = counts[np.isfinite(values)]
        return int(counts.sum() - counts.max(initial=0))

    def _needs_every_column(self) -> bool:
        """A column that cancels, as in a * b / b, leaves the equation true when its cells change places."""
        if self.rule.undetermined:
            return True
        for name, cells in self.values.items():
            moved = np.abs(evaluate(self.rule.difference, self.values | {name: np.roll(cells, len(cells) // 3)}))
            is_broken = np.isfinite(moved) & (moved > 2 * self.tolerance + 1e-9 * np.abs(self.values[self.subject]))
            if (is_broken & self.holds).sum() < 3:
                return False
        return True

    def _may_be_rounded(self, telling: Bools, bits: float) -> bool:
        """Whole numbers may be counts. To take them as rounded needs errors as large as rounding makes, not a peak."""
        plays = {name: self._play(name, precision) for name, precision in self.account.items()}
        whole = np.sum([play**2 for name, play in plays.items() if self.variables[name].is_whole], axis=0)
        every = np.sum([play**2 for play in plays.values()], axis=0)
        rows = telling & self.holds & (whole > 0.8 * every)
        if rows.sum() < 0.5 * telling.sum():
            return True
        is_curve = not self.rule.undetermined
        is_intricate = is_curve or len(self.values) > 2
        if (is_intricate and telling.sum() < 2 * bits) or (is_curve and constant_bits(self.rule.difference) > 16):
            return False  # so coarse a grid is easily met
        return bool(3 * np.var(self.residual[rows] / np.sqrt(every[rows])) > 0.55 - 0.7 / math.sqrt(rows.sum()))

    def looseness(self) -> float:
        """From 0 for an exact equation to 1 where every column had to be taken as rounded."""
        every = self._tolerance({name: each.rounding for name, each in self.variables.items()}) + 1e-300
        return float(np.median(np.minimum(self.tolerance / every, 1.5))) if self.level else 0.0

    def _finished(self) -> Equation:
        # Only a column that the others give back to within a few steps can stand in as the target.
        sharp = [
            name
            for name, each in self.variables.items()
            if name == self.subject or np.median(self.window(name)) <= (4 if each.precision.is_rounded else 1e4)
        ]
        rule = replace(
            self.rule, rounding=self.rounding(), stored={name.column: self.variables[name].precision for name in sharp}
        )
        if not isinstance(rule, Formula):
            return replace(
                rule, stored={name: each for name, each in rule.stored.items() if name in squared(rule.difference)}
            )
        sample = self.survey.sample
        values, counts = self._undefined()
        if 2 * counts.max(initial=0) > counts.sum() and np.isfinite(values[counts.argmax()]):
            rule = replace(rule, otherwise=float(values[counts.argmax()]))
        if rule.undetermined:  # of a sum, the column that is dearest to store is the one to drop
            dearest = max(rule.solvable, key=lambda name: entropy(sample[name].codes))
            if entropy(sample[dearest].codes) > entropy(sample[rule.subject].codes) + 2:
                return replace(rule, target=dearest)
        return rule


def _chance(cells: Floats, reach: Floats) -> Floats:
    """For each cell, the chance that another row's value lies within reach of it."""
    ordered, count = np.sort(cells), len(cells)
    low, high = np.searchsorted(ordered, cells - reach, "left"), np.searchsorted(ordered, cells + reach, "right")
    below, above = np.maximum(low - 3, 0), np.minimum(high + 2, count - 1)
    smooth = (above - below) * 2 * reach / np.maximum(ordered[above] - ordered[below], 2 * reach + 1e-300)
    chance: Floats = np.maximum(np.maximum(high - low - 1, smooth) / count, math.ldexp(1, -40))
    return chance
