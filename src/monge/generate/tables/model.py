"""A fitted model of a table."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from scipy.special import softmax

from monge.arrays import Floats, Indices
from monge.arrays.tensors import is_tensor, like
from monge.errors import InputError
from monge.files.write import check_outputs
from monge.files.write_frames import write_frames
from monge.generate.labels import log_prior_ratios
from monge.generate.novelty import Novelty
from monge.generate.saved import Saved
from monge.generate.scores import check_alpha, label_columns, novelty_columns, table_of
from monge.generate.tables import scoring
from monge.generate.tables.codec import Codec
from monge.generate.tables.container import Container
from monge.generate.tables.networks import Networks
from monge.generate.tables.sampling import Sampler
from monge.generate.tables.wishes import Wish, check_possible, read_wishes
from monge.progress import Progress
from monge.structure.rules import Rule
from monge.table.cells import shown
from monge.table.column import Column
from monge.table.frame import Frame


@dataclass(frozen=True, eq=False, repr=False)
class TableModel(Saved):
    """What `fit` returns for a table. It draws new rows and scores old ones.

    Attributes:
        label: The name of the column of labels, if there is one.
        notes: What was done with identifiers, rare categories and rules, a sentence each.
        training: The rows trained on and held out, and the steps and seconds of each network.
        quality: How samples compare with the held-out rows, or None if they were too few.
    """

    kind = "table"

    networks: Networks
    container: Container
    label: str | None
    novelty: Novelty
    oddities: list[float]  # the share of training rows with at least 0, 1, 2, ... unlisted values and broken rules
    notes: list[str]
    training: dict[str, Any]
    quality: dict[str, Any] | None

    @property
    def codec(self) -> Codec:
        return self.networks.codec

    @property
    def columns(self) -> list[str]:
        return list(self.container.names)

    @property
    def labels(self) -> list[Any]:
        """The labels, sorted as the columns of `posterior` are."""
        return shown(self.codec.formats[self.label].like) if self.label else []

    @property
    def rules(self) -> list[Rule]:
        """The rules that every sampled row keeps."""
        kept = self.codec.filling + self.codec.holding
        return [rule for rule in kept if rule.target is None or self.codec.formats[rule.target].role != "identifier"]

    def sample(self, n: int | None = None, *, given: Any = None, seed: int | None = None) -> Any:
        """Draw `n` rows, of the kind and types that the model was fitted to.

        Args:
            n: How many. A table of conditions gives one for each of its rows, and needs no `n`.
            given: A label; or {column: wish}, where a wish is a value, None for a gap, a list to choose from, a range
                (low, high) with None for an open end, or an array with a value for each row; or a table of conditions.
            seed: The same seed gives the same rows.

        Raises:
            ValueError: A condition is impossible, or so rare that it would have to be named when fitting.
        """
        chunks = list(self.chunks(n, given=given, seed=seed))
        columns = [_joined([chunk[name] for chunk in chunks]) for name in self.container.names]
        return self.container.native(Frame(columns, len(columns[0])), self.networks.chain.base.device)

    def sample_to(
        self, path: str | PathLike[str], n: int | None = None, *, given: Any = None, seed: int | None = None
    ) -> None:
        """Stream the rows of `sample` to a CSV, TSV or Parquet file, in memory that does not grow with `n`."""
        check_outputs([Path(path)], [])
        write_frames(self.chunks(n, given=given, seed=seed), Path(path))

    def chunks(
        self, n: int | None = None, *, given: Any = None, seed: int | None = None, progress: Progress | None = None
    ) -> Iterator[Frame]:
        """The rows of `sample`, as monge's own frames."""
        wishes = read_wishes(given, self.codec, self.label)
        for wish in wishes.values():
            check_possible(wish, self.codec)
        frames = Sampler(self.networks, np.random.default_rng(seed), progress).chunks(_count(n, wishes), wishes)
        return (frame.select(self.container.names) for frame in frames)

    def log_density(self, x: Any, *, given: Any = None) -> Any:
        """log p(x | given), one number for each row of `x`.

        It is the mass of the discrete values and spikes times the density of the other free columns, in their own
        units (seconds for times). The label is no part of x: unless it is given, the density is summed over labels.

        Args:
            x: Rows. Identifiers and determined columns may be left out.
            given: A label, one for each row, {column: value or values}, or a table. These replace the cells of `x`.
        """
        cells = {}
        for name, wish in read_wishes(given, self.codec, self.label, lists_are_rows=True).items():
            variables = [self.codec.variables[k] for k in self.codec.places[name]]
            derived = name in self.codec.rules | self.codec.anchors | self.codec.ties
            if wish.cells is None or derived or any(variable.flows for variable in variables):
                raise InputError(
                    f"A density can be given exact values of labels, categories and columns that were named as "
                    f"conditions when fitting, and the wish for {name!r} is none of these."
                )
            if name == self.label:
                check_possible(wish, self.codec)
            cells[name] = wish.cells
        frame = scoring.completed(self.container.read(x, self.label), self.codec, cells, self.label)
        joint = scoring.joint(self.networks, frame, None if self.label in cells else self.label, None)
        logs = scoring.summed(joint).in_units
        if cells:
            logs = logs - scoring.of_columns(self.networks, frame, list(cells))
        return like(logs, x) if is_tensor(x) else logs

    def posterior(self, x: Any, *, prior: Any = None) -> Any:
        """p(label | x) by Bayes' rule, with a column for each label in sorted order.

        Args:
            x: Rows.
            prior: The labels' shares, in that order or as {label: share}; labels that a mapping leaves out divide the
                rest as they did in training. The default is their shares in training.
        """
        if self.label is None:
            raise InputError("This model was fitted without labels. Fit it with `labels` to get a posterior.")
        shift, frame = self._log_prior_ratios(prior), self.container.read(x, self.label)
        chances = self._chances(self._joint(frame, None), shift)
        if frame.library == "numpy":
            return like(chances, x) if is_tensor(x) else chances
        columns = {str(label): chances[:, k] for k, label in enumerate(self.labels)}
        return table_of(frame, columns, dict(zip(columns, self.labels, strict=True))).native()

    def score(self, x: Any, *, prior: Any = None, alpha: float = 0.01, progress: Progress | None = None) -> Any:
        """A table with a row for each of `x`: `log_density`, `p_value` and `unusual`, and what the labels add.

        `p_value` is the share of rows like the training data that are at least as surprising, and `unusual` marks
        those under `alpha`. `predicted` is the likeliest label, and each has `p(LABEL)` and `log_density(LABEL)`.
        """
        check_alpha(alpha)
        shift, frame = self._log_prior_ratios(prior), self.container.read(x, self.label)
        joint = self._joint(frame, progress)
        found = scoring.summed(joint)
        odd = np.array([*self.oddities, 0])[found.oddities.clip(max=len(self.oddities))]
        p_values = np.minimum(self.novelty.p_values(found.surprises), odd)
        columns = novelty_columns(found.in_units, p_values, alpha)
        if self.label:
            states, shares = self._shares
            chances, given = self._chances(joint, shift), joint.in_units[:, states] - np.log(shares)
            columns |= label_columns(self.labels, self.codec.formats[self.label].like, chances, given)
        table = table_of(frame, columns, {})
        return (
            table
            if isinstance(x, Frame)
            else replace(table, library=table.library.replace("numpy", "records")).native()
        )

    def _joint(self, frame: Frame, progress: Progress | None) -> scoring.Densities:
        return scoring.joint(self.networks, scoring.completed(frame, self.codec, {}, self.label), self.label, progress)

    @property
    def _shares(self) -> tuple[Any, Floats]:
        """The states of the labels, and their shares of the training rows, some of which may have had none."""
        variable = self.codec.variables[self.codec.places[str(self.label)][0]]
        rows = np.array([state.rows for state in variable.states])
        return variable.where("value"), rows[variable.where("value")] / rows.sum()

    def _chances(self, joint: scoring.Densities, shift: Floats) -> Floats:
        return softmax(joint.in_units[:, self._shares[0]] + shift, axis=1)

    def _log_prior_ratios(self, prior: Any) -> Floats:
        shares = self._shares[1] / self._shares[1].sum() if self.label else np.ones(1)
        return log_prior_ratios(prior, self.labels, shares, self._places)

    def _places(self, labels: list[Any]) -> Indices:
        wish = read_wishes(labels, self.codec, self.label, lists_are_rows=True)[str(self.label)]
        check_possible(replace(wish, cells=None, among=wish.cells), self.codec)
        return wish.shape.read(wish.cells).astype(int)  # type: ignore[arg-type]

    def to_saved(self) -> tuple[dict[str, Any], Mapping[str, torch.Tensor]]:
        description = {
            "codec": self.codec.to_json(),
            "networks": self.networks.shape,
            "container": asdict(self.container),
            "novelty": asdict(self.novelty),
        }
        plain = {name: getattr(self, name) for name in _PLAIN}
        return description | plain, self.networks.state_dict()

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any], tensors: Mapping[str, torch.Tensor], device: torch.device) -> Self:
        networks = Networks.seeded(Codec.from_json(saved["codec"]), saved["networks"], 0)
        networks.load_state_dict(tensors)
        parts = networks.to(device), Container(**saved["container"])
        return cls(*parts, novelty=Novelty(**saved["novelty"]), **{name: saved[name] for name in _PLAIN})


_PLAIN = "label", "oddities", "notes", "training", "quality"


def _count(n: int | None, wishes: Mapping[str, Wish]) -> int:
    lengths = {len(wish.cells) for wish in wishes.values() if wish.cells is not None}
    if n is None and not lengths:
        raise InputError("Say how many rows to draw, or give a table of conditions.")
    count = operator.index(max(lengths, key=lambda length: length != 1) if n is None else n)
    if count < 0:
        raise InputError(f"`n` is {count}. Ask for 0 rows or more.")
    if others := lengths - {1, count}:
        raise InputError(f"The conditions have {others.pop():,} rows, which give one row each, and not {count:,}.")
    return count


def _joined(parts: list[Column]) -> Column:
    first, gaps = parts[0], np.concatenate([part.gaps for part in parts])
    if first.words is None:
        return replace(first, values=np.concatenate([part.values for part in parts]), gaps=gaps)
    words = [part.words for part in parts if part.words is not None]
    starts = np.cumsum([0, *map(len, words)])
    indices = np.concatenate([part.values + start for part, start in zip(parts, starts, strict=False)])
    return Column.of_text(first.name, indices, np.concatenate(words), gaps, first.storage)
