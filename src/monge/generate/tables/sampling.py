"""Drawing rows a chunk at a time, and again for those that miss a wish, a bound or a rule."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from monge.arrays import Bools, Floats, Indices
from monge.errors import InputError
from monge.generate.tables.conditioning import Conditions
from monge.generate.tables.networks import ROWS_AT_ONCE, Networks
from monge.generate.tables.request import Request
from monge.generate.tables.wishes import Wish
from monge.progress import Progress
from monge.structure.rules import Sequence
from monge.table.cells import overwrite
from monge.table.column import Column
from monge.table.frame import Frame

_CHUNK = 8 * ROWS_AT_ONCE
_STRATIFIED = 2000  # with fewer codes, evening them out would bend the relations between columns
_PILOT = 2 * ROWS_AT_ONCE
_PATIENCE, _RAREST = 60_000, 1 / 3000  # after so many candidates, a smaller share that fits is refused


class Sampler:
    def __init__(self, networks: Networks, random: np.random.Generator, progress: Progress | None = None) -> None:
        self.networks, self.codec, self.random, self.progress = networks, networks.codec, random, progress
        self.latest: dict[str, Column] = {}  # the last cell of each sequence
        self.pilot = cache(lambda: next(Sampler(networks, random).chunks(_PILOT, {})))

    def chunks(self, n: int, wishes: Mapping[str, Wish]) -> Iterator[Frame]:
        """At least one chunk, which is empty if `n` is 0."""
        for start in range(0, max(n, 1), _CHUNK):
            places = np.arange(start, max(min(start + _CHUNK, n), 1))
            own = {
                name: replace(wish, cells=wish.cells.take(places)) if wish.cells and len(wish.cells) > 1 else wish
                for name, wish in wishes.items()
            }
            request = Request(self.networks, own, len(places), self.pilot)
            request.check_together()
            yield self._with_totals(self._chunk(request, places, n)).take(slice(n - start))

    def _chunk(self, request: Request, places: Indices, n: int) -> Frame:
        codec, empty = self.codec, Frame([], len(places))
        counters = [name for name in codec.by_place if isinstance(codec.rules[name], Sequence)]
        if request.wishes:  # such rows do not follow one another, so their times are drawn like any other column
            counters = [name for name in counters if name not in codec.timeline]
        counted = Frame([self._continued(name, empty) for name in counters], len(places))
        if codec.timeline and not request.wishes:  # a longer table goes through the same seasons again
            whole = Frame([], codec.length)
            fitted = Frame([codec.rules[name].fill(whole, codec.formats[name].like) for name in counters], len(whole))
            again = codec.following(fitted.take(places % len(whole)))
            for name in codec.timeline:
                request.tell(name, codec.formats[name].read(again[name]))
        conditions = Conditions(self.networks, request.states, request.codes, request.first)
        frame, fits = self._candidates(request, conditions, np.arange(len(places)), places, counted)
        pending, columns, tried, found = np.flatnonzero(~fits), frame.columns, len(fits), int(fits.sum())
        while len(pending):
            if self.progress:
                self.progress("Sampling", int(places[-1]) + 1 - len(pending), n)
            copies = int(
                min(max(0.7 * tried / (found + 1), min(512 / len(pending), 4), 1), max(_CHUNK / len(pending), 1))
            )
            rows = np.repeat(pending, copies)
            frame, fits = self._candidates(request, conditions, rows, places, counted)
            filled, first = np.unique(rows[fits], return_index=True)
            chosen = np.flatnonzero(fits)[first]
            columns = [overwrite(own, filled, new.take(chosen)) for own, new in zip(columns, frame, strict=True)]
            pending, tried, found = np.setdiff1d(pending, filled), tried + len(rows), found + int(fits.sum())
            if tried >= (_PATIENCE if found else _PATIENCE / 3) and len(pending):
                if found < _RAREST * tried:
                    raise _refusal(request, found, tried, int(places[pending[0]]))
                tried, found = tried // 16, found // 16  # what is left may be harder
        if self.progress:
            self.progress("Sampling", int(places[-1]) + 1, n)
        return Frame(columns, len(places))

    def _candidates(
        self, request: Request, conditions: Conditions, rows: Indices, places: Indices, counted: Frame
    ) -> tuple[Frame, Bools]:
        drawn = []
        # With no flow and no proposals to weigh, the cost of each call matters more than the cache.
        step = ROWS_AT_ONCE * (1 if request.wishes or self.codec.timeline or self.codec.flowing else 4)
        for part in np.array_split(rows, -(-len(rows) // step)):
            states, codes = conditions.draw(part, self.random)
            drawn.append((states, self.networks.draw_flow(states, codes, self.random)))
        states, codes = map(np.concatenate, zip(*drawn, strict=True))
        if not request.wishes and not self.codec.timeline:
            self._stratify(states, codes)
        return request.decode(rows, states, codes, places[rows], {each.name: each.take(rows) for each in counted})

    def _stratify(self, states: Indices, codes: Floats) -> None:
        """Spread each column's codes evenly over its distribution, in the order in which they were drawn."""
        linked = {k for link in self.codec.links for k in (link.variable, link.source)}  # near copies would part
        straight = self.codec.flowing if self.networks.shape["flow"].get("plain") else []  # these hold no distribution
        for k, variable in enumerate(self.codec.variables):
            for piece, quantiles in enumerate(() if k in linked or k in straight else variable.pieces):
                rows = np.flatnonzero(variable.piece_of(states[:, k]) == piece)
                if len(rows) >= _STRATIFIED:
                    shares = (np.arange(len(rows)) + self.random.random(len(rows))) / len(rows)
                    codes[rows[np.argsort(codes[rows, k])], k] = quantiles.at(shares)

    def _continued(self, name: str, frame: Frame) -> Column:
        """A sequence for these rows, going on from the chunk before."""
        rule, like = self.codec.rules[name], self.codec.formats[name].like
        if name in self.latest:
            longer = frame.take(np.r_[0, : len(frame)])
            known = overwrite(like.with_numbers(np.full(len(longer), np.nan)), np.array([0]), self.latest[name])
            longer = Frame([*(column for column in longer if column.name != name), known], len(longer))
            column = rule.fill(longer, like, rule.hint(longer)).take(slice(1, None))
        else:
            column = rule.fill(frame, like)
        self.latest[name] = column.take(slice(-1, None))
        return column

    def _with_totals(self, frame: Frame) -> Frame:
        for name in self.codec.running:
            gaps = frame[name].gaps
            if isinstance(self.codec.rules[name], Sequence):
                column = replace(self._continued(name, frame), gaps=gaps)
            else:
                column = self.codec.filled(name, frame, frame[name], gaps)
            frame = Frame([column if each.name == name else each for each in frame], len(frame))
        return frame


def _refusal(request: Request, found: int, tried: int, row: int) -> InputError:
    count = f"Only {found:,} of {tried:,} rows drawn"
    if not request.wishes:
        return InputError(f"{count} for row {row + 1:,} keep the table's rules. Ask for fewer rows, or fit for longer.")
    names = ", ".join(map(repr, request.wishes))
    return InputError(
        f"{count} meet the conditions on {names}, too few to give distinct rows (the first without one is row "
        f"{row + 1:,}). Widen the conditions, or name their columns as conditions when fitting."
    )
