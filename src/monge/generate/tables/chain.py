"""The chain draws what a flow cannot, one variable after another and given any of the others.

That is every variable's state, and the numbers of columns that mix spikes or copies with smooth values.
Source of the idea: Uria, Murray and Larochelle, "A deep and tractable density estimator" (2014).
"""

import math
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from monge.arrays import Array, Indices
from monge.generate.layers import GatedBlocks
from monge.generate.tables.codec import Codec
from monge.generate.tables.mixture import Mixture
from monge.generate.tables.variable import UNSEEN
from monge.generate.tables.vocabulary import Vocabulary

_CLASH = 25.0  # what a pair of states that never meet takes off a log probability
_EXPECTED = 12  # rows in which two states would meet by chance; if they meet in none, they clash


class Chain(nn.Module):
    """`order` lists the variables that have anything to draw."""

    def __init__(self, codec: Codec, order: list[int], width: int, depth: int, parts: int, clashes: Array) -> None:
        super().__init__()
        variables, self.links = codec.variables, codec.links
        self.order, self.sizes = order, [len(variable.states) for variable in variables]
        self.coded = [k for k, variable in enumerate(variables) if variable.chained]
        self.gain = 1.2 / math.sqrt(width)
        self.known, self.answers = Vocabulary(variables, width, 0.15), Vocabulary(variables, width, 0.0)
        self.questions = nn.Parameter(0.3 * torch.randn(len(variables), width))
        self.body = GatedBlocks(width, depth)
        self.mixtures = nn.Parameter(torch.zeros(len(self.coded) * 3 * parts, width))
        self.by_state = nn.Parameter(torch.zeros(sum(self.sizes) + 1, 3 * parts))
        # A straight path from known values to a mixture's centres, for columns that follow one another closely.
        self.slopes = nn.Parameter(torch.zeros(len(self.coded) * (parts + 1), len(variables)))

        # Each state that clashes has a row of penalties, and the others share a row of zeros.
        involved, places = np.unique(clashes, return_inverse=True)
        penalties, rows = torch.zeros(len(involved) + 1, sum(self.sizes)), torch.full((sum(self.sizes) + 1,), -1)
        rows[involved] = torch.arange(len(involved))
        penalties[places.ravel() + 1, clashes[:, ::-1].ravel()] = _CLASH
        # Some parts of a mixture sit on the values of its variable's neighbours. The last guide is always NaN.
        guided = torch.full((len(variables), parts), len(self.links))
        for k in self.coded:
            own = [link for link, each in enumerate(self.links) if each.variable == k]
            own = (own[:1] + own)[: parts // 2]
            guided[k, 1 : 2 * len(own) : 2] = torch.tensor(own, dtype=torch.long)
        self.register_buffer("bias", torch.zeros(sum(self.sizes)))  # set after training, to match each state's share
        fixed = {
            "guided": guided,
            "has_code": torch.tensor([*chain.from_iterable(x.coded[:-1].tolist() for x in variables), False]),
            "base": torch.tensor([math.log(state.rows) for variable in variables for state in variable.states]),
            "start": torch.cat([torch.zeros(parts), torch.linspace(-1, 1, parts), torch.full((parts,), -1.0)]),
            "drawn": torch.tensor([k in order for k in range(len(variables))]),
            "penalties": penalties,
            "penalty_rows": rows + 1,
        }
        for name, tensor in fixed.items():
            self.register_buffer(name, tensor, persistent=False)

    @property
    def learns(self) -> bool:
        """One variable alone is drawn by its counts."""
        return len(self.order) > 1 or bool(self.coded)

    def mixture(self, variables: list[int], hidden: Tensor, scores: Tensor, guides: Tensor, rows: Tensor) -> Mixture:
        """For codes in the states of these `rows`. The first axis of every tensor runs over `variables`."""
        heads = [self.coded.index(k) for k in variables]
        weights, slopes = (each.unflatten(0, (len(self.coded), -1))[heads].mT for each in (self.mixtures, self.slopes))
        outputs = self.gain * (hidden @ weights) + self.start + functional.embedding(rows, self.by_state)
        logits, centres, log_scales = outputs.chunk(3, -1)
        shifts = scores @ slopes  # the first is shared by the parts, and learns faster
        followed = centres + 3 * shifts[..., :1] + shifts[..., 1:]
        if not self.links:
            return Mixture(logits, followed, log_scales.clamp(-7, 2))
        guides = functional.pad(guides, (0, 1), value=math.nan)[:, self.guided[variables]].transpose(0, 1)
        free = guides.isnan()
        log_scales = torch.where(free, log_scales, 2 * log_scales - 1.5).clamp(-7, 2)
        near = guides.nan_to_num() + (centres - self.start.chunk(3)[1]) * (log_scales.exp() + 0.02)
        return Mixture(logits, torch.where(free, followed, near), log_scales)

    def surprise(self, states: Tensor, codes: Tensor, guides: Tensor, order: list[int]) -> Tensor:
        """The mean negative log density of rows, with every step of the order worked out at once."""
        rows = self.known.rows(states)
        for link, (k, state, source) in enumerate(self.links):
            if source not in order[: order.index(k)]:
                guides[:, link] = math.nan
            codes[:, k] = torch.where(states[:, k] == state, guides[:, link], codes[:, k])
        known = functional.embedding(rows.T[order], self.known.table())
        if self.coded:
            known = known.baddbmm(self.known.of_codes(rows.T[order], codes.T[order]), self.known.weights[order])
        earlier = torch.ones(len(order), len(order), device=known.device).tril(-1)
        hidden = self.body((earlier @ known.flatten(1)).view_as(known) + self.questions[order, None])
        answers, base = self.answers.table()[:-1].split(self.sizes), self.base.split(self.sizes)
        total = known.new_zeros(())
        for k, own in zip(order, hidden, strict=True):
            if self.sizes[k] > 1:
                logits = torch.addmm(base[k], own, answers[k].T, alpha=self.gain)
                total = total + functional.cross_entropy(logits, states[:, k], ignore_index=UNSEEN, reduction="sum")
        if self.coded:
            steps = [order.index(k) for k in self.coded]
            seen = earlier.new_zeros(len(steps), len(self.sizes))
            seen[:, order] = earlier[steps]
            scores, own = self.known.scores(rows, codes) * seen[:, None], rows.T[self.coded]
            mixtures = self.mixture(self.coded, hidden[steps], scores, guides, own)
            total = total - (mixtures.log_density(codes.T[self.coded].nan_to_num()) * self.has_code[own]).sum()
        return total / len(states)

    def walk(
        self, states: Tensor, codes: Tensor, guides: Tensor, given: Tensor, order: list[int]
    ) -> Iterator[tuple[int, Tensor, Callable[[Tensor], Mixture]]]:
        """Yield each variable, the logits of its states, and the mixture of its code as a function of its state.

        The caller may fill in its state and code, and the guides that follow from them, before the next.
        """
        told = torch.where(given & self.drawn, states, UNSEEN)
        rows, vectors = self.known.rows(told), self.known.table()
        context, scores, clashing = self.known(told, codes), self.known.scores(rows, codes), self.penalty_rows[rows]
        answers, base = self.answers.table()[:-1].split(self.sizes), self.base.split(self.sizes)
        penalties, bias = self.penalties.split(self.sizes, 1), self.bias.split(self.sizes)
        for k in order:
            hidden = self.body(context + self.questions[k])
            logits = torch.addmm(base[k] + bias[k], hidden, answers[k].T, alpha=self.gain)
            if k == order[0]:  # with nothing known, the counts are exact
                logits = torch.where((told != UNSEEN).any(1, keepdim=True), logits, base[k])
            for link, each in enumerate(self.links):
                if each.variable == k and each.state >= 0 and each.source not in order[order.index(k) :]:
                    logits[:, each.state] -= _CLASH * guides[:, link].isnan()
            if penalties[k].any():
                logits -= functional.embedding_bag(clashing, penalties[k].contiguous(), mode="sum")

            def mixture(own: Tensor, k: int = k, hidden: Tensor = hidden) -> Mixture:
                stacked = self.mixture([k], hidden[None], scores[None], guides, self.known.rows(own, k)[None])
                return Mixture(*(each[0] for each in stacked))

            yield k, logits, mixture
            for link, each in enumerate(self.links):
                if each.variable == k:
                    codes[:, k] = torch.where(states[:, k] == each.state, guides[:, link], codes[:, k])
            row = self.known.rows(torch.where(given[:, k], UNSEEN, states[:, k]), k)
            context += vectors.index_select(0, row)
            if k in self.coded:
                context.addmm_(self.known.of_codes(row, codes[:, k]), self.known.weights[k])
            scores[:, k] += self.known.scores(row, codes[:, k])
            clashing[:, k] += self.penalty_rows[row]


def find_clashes(states: Indices, sizes: list[int], tied: list[tuple[int, int]]) -> Array:
    """Pairs of states, numbered through all variables, that never meet though chance would often join them.

    For the pairs of variables that are `tied`, it is enough that they never meet.
    """
    n = len(states)
    seen = states != UNSEEN
    starts = np.cumsum([0, *sizes[:-1]])
    numbered = (states + starts)[seen]
    rows = csr_array((np.ones(len(numbered)), (np.nonzero(seen)[0], numbered)), shape=(n, sum(sizes)))
    counts, owners = np.bincount(numbered, minlength=sum(sizes)), np.repeat(np.arange(len(sizes)), sizes)
    large = np.flatnonzero(counts**2 >= _EXPECTED * n)  # one of each pair is
    never = (rows[:, large].T @ rows).toarray() == 0
    expected = np.outer(-np.log1p(-np.minimum(counts[large] / n, 0.9)), counts)
    first, second = np.nonzero(never & (expected >= _EXPECTED) & (owners[large, None] != owners))
    clashes = [np.c_[large[first], second]]
    for a, b in tied:
        meetings = rows[:, owners == a].T @ rows[:, owners == b]
        clashes.append(np.argwhere(meetings.toarray() == 0) + starts[[a, b]])
    return np.unique(np.sort(np.concatenate(clashes), axis=1), axis=0)
