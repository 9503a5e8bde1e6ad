"""The made-up subjects of one sample, and which of them each row belongs to."""

from collections.abc import Callable

import numpy as np

from monge.arrays import Indices
from monge.generate.tables.codec import Codec
from monge.generate.tables.population import Population
from monge.generate.tables.request import Request
from monge.structure.rules import Sequence
from monge.table.column import Column
from monge.table.frame import Frame

_SMALLEST_CAST = 100  # subjects in a small sample, if the table had as many
_FEWEST_CANDIDATES = 2000


class Cast:
    """It makes subjects a chunk at a time.

    Args:
        draw: Gives up to so many rows, each drawn by itself, from which subjects take their fixed columns.
    """

    def __init__(
        self, codec: Codec, population: Population, draw: Callable[[int], Frame], random: np.random.Generator
    ) -> None:
        self.codec = codec
        self.population = population
        self.draw = draw
        self.random = random
        self.made = 0  # subjects so far

    def deal(self, request: Request) -> None:
        """Give each row of a chunk its subject, in the subjects' shares."""
        length = len(request.states)
        if self.population.grows or not self.made:
            self._make(length)
        ends = np.cumsum(self.sizes)
        self.of_rows = np.searchsorted(ends, (np.arange(length) + 0.5) * ends[-1] / length)
        if not self.codec.timeline:  # in a panel, a subject's rows follow one another as its years do
            self.random.shuffle(self.of_rows)
        self._tell(request, np.arange(length))

    def deal_again(self, request: Request, rows: Indices) -> None:
        """Give other subjects to rows for which nothing fits."""
        self.of_rows[rows] = self.random.integers(len(self.sizes), size=len(rows))
        self._tell(request, rows)

    def cells(self, rows: Indices) -> list[Column]:
        """The keys and the fixed columns of these rows."""
        return [column.take(self.of_rows[rows]) for column in self.subjects]

    def _tell(self, request: Request, rows: Indices) -> None:
        cells = np.ix_(rows, self._variables)
        request.states[cells] = self.states[self.of_rows[rows]]
        request.codes[cells] = self.codes[self.of_rows[rows]]

    @property
    def _variables(self) -> Indices:
        return np.array([k for name in self.population.fixed for k in self.codec.places[name]], np.intp)

    def _make(self, length: int) -> None:
        sizes = np.array(self.population.sizes)
        if self.population.grows:
            count = max(round(len(sizes) * length / sizes.sum()), min(len(sizes), _SMALLEST_CAST))
            sizes = sizes[np.sort(np.resize(self.random.permutation(len(sizes)), count))]
        candidates = self.draw(max(2 * len(sizes), _FEWEST_CANDIDATES))
        encoded = self.codec.encode(candidates)
        states, codes = encoded.states[:, self._variables], encoded.codes[:, self._variables]

        # Each subject takes a candidate from its own stretch of the sorted ones. So the rows' shares of the first fixed
        # columns are right however few the subjects are, and each cohort has its own sizes.
        ranked = np.lexsort([np.arange(len(states)), *np.nan_to_num(codes).T[::-1], *states.T[::-1]])
        starts = np.cumsum(sizes) - sizes
        within = starts + sizes * self.random.random(len(sizes))
        order = self.random.permutation(len(sizes))
        chosen = ranked[(within[order] / sizes.sum() * len(ranked)).astype(np.intp)]
        self.sizes = sizes[order]
        self.states, self.codes = states[chosen], codes[chosen]
        numbers = self.made + np.arange(len(sizes))
        self.subjects = [self._key(name, numbers) for name in self.population.keys]
        self.subjects += [candidates[name].take(chosen) for name in self.population.fixed]
        self.made += len(sizes)

    def _key(self, name: str, numbers: Indices) -> Column:
        fmt, rule = self.codec.formats[name], self.codec.rules.get(name)
        if not isinstance(rule, Sequence):
            return fmt.made_up(numbers)
        keys = numbers.astype(np.float64) + float(rule.start)
        fmt.check_room(keys)
        return fmt.like.with_numbers(keys)
