"""A fitted model of a table."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, Unpack

import numpy as np
import torch
from scipy.special import softmax

from monge.arrays import Floats, Indices
from monge.arrays.tensors import is_tensor, like
from monge.errors import InputError, option
from monge.files.options import Reading
from monge.files.sources import is_path, read_frames
from monge.files.write import check_outputs
from monge.files.write_frames import write_frames
from monge.generate.labels import log_prior_ratios
from monge.generate.novelty import Novelty
from monge.generate.saved import Saved
from monge.generate.scores import check_alpha, label_columns, novelty_columns, table_of
from monge.generate.tables import scoring
from monge.generate.tables.codec import Codec
from monge.generate.tables.conditions import Condition, check_possible, count_rows, read_conditions, recoded
from monge.generate.tables.container import Container
from monge.generate.tables.formats import Format
from monge.generate.tables.networks import Networks
from monge.generate.tables.recoding import Recoding
from monge.generate.tables.sampling import Sampler
from monge.progress import Progress
from monge.structure.rules import Gaps, Rule
from monge.table.cells import shown
from monge.table.column import concatenate
from monge.table.frame import Frame


@dataclass(frozen=True, eq=False, repr=False)
class TableModel(Saved):
    """What `fit` returns for a table. It draws new rows and scores old ones.

    Attributes:
        label: The name of the column of labels, if there is one.
        notes: What was done with identifiers, rare categories and rules, a sentence each.
        training: The rows trained on and held out, and the steps and seconds of each network.
        reading_notes: What the reader left out of the table's file or assumed. They are not saved.
        quality: How samples compare with the training rows and, if there were enough, with the held-out ones.

    Example:
        >>> fit({"kg": np.geomspace(2, 40, 50)}, steps=20).score({"kg": [9.0, 900.0]})["unusual"]
        [False, True]
    """

    kind: ClassVar[Literal["table"]] = "table"

    networks: Networks
    recoding: Recoding
    container: Container
    label: str | None
    novelty: Novelty
    oddities: list[float]  # the share of training rows with at least 0, 1, 2, ... unlisted values and broken rules
    notes: list[str]
    training: dict[str, Any]
    quality: dict[str, Any] | None
    reading_notes: list[str] = field(default_factory=list)

    @property
    def codec(self) -> Codec:
        return self.networks.codec

    @property
    def columns(self) -> list[str]:
        """The names of a sample's columns."""
        return list(self.container.names)

    @property
    def formats(self) -> dict[str, Format]:
        """The types of the table's own columns, and of the label."""
        formats = self.codec.formats | self.recoding.formats
        return {name: formats[name] for name in [*self.container.names, *filter(None, [self.label])]}

    @property
    def labels(self) -> list[Any]:
        """The labels, sorted as the columns of `posterior` are."""
        return shown(self.codec.formats[self.label].like) if self.label else []

    @property
    def kept_text(self) -> list[str]:
        """The columns of text whose values the model holds, and draws, word for word."""
        formats = self.formats.values()
        return [fmt.name for fmt in formats if fmt.like.kind == "text" and len(fmt.like) and not fmt.is_hidden]

    @property
    def rules(self) -> list[Rule]:
        """The rules that every sampled row keeps."""
        hidden = {name for name, fmt in self.codec.formats.items() if fmt.role == "identifier"}
        marked = {each.fmt.name for each in self.recoding.marked}
        return [
            rule
            for rule in self.codec.filling + self.codec.holding
            if rule.target not in hidden and not (isinstance(rule, Gaps) and marked.intersection(rule.together))
        ]

    def read(self, x: Any, **reading: Unpack[Reading]) -> Frame:
        """Rows from a file or from memory, as monge's own frame. A file's columns get the model's types."""
        kinds = {name: fmt.like for name, fmt in self.formats.items() if not fmt.is_hidden}
        return read_frames([x if is_path(x) else self.container.read(x, self.label)], ["x"], reading, like=kinds)[0]

    def sample(
        self, n: int | None = None, *, given: Any = None, seed: int | None = None, **reading: Unpack[Reading]
    ) -> Any:
        """Draw `n` rows, of the kind and types that the model was fitted to.

        Args:
            n: How many. A table of conditions gives one for each of its rows, and needs no `n`.
            given: A label; a table of conditions, or its path; or {column: condition}. A condition is a value, None for
                a gap, a list to choose from, a range (low, high) with None for an open end, or an array with a value
                for each row.
            seed: The same seed gives the same rows.
            reading: How to read a file of conditions.

        Raises:
            InputError: A condition is impossible, or so rare that it would have to be named when fitting.
        """
        chunks = list(self.chunks(n, given=given, seed=seed, **reading))
        columns = [concatenate([chunk[name] for chunk in chunks]) for name in self.container.names]
        return self.container.native(Frame(columns, len(columns[0])), self.networks.chain.base.device)

    def sample_to(
        self,
        path: str | PathLike[str],
        n: int | None = None,
        *,
        given: Any = None,
        seed: int | None = None,
        progress: Progress | None = None,
        **reading: Unpack[Reading],
    ) -> None:
        """Stream `sample(n, given, seed)` to a CSV, TSV or Parquet `path`, in memory that does not grow with `n`."""
        check_outputs([Path(path)], [Path(given)] if self._is_file(given) else [])
        write_frames(self.chunks(n, given=given, seed=seed, progress=progress, **reading), Path(path))

    def chunks(
        self,
        n: int | None = None,
        *,
        given: Any = None,
        seed: int | None = None,
        progress: Progress | None = None,
        **reading: Unpack[Reading],
    ) -> Iterator[Frame]:
        """The rows of `sample`, as monge's own frames."""
        if self._is_file(given):
            given = self.read(given, **reading)
        elif reading:
            raise InputError(f"{option(next(iter(reading)))} is for a file of conditions. Give one, or leave it out.")
        if seed is not None and seed < 0:
            raise InputError(f"{option('seed')} is {seed}. Give a number from 0 up.")
        conditions = recoded(read_conditions(given, self.formats, self.label), self.recoding, self.codec)
        for condition in conditions.values():
            check_possible(condition, self.codec)
        sampler = Sampler(self.networks, np.random.default_rng(seed), progress)
        frames = sampler.chunks(count_rows(n, list(conditions.values())), conditions)
        return (self.recoding.outward(frame).select(self.container.names) for frame in frames)

    def _is_file(self, given: Any) -> bool:
        """Text is a label, unless it is none of the model's and names a file."""
        if isinstance(given, str):
            return given not in self.labels and os.path.isfile(given)  # noqa: PTH113, for it never raises
        return isinstance(given, PathLike)

    def log_density(self, x: Any, *, given: Any = None, **reading: Unpack[Reading]) -> Any:
        """log p(x | given), one number for each row of `x`.

        It is the mass of the discrete values and spikes times the density of the other free columns, in their own
        units (seconds for times). The label is no part of x: unless it is given, the density is summed over labels.

        Args:
            x: Rows, or their file. Identifiers and determined columns may be left out.
            given: A label, one for each row, {column: value or values}, or a table. These replace the cells of `x`.
        """
        if self._is_file(given):
            given = self.read(given, **reading)
        conditions = read_conditions(given, self.formats, self.label, lists_are_rows=True)
        frame = self._with_cells(self.read(x, **reading), conditions)
        conditions = recoded(conditions, self.recoding, self.codec)
        if self.label in conditions:
            check_possible(conditions[str(self.label)], self.codec)
        frame = scoring.completed(self.recoding.inward(frame), self.codec, self.label)
        joint = scoring.joint(self.networks, frame, None if self.label in conditions else self.label, None)
        logs = scoring.summed(joint).in_units
        if conditions:
            logs = logs - scoring.of_conditions(self.networks, frame, conditions)
        return like(logs, x) if is_tensor(x) else logs

    def _with_cells(self, frame: Frame, conditions: Mapping[str, Condition]) -> Frame:
        """The rows, with the cells that their density is given."""
        codec = self.codec
        columns = {column.name: column for column in frame}
        for name, condition in conditions.items():
            own = self.recoding.group_of.get(name, name)
            is_derived = own in codec.rules | codec.anchors | codec.copied
            if condition.cells is None or is_derived or any(x.flows for x in codec.variables_of(own).values()):
                raise InputError(
                    f"A density can be given exact values of labels, categories and columns that were named as "
                    f"conditions when fitting, and the condition on {name!r} is none of these."
                )
            if (count := len(condition.cells)) not in (1, len(frame)):
                raise InputError(f"`given` has {count} rows and `x` has {len(frame)}. Give one, or one for each.")
            columns[name] = condition.cells.take(np.resize(np.arange(count), len(frame)))
        return Frame(list(columns.values()), len(frame))

    def posterior(self, x: Any, *, prior: Any = None, **reading: Unpack[Reading]) -> Any:
        """p(label | x) by Bayes' rule, with a column for each label in sorted order.

        Args:
            x: Rows, or their file.
            prior: The labels' shares, in that order or as {label: share}; labels that a mapping leaves out divide the
                rest as they did in training. The default is their shares in training.
        """
        if self.label is None:
            raise InputError("This model was fitted without labels. Fit it with `labels` to get a posterior.")
        shift = self._log_prior_ratios(prior)
        frame = self.read(x, **reading)
        chances = self._chances(self._joint(frame, None), shift)
        if frame.library == "numpy":
            return like(chances, x) if is_tensor(x) else chances
        columns = {str(label): chances[:, k] for k, label in enumerate(self.labels)}
        return table_of(frame, columns, dict(zip(columns, self.labels, strict=True))).native()

    def score(
        self,
        x: Any,
        *,
        prior: Any = None,
        alpha: float = 0.01,
        progress: Progress | None = None,
        **reading: Unpack[Reading],
    ) -> Any:
        """A table with a row for each of `x`: `log_density`, `p_value` and `unusual`, and what the labels add.

        `p_value` is the share of rows like the training data that are at least as surprising, and `unusual` marks
        those under `alpha`. `predicted` is the likeliest label, and each has `p(LABEL)` and `log_density(LABEL)`.
        `prior` is as for `posterior`.
        """
        check_alpha(alpha)
        shift = self._log_prior_ratios(prior)
        frame = self.read(x, **reading)
        joint = self._joint(frame, progress)
        found = scoring.summed(joint)
        odd = np.array([*self.oddities, 0])[found.oddities.clip(max=len(self.oddities))]
        p_values = np.minimum(self.novelty.p_values(found.surprises), odd)
        columns = novelty_columns(found.in_units, p_values, alpha)
        if self.label:
            states, shares = self._shares
            chances = self._chances(joint, shift)
            given = joint.in_units[:, states] - np.log(shares)
            columns |= label_columns(self.labels, self.codec.formats[self.label].like, chances, given)
        table = table_of(frame, columns, {})
        if isinstance(x, Frame):
            return table
        return replace(table, library="records" if table.library == "numpy" else table.library).native()

    def _joint(self, frame: Frame, progress: Progress | None) -> scoring.Densities:
        frame = scoring.completed(self.recoding.inward(frame), self.codec, self.label)
        return scoring.joint(self.networks, frame, self.label, progress)

    @property
    def _shares(self) -> tuple[Any, Floats]:
        """The states of the labels, and their shares of the training rows, some of which may have had none."""
        variable = self.codec.first_variable(str(self.label))
        rows = np.array([state.rows for state in variable.states])
        return variable.where("value"), rows[variable.where("value")] / rows.sum()

    def _chances(self, joint: scoring.Densities, shift: Floats) -> Floats:
        return softmax(joint.in_units[:, self._shares[0]] + shift, axis=1)

    def _log_prior_ratios(self, prior: Any) -> Floats:
        shares = self._shares[1] / self._shares[1].sum() if self.label else np.ones(1)
        return log_prior_ratios(prior, self.labels, shares, self._places)

    def _places(self, labels: list[Any]) -> Indices:
        condition = read_conditions(list(labels), self.formats, self.label)[str(self.label)]
        check_possible(condition, self.codec)
        assert condition.among is not None
        return condition.fmt.read(condition.among).astype(int)

    def to_saved(self) -> tuple[dict[str, Any], Mapping[str, torch.Tensor]]:
        description = {
            "codec": self.codec.to_json(),
            "networks": self.networks.architecture,
            "recoding": self.recoding.to_json(),
            "container": asdict(self.container),
            "novelty": asdict(self.novelty),
        }
        plain = {name: getattr(self, name) for name in _PLAIN}
        return description | plain, self.networks.state_dict()

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any], tensors: Mapping[str, torch.Tensor], device: torch.device) -> Self:
        networks = Networks.seeded(Codec.from_json(saved["codec"]), saved["networks"], 0)
        networks.load_state_dict(tensors)
        recoding = Recoding.from_json(saved.get("recoding", {}))
        plain = {name: saved[name] for name in _PLAIN}
        return cls(
            networks.to(device), recoding, Container(**saved["container"]), novelty=Novelty(**saved["novelty"]), **plain
        )


_PLAIN = "label", "oddities", "notes", "training", "quality"
