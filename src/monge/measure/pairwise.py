"""The Wasserstein distance between every two of many samples."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from concurrent.futures import Future
from contextlib import ExitStack
from itertools import chain, combinations, islice
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from monge.arrays import Bools, Floats
from monge.arrays.convert import as_point_pair, as_real, labels
from monge.arrays.memory import require_room
from monge.arrays.tensors import first_tensor, like, needs_gradient
from monge.costs import Names
from monge.costs.masses import as_masses
from monge.errors import InputError, InputTypeError
from monge.gpu import download
from monge.measure.journal import Record, Tile, open_journal
from monge.measure.powers import check_power
from monge.measure.tiles import Cloud, Group, in_groups
from monge.measure.workers import open_workers
from monge.progress import Progress

_QUEUED = 1024  # the most tiles that start together
_SIDE = re.compile(r"(?<=`)[xy]\b|(?<=len\()[xy]\b")  # as the checks of a pair name them
_STRIP = 256  # rows
_interrupted: list[Tile] = []  # what the last call that failed had finished


def distance_matrix(
    samples: Any, weights: Any, images: bool, p: float, executor: Any, checkpoint: Any, progress: Progress
) -> Floats:
    """`monge.pairwise`, for samples in memory."""
    check_power(p)
    if labels(samples)[1] is not None or not isinstance(samples, Iterable):
        raise InputTypeError(f"`samples` is one {type(samples).__name__}. Give a list or a dict of samples.")
    named = samples if isinstance(samples, Mapping) else dict(enumerate(samples))
    keys, given = list(named), list(named.values())
    masses = _one_each(weights, keys, images)
    if needs_gradient(*given, *masses):
        raise InputError("`pairwise` has no gradient. Detach the samples, or call `wasserstein` on the pairs you need.")
    require_room((2 * len(given), len(given)), "Compare fewer samples at a time.")
    tensor = first_tensor(*given)
    arrays = download([*given, *masses])
    distinct: dict[bytes, tuple[int, Cloud]] = {}
    places = []
    model = next((k for k, each in enumerate(given) if labels(each)[1]), 0)  # its columns' order is everyone's
    for key, sample, mass in zip(keys, arrays, arrays[len(given) :], strict=False):
        cloud = _from_image(sample, key) if images else _from_points(sample, mass, key, arrays[model], keys[model])
        places.append(distinct.setdefault(cloud.digest(p), (len(distinct), cloud))[0])
    matrix = _Matrix(list(distinct), progress)
    try:
        with ExitStack() as opened:
            record: Record | None = None
            if checkpoint is not None:
                earlier, record = opened.enter_context(open_journal(Path(checkpoint)))
                matrix.restore(earlier)
            recorded = matrix.done
            matrix.restore(_interrupted)
            if record and matrix.done > recorded:
                record(matrix.strips())
            matrix.complete([cloud for _, cloud in distinct.values()], p, executor, record)
    except BaseException:
        _interrupted[:] = matrix.strips() if matrix.done else _interrupted
        raise
    if _interrupted and distinct.keys() >= set(_interrupted[0].cols):
        _interrupted.clear()
    distances = matrix.distances if len(distinct) == len(given) else matrix.distances[np.ix_(places, places)]
    return distances if tensor is None else like(distances, tensor)


def _one_each(weights: Any, keys: list[Any], images: bool) -> list[Any]:
    if weights is None:
        return [None] * len(keys)
    if images:
        raise InputError("An image's brightness is its weights. Leave out `weights`.")
    fits = isinstance(weights, Sized) and len(weights) == len(keys)
    if not fits or (isinstance(weights, Mapping) and set(weights) != set(keys)):
        raise InputError(f"`weights` does not match the {len(keys):,} samples. Give an array or None for each.")
    return [weights[key] for key in keys] if isinstance(weights, Mapping) else list(weights)


def _from_points(sample: Any, mass: Any, key: Any, first: Any, first_key: Any) -> Cloud:
    names = labels(sample)
    ours, theirs = f"samples[{first_key!r}]", f"samples[{key!r}]"
    if names[1] and (columns := labels(first)[1]) and set(columns) != set(names[1]):
        raise InputError(f"`{theirs}` has the columns {names[1]} and `{ours}` has {columns}. They need the same.")
    try:
        points = as_point_pair(first, sample)[1]
        masses = as_masses(mass, len(points), 0, Names(names[0]))
    except (ValueError, TypeError) as error:
        renamed = str(error).replace("`a`", f"`weights[{key!r}]`")
        error.args = (f"Sample {key!r}: " + _SIDE.sub(lambda found: ours if found[0] == "x" else theirs, renamed),)
        raise
    if not masses.total:
        raise InputError(f"Sample {key!r} is empty or its weights are all 0. A distance needs mass on both sides.")
    if masses.uniform:
        return Cloud(np.sort(points, 0) if points.shape[1] == 1 else points, None)
    kept = np.flatnonzero(masses.values)
    kept = kept[points[kept, 0].argsort()] if points.shape[1] == 1 else kept
    return Cloud(points[kept], masses.values[kept])


def _from_image(image: Any, key: Any) -> Cloud:
    pixels = as_real(image, f"samples[{key!r}]").astype(np.float64)
    if pixels.ndim != 2:
        raise InputError(f"Image {key!r} has shape {pixels.shape}. Give grey images, of shape (height, width).")
    if not (pixels.any() and pixels.min() >= 0 and pixels.max() < 1e280):
        raise InputError(f"Image {key!r} is all black, or has a pixel that is negative or not finite. Drop or mend it.")
    return Cloud(np.argwhere(pixels).astype(np.float64), pixels[pixels > 0])


class _Task(NamedTuple):
    rows: slice
    cols: slice
    wanted: Bools
    again: bool = False


class _Matrix:
    """The distances between distinct clouds, NaN until they are known."""

    def __init__(self, digests: list[bytes], progress: Progress) -> None:
        self.digests = digests
        self.progress = progress
        self.done = 0
        self.distances = np.full((len(digests), len(digests)), np.nan)
        np.fill_diagonal(self.distances, 0)

    def strips(self) -> list[Tile]:
        """All of it, in parts that a journal can hold."""
        parts = (slice(lo, lo + _STRIP) for lo in range(0, len(self.digests), _STRIP))
        return [Tile(self.digests[part], self.digests, self.distances[part]) for part in parts]

    def restore(self, tiles: Iterable[Tile]) -> None:
        place = {digest: k for k, digest in enumerate(self.digests)}
        for tile in tiles:
            rows, cols = (np.array([place.get(digest, -1) for digest in side]) for side in tile[:2])
            i, j = np.nonzero(~np.isnan(tile.distances) & (rows >= 0)[:, None] & (cols >= 0))
            self.distances[rows[i], cols[j]] = self.distances[cols[j], rows[i]] = tile.distances[i, j]
        self.done = (int(np.count_nonzero(self.distances >= 0)) - len(place)) // 2

    def complete(self, clouds: Sequence[Cloud], p: float, executor: Any, record: Record | None) -> None:
        groups = list(in_groups(clouds))
        total = len(clouds) * (len(clouds) - 1) // 2
        running: dict[Future[Floats], _Task] = {}
        finished: SimpleQueue[Future[Floats]] = SimpleQueue()
        sent: dict[int, Any] = {}
        waiting = self._open_tiles(groups)
        tiles = len(groups) * (len(groups) + 1) // 2
        enough = 0  # more are started once only so many are running
        with open_workers(executor) as workers:

            def start(tasks: list[_Task]) -> None:
                if new := {side.start: side for task in tasks for side in task[:2] if side.start not in sent}:
                    sent.update(zip(new, workers.send([Group(clouds[side]) for side in new.values()]), strict=True))
                given = [(sent[rows.start], sent[cols.start], wanted, p) for rows, cols, wanted, _ in tasks]
                for task, future in zip(tasks, workers.start(given) if tasks else (), strict=True):
                    running[future] = task
                    future.add_done_callback(finished.put)

            try:
                while True:
                    self.progress("Measuring distances", self.done, total)
                    if len(running) <= enough:
                        # Dask places a tile as it starts. Half of what is left at a time lets a slow worker get fewer.
                        left = tiles * (total - self.done) // (total or 1) - len(running)
                        fewest = min(workers.fewest(), _QUEUED)
                        count = min(max(left // 2, fewest), _QUEUED)
                        start(tasks := list(islice(waiting, count)))
                        enough = max(count // 2, fewest) if len(tasks) == count else -1
                    if not running:
                        return
                    ready = [finished.get(), *(finished.get() for _ in range(finished.qsize()))]
                    self._keep(ready, running, record)
                    failed = [future for future in ready if future in running]
                    for future in failed:
                        if running[future].again or not isinstance(future.exception(), workers.lost):
                            future.result()
                    # Dask gives a tile up after a few deaths of workers on which it merely waited.
                    start([running.pop(future)._replace(again=True) for future in failed])
            finally:
                self._keep([each for each in running if not each.cancel() and each.done()], running, record)

    def _open_tiles(self, groups: list[slice]) -> Iterator[_Task]:
        """The tiles on the diagonal are half the size, and come last to even out the end."""
        for rows, cols in chain(combinations(groups, 2), zip(groups, groups, strict=True)):
            wanted = np.isnan(self.distances[rows, cols])
            if wanted.any():
                yield _Task(rows, cols, np.triu(wanted) if rows == cols else wanted)

    def _keep(self, ready: list[Future[Floats]], running: dict[Future[Floats], _Task], record: Record | None) -> None:
        tiles = []
        for future in ready:
            if not future.cancelled() and future.exception() is None:
                rows, cols, wanted, _ = running.pop(future)
                self.distances[rows, cols][wanted] = self.distances.T[rows, cols][wanted] = future.result()
                self.done += int(wanted.sum())
                tiles.append(Tile(self.digests[rows], self.digests[cols], self.distances[rows, cols]))
        if record:
            record(tiles)
