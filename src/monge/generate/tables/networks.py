"""A table's two networks, with NumPy arrays going in and out."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from monge.arrays import Array, Bools, Floats, Indices
from monge.generate.flow import Flow
from monge.generate.layers import plain_torch, seeded
from monge.generate.tables.chain import Chain
from monge.generate.tables.codec import Codec, Encoded
from monge.generate.tables.mixture import choose
from monge.generate.tables.variable import UNSEEN
from monge.generate.tables.vocabulary import Vocabulary

ROWS_AT_ONCE = 2048  # more would not stay in a processor's cache


class Restriction(NamedTuple):
    """A variable that is drawn before the others, among some of its states and between two codes."""

    variable: int
    allowed: Bools  # rows by states
    within: Mapping[int, tuple[float, float]]  # by state


class Walk(NamedTuple):
    """Rows as the chain leaves them. Variables that it has not come to are `UNSEEN`."""

    states: Indices
    codes: Floats
    guides: Floats
    log_density: Floats


class Networks(nn.Module):
    """`architecture` holds the sizes of both, the order of the variables and the states that clash."""

    def __init__(self, codec: Codec, architecture: Mapping[str, Any]) -> None:
        super().__init__()
        self.codec = codec
        self.architecture = architecture
        self.clashes = np.array(architecture["clashes"], np.int64).reshape(-1, 2)
        self.chain = Chain(codec, architecture["order"], clashes=self.clashes, **architecture["chain"])
        if codec.flowing:
            flow = architecture["flow"]
            condition = Vocabulary(codec.variables, flow["width"], 0.2 / math.sqrt(len(codec.variables)))
            self.flow = Flow(condition, len(codec.flowing), **flow)

    @classmethod
    def seeded(cls, codec: Codec, architecture: Mapping[str, Any], seed: int) -> Self:
        with seeded(seed):
            return cls(codec, architecture).float()  # type: ignore[no-any-return]

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(
            array.astype(np.float32) if array.dtype.kind == "f" else array, device=self.chain.base.device
        )

    def active(self, states: Indices) -> Array:
        """The numbers that the flow draws for rows in these states."""
        return np.stack([self.codec.variables[k].coded[states[:, k]] for k in self.codec.flowing], 1).astype(np.float32)

    def draw_chain(
        self, states: Indices, codes: Floats, first: Restriction | None, random: np.random.Generator
    ) -> tuple[Indices, Floats]:
        """Fill in the variables whose states are `UNSEEN`. The others, and then `first`, should lead the order."""
        walk = self._walk(self.chain, states, codes, states != UNSEEN, self.chain.order, first, random, scored=False)
        return walk.states.clip(min=0), walk.codes

    def propose(
        self,
        chain: Chain,
        states: Indices,
        codes: Floats,
        order: list[int],
        first: Restriction | None,
        random: np.random.Generator,
    ) -> Walk:
        """Draw the variables of `order` that are not given, with their density as if `first` restricted nothing."""
        order = sorted(order, key=lambda k: first is None or k != first.variable)
        return self._walk(chain, states, codes, states != UNSEEN, order, first, random, scored=True)  # type: ignore[no-any-return]

    def weigh(self, chain: Chain, states: Indices, codes: Floats, order: list[int], told: Sequence[int] = ()) -> Walk:
        """The density of the variables of `order`, each given the `told` ones and those before it."""
        known, unused = np.isin(np.indices(states.shape)[1], told), np.random.default_rng(0)
        return self._walk(chain, states, codes, known, order, None, unused, scored=True)  # type: ignore[no-any-return]

    @plain_torch()
    @torch.inference_mode()
    def _walk(
        self,
        chain: Chain,
        states: Indices,
        codes: Floats,
        known: Bools,
        order: list[int],
        first: Restriction | None,
        random: np.random.Generator,
        scored: bool,
    ) -> Walk:
        """The chain has the `known` cells from the start, and meets the other given ones in their turn."""
        drawn, values, told, given = map(self._tensor, (states, codes, known, states != UNSEEN))
        guides, numbers = self._tensor(np.full((len(states), len(chain.links)), np.nan)), dict[int, Floats]()
        total = self._tensor(np.zeros(len(states)))
        for k in np.flatnonzero(known.any(0)).tolist():
            self._guide(k, drawn, values, guides, numbers)
        for k, unrestricted, mixture in chain.walk(
            drawn, values, guides, told, [k for k in order if not told[:, k].all()]
        ):
            levels, within = self._tensor(_levels(len(states), 3 if k in chain.coded else 1, random)), None
            logits = unrestricted
            if first and k == first.variable:
                logits = logits.masked_fill(~self._tensor(first.allowed), -math.inf)
                ends = np.array([first.within.get(state, (-np.inf, np.inf)) for state in range(chain.sizes[k])])
                within = self._tensor(ends) if first.within else None
                for state, own in first.within.items():
                    logits[:, state] += mixture(torch.full_like(drawn[:, k], state)).log_mass(*own)
            weights = logits.sub(logits.amax(1, keepdim=True)).exp_()  # quicker than a softmax
            drawn[:, k] = torch.where(given[:, k], drawn[:, k], choose(weights, levels[:, 0]))
            if scored:
                total += unrestricted.log_softmax(1).gather(1, drawn[:, k, None])[:, 0] * ~told[:, k]
            if k in chain.coded:
                open_rows, parts = chain.has_code[chain.known.rows(drawn[:, k], k)], mixture(drawn[:, k])
                if not given[:, k].all():
                    code = parts.draw(levels[:, 1:], None if within is None else within[drawn[:, k]])
                    values[:, k] = torch.where(given[:, k], values[:, k], torch.where(open_rows, code, math.nan))
                if scored:
                    total += torch.where(open_rows & ~told[:, k], parts.log_density(values[:, k]), 0)
            self._guide(k, drawn, values, guides, numbers)
        return Walk(drawn.cpu().numpy(), *(each.cpu().double().numpy() for each in (values, guides, total)))

    def _guide(self, k: int, states: Tensor, codes: Tensor, guides: Tensor, numbers: dict[int, Floats]) -> None:
        """Decode a variable that others may copy, and show each of them where its value lies."""
        links, variables = self.chain.links, self.codec.variables
        if any(link.source == k for link in links):
            own = states[:, k].cpu().numpy()
            numbers[k] = variables[k].decode(own, codes[:, k].cpu().double().numpy())
            for link in links:
                if link.variable == k and link.source in numbers:
                    numbers[k] = np.where(own == link.state, numbers[link.source], numbers[k])
            for place, link in enumerate(links):
                if link.source == k:
                    guides[:, place] = self._tensor(self.codec.guide(link, numbers[k]))

    @plain_torch()
    @torch.inference_mode()
    def draw_flow(self, states: Indices, codes: Floats, random: np.random.Generator) -> Floats:
        """`codes`, with those that the flow draws."""
        codes = codes.copy()
        if self.codec.flowing:
            active, context = (
                self._tensor(self.active(states)),
                self.flow.condition(*map(self._tensor, (states, codes))),
            )
            noise = self._tensor(random.standard_normal(active.shape, np.float32))
            codes[:, self.codec.flowing] = self.flow.sample(noise, context, active).cpu().numpy()
        return codes

    @plain_torch()
    def log_density(self, rows: Encoded, given: list[int], unseen: float) -> tuple[Floats, Floats]:
        """Of the variables that are not `given`, which lead the order, in own units and in those of the codes.

        A state that the model does not hold counts `unseen`.
        """
        free = ~np.isin(np.arange(rows.states.shape[1]), given)
        states, codes, chain = self._tensor(rows.states), self._tensor(rows.codes), self.chain
        terms = [self._tensor((rows.states[:, free] == UNSEEN).sum(1) * unseen)]
        told = self._tensor(~free).expand_as(states)
        guides, order = self._tensor(rows.guides), [k for k in chain.order if free[k]]
        for k, logits, mixture in chain.walk(states, codes, guides, told, order):
            chosen = logits.log_softmax(1).gather(1, states[:, k, None].clamp(min=0))[:, 0]
            terms.append(torch.where(states[:, k] == UNSEEN, 0, chosen))
            if k in chain.coded:
                terms.append(mixture(states[:, k]).log_density(codes[:, k]).nan_to_num())
        if self.codec.flowing:
            points, active = codes[:, self.codec.flowing].nan_to_num(), self._tensor(self.active(rows.states))
            terms.append(self.flow.log_density(points, self.flow.condition(states, codes), active))
        total = torch.stack(terms).cpu().double().sum(0).numpy()
        # A Gaussian code has a log density of -1.42 on average, which says nothing about the row.
        return total + rows.log_slope[:, free].sum(1), total + 1.42 * (~np.isnan(rows.codes[:, free])).sum(1)


def _levels(rows: int, columns: int, random: np.random.Generator) -> Array:
    """Uniform numbers above 0. Those of the first column cover their range evenly, in a random order."""
    levels = 1 - random.random((rows, columns))
    levels[:, 0] = (levels[:, 0] + random.permutation(rows)) / rows
    return levels
