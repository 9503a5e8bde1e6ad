"""Drawing rows a chunk at a time, and again for those that miss a condition, a bound or a rule."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np

from monge.arrays import Bools, Floats, Indices
from monge.errors import InputError
from monge.generate.tables.cast import Cast
from monge.generate.tables.conditions import Condition
from monge.generate.tables.importance import ImportanceSampler
from monge.generate.tables.networks import ROWS_AT_ONCE, Networks
from monge.generate.tables.request import Request
from monge.generate.tables.variable import UNSEEN
from monge.progress import Progress, quietly
from monge.structure.rules import Sequence
from monge.table.cells import overwrite
from monge.table.column import Column, concatenate
from monge.table.frame import Frame

_CHUNK = 8 * ROWS_AT_ONCE
_PILOT = 2 * ROWS_AT_ONCE
_FEWEST_STRATIFIED = 2000  # with fewer codes, evening them out would bend the relations between columns
_PATIENCE, _RAREST = 60_000, 1 / 3000  # after so many candidates, a smaller share that fits is refused
_HITS_A_ROUND = 0.7  # that the candidates for one row should give, at the rate so far
_SMALLEST_ROUND, _MOST_SPARE = 512, 4  # candidates that cost no more than one, and for each row
_ROUNDS_FOR_A_SUBJECT = 8  # after which a row that has not been filled goes to another
_SPARE_CHUNKS = 15  # from which a row is replaced if it would lead a running total out of its range
_TINY = 1e-300  # stands for a range of no width, in a division
_ROUNDS_WITHIN_BOUNDS = 40  # after which the last dates of a sequence may take what follows them past its bound


class Sampler:
    def __init__(self, networks: Networks, random: np.random.Generator, progress: Progress | None = None) -> None:
        self.networks = networks
        self.codec = networks.codec
        self.random = random
        self.progress = progress or quietly
        self.latest: dict[str, Column] = {}  # the last cell of each sequence
        self.pilot = cache(lambda: self.single_rows(_PILOT))

    def single_rows(self, n: int) -> Frame:
        """Up to a chunk of rows that belong to no subjects, and have no numbers for those."""
        return next(Sampler(self.networks, self.random)._chunks(min(n, _CHUNK), {}, None))

    def chunks(self, n: int, conditions: Mapping[str, Condition]) -> Iterator[Frame]:
        """At least one chunk, which is empty if `n` is 0."""
        conditions = conditions if n else {}
        population = self.codec.population
        cast = None
        if population and population.keys and not conditions:
            cast = Cast(self.codec, population, self.single_rows, self.random)
        return self._chunks(n, conditions, cast)

    def _chunks(self, n: int, conditions: Mapping[str, Condition], cast: Cast | None) -> Iterator[Frame]:
        for start in range(0, max(n, 1), _CHUNK):
            places = np.arange(start, max(min(start + _CHUNK, n), 1))
            own = {name: condition.take(places) for name, condition in conditions.items()}
            request = Request(self.networks, own, len(places), self.pilot)
            request.check_together()
            frame = self._chunk(request, cast, places, n)
            if start == 0 and cast is None:
                frame = self._steered(frame, request, places, n)
            yield self._with_totals(frame).take(slice(n - start))

    def _chunk(self, request: Request, cast: Cast | None, places: Indices, n: int) -> Frame:
        counters = self._counters(request, places)
        if cast:
            cast.deal(request)
        source = ImportanceSampler(self.networks, request.states, request.codes, request.tightest)
        pending = rows = np.arange(len(places))
        tried = found = 0
        for round_number in count():
            if cast and round_number >= _ROUNDS_FOR_A_SUBJECT:
                cast.deal_again(request, pending)
            states, codes = self._draw(request, source, rows)
            fixed = {column.name: column.take(rows) for column in counters}
            fixed |= {column.name: column for column in (cast.cells(rows) if cast else [])}
            candidates, fits = request.decode(rows, states, codes, places[rows], fixed)
            if round_number < _ROUNDS_WITHIN_BOUNDS:
                fits &= ~self._grown_too_soon(request, candidates, places[rows])
            filled, first = np.unique(rows[fits], return_index=True)
            if round_number == 0:
                columns = candidates.columns
            else:
                chosen = candidates.take(np.flatnonzero(fits)[first])
                columns = [overwrite(old, filled, new) for old, new in zip(columns, chosen, strict=True)]
            pending = np.setdiff1d(pending, filled, assume_unique=True)
            self.progress("Sampling", int(places[-1]) + 1 - len(pending), n)
            if not len(pending):
                break
            tried += len(rows)
            found += int(fits.sum())
            if round_number and tried >= (_PATIENCE if found else _PATIENCE / 3):
                if found < _RAREST * tried:
                    raise _refusal(request, found, tried, int(places[pending[0]]))
                tried, found = tried // 16, found // 16  # what is left may be harder
            rows = np.repeat(pending, _candidates_each(len(pending), tried / (found + 1)))
        return Frame(columns, len(places))

    def _steered(self, frame: Frame, request: Request, places: Indices, n: int) -> Frame:
        """The first chunk, with another row wherever its own would lead a running total out of its range."""
        codec = self.codec
        totals = [name for name in codec.running if isinstance(codec.rules[name], Sequence)]
        totals = [name for name in totals if set(codec.rules[name].sources).isdisjoint(codec.running)]
        if not totals:
            return frame
        low, high = np.array([codec.formats[name].bounds for name in totals]).T

        def path(rows: Frame) -> Floats:
            return np.stack([codec.rules[name].fill(rows, codec.formats[name].like).numbers for name in totals], axis=1)

        own = path(frame)[: codec.length]
        if not ((own < low) | (own > high)).any():
            return frame
        spare = (Sampler(self.networks, self.random)._chunk(request, None, places, n) for _ in range(_SPARE_CHUNKS))
        frames = [frame, *spare]
        steps = np.nan_to_num(np.diff([path(each) for each in frames], axis=1))
        level = np.nan_to_num(own[0])
        chosen = np.zeros(len(frame), np.intp)
        for row in range(1, len(own)):
            levels = level + steps[:, row - 1]
            excess = np.maximum(low - levels, levels - high).clip(min=0) / np.maximum(high - low, _TINY)
            chosen[row] = excess.sum(axis=1).argmin()
            level = levels[chosen[row]]
        rows = chosen * len(frame) + np.arange(len(frame))
        return Frame([concatenate([each[name] for each in frames]).take(rows) for name in frame.names], len(frame))

    def _counters(self, request: Request, places: Indices) -> list[Column]:
        """The sequences at these places. The request is told the times, for which the other columns are drawn."""
        codec, empty = self.codec, Frame([], len(places))
        if request.conditions:  # such rows do not follow one another, so their times are drawn like any other column
            return [self._continued(name, empty) for name in codec.counters if name not in codec.timeline]
        if codec.timeline:  # a longer table goes through the same seasons again
            seasons = codec.following(codec.counted(codec.length).take(places % codec.length))
            for name in codec.timeline:
                request.tell(name, codec.formats[name].read(seasons[name]))
        keys = codec.population.keys if codec.population else []
        return [self._continued(name, empty) for name in codec.counters if name not in keys]

    def _draw(self, request: Request, source: ImportanceSampler, rows: Indices) -> tuple[Indices, Floats]:
        is_given = bool(request.conditions or (request.states != UNSEEN).any())
        # With no flow and no proposals to weigh, the cost of each call matters more than the cache.
        batch = ROWS_AT_ONCE if is_given or self.codec.flowing else 4 * ROWS_AT_ONCE
        drawn = []
        for part in np.array_split(rows, -(-len(rows) // batch)):
            if request.conditions:
                states, codes = source.draw(part, self.random)
            else:  # at most the timeline and a subject's fixed columns are given, and no proposals are weighed
                states, codes = self.networks.draw_chain(request.states[part], request.codes[part], None, self.random)
            drawn.append((states, self.networks.draw_flow(states, codes, self.random)))
        states, codes = map(np.concatenate, zip(*drawn, strict=True))
        if not is_given:
            self._stratify(states, codes)
        return states, codes

    def _stratify(self, states: Indices, codes: Floats) -> None:
        """Spread each column's codes evenly over its distribution, in the order in which they were drawn."""
        exempt = {k for link in self.codec.links for k in (link.variable, link.source)}  # near copies would part
        if self.networks.architecture["flow"].get("plain"):  # its pieces hold no distribution
            exempt.update(self.codec.flowing)
        for k, variable in enumerate(self.codec.variables):
            for piece, quantiles in enumerate(() if k in exempt else variable.pieces):
                rows = np.flatnonzero(variable.piece_of(states[:, k]) == piece)
                if len(rows) >= _FEWEST_STRATIFIED:
                    shares = (np.arange(len(rows)) + self.random.random(len(rows))) / len(rows)
                    codes[rows[np.argsort(codes[rows, k])], k] = quantiles.at(shares)

    def _grown_too_soon(self, request: Request, frame: Frame, places: Indices) -> Bools:
        """The rows in which something that follows a sequence is out of bounds, before the fitted table has ended."""
        codec = self.codec
        settled = {*codec.running, *request.cells, *(codec.counters if request.conditions else codec.by_place)}
        outside = np.zeros(len(frame), bool)
        for name in codec.growing - settled:
            if (fmt := codec.formats[name]).role == "number":
                outside |= fmt.outside(fmt.read(frame[name]))
        return outside if request.conditions else outside & (places < codec.length)

    def _continued(self, name: str, frame: Frame) -> Column:
        """A sequence for these rows, going on from the chunk before."""
        rule, fmt, like = self.codec.rules[name], self.codec.formats[name], self.codec.counter_like(name)
        wide = replace(like, values=like.values.astype(np.int64)) if like.kind == "integer" else like
        if name in self.latest:
            longer = frame.take(np.r_[0, : len(frame)])
            known = overwrite(wide.with_numbers(np.full(len(longer), np.nan)), np.array([0]), self.latest[name])
            longer = Frame([*(column for column in longer if column.name != name), known], len(longer))
            column = rule.fill(longer, wide, rule.hint(longer)).take(slice(1, None))
        else:
            column = rule.fill(frame, wide)
        fmt.check_room(column.numbers)
        self.latest[name] = column.take(slice(-1, None))
        return replace(column, values=column.values.astype(like.values.dtype))

    def _with_totals(self, frame: Frame) -> Frame:
        for name in self.codec.running:
            gaps = frame[name].gaps
            if isinstance(self.codec.rules[name], Sequence):
                column = replace(self._continued(name, frame), gaps=gaps)
            else:
                column = self.codec.filled(name, frame, frame[name], gaps)
            frame = Frame([column if each.name == name else each for each in frame], len(frame))
        return frame


def _candidates_each(pending: int, tries_for_a_hit: float) -> int:
    wanted = max(_HITS_A_ROUND * tries_for_a_hit, min(_SMALLEST_ROUND / pending, _MOST_SPARE))
    return max(int(min(wanted, _CHUNK / pending)), 1)


def _refusal(request: Request, found: int, tried: int, row: int) -> InputError:
    share = f"Only {found:,} of {tried:,} rows drawn"
    if not request.conditions:
        return InputError(f"{share} for row {row + 1:,} keep the table's rules. Ask for fewer rows, or fit for longer.")
    names = ", ".join(map(repr, request.conditions))
    return InputError(
        f"{share} meet the conditions on {names}, too few to give distinct rows (the first without one is row "
        f"{row + 1:,}). Widen the conditions, or name their columns as conditions when fitting."
    )
