"""From a line of text to the mean code of the images that it describes, by ridge regression.

A text is its sentence embedding together with the captions' words that it has. The embedding alone mixes what is said
with how it is worded, so that a new wording would shift the traits.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from monge.arrays import Array
from monge.errors import InputError
from monge.progress import Progress

if TYPE_CHECKING:
    from monge.embed import TextEmbedder

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_FEWEST_USES, _MOST_WORDS = 3, 1000
_SYNONYM = 0.65  # the cosine from which a new word stands for a known one; opposites can reach 0.6
_RIDGES = 2e-3, 1e-2, 5e-2, 0.25
_TRUSTS = 0.1, 1.0, 4.0  # in the embedding, beside the words
_WORTH = 0.01  # the share of the error that more trust must save
_AT_ONCE = 4096


@lru_cache(1)
def embedder(name: str, by_mean: bool = False) -> "TextEmbedder":
    from monge.embed import TextEmbedder

    return TextEmbedder(name, by_mean)


class Embedded(NamedTuple):
    """Distinct texts with their embeddings, and the row among them of each text that was given."""

    model: str
    texts: list[str]
    vectors: Array
    rows: Tensor

    @classmethod
    def of(
        cls, model: str, texts: Sequence[str], by_mean: bool = False, progress: Progress | None = None
    ) -> "Embedded":
        if not all(text.strip() for text in texts):
            raise InputError("A text is empty. Describe the image, or give no condition.")
        distinct, rows = np.unique(np.array(texts, object), return_inverse=True)
        vectors = embedder(model, by_mean)(distinct.tolist(), progress)
        return cls(model, distinct.tolist(), vectors, torch.as_tensor(rows))

    def features(self, places: dict[str, int]) -> Tensor:
        """Of each distinct text: its embedding, the words that it has, and a 1."""
        present = np.zeros((len(self.texts), max(places.values(), default=-1) + 2), np.float32)
        for row, text in zip(present, self.texts, strict=True):
            row[[-1, *(places[word] for word in _words(text) if word in places)]] = 1
        return torch.as_tensor(np.c_[self.vectors, present])


@dataclass(frozen=True)
class Reader:
    """A text's features, and a 1, times `weights` give its centre."""

    model: str
    words: list[str]
    weights: Tensor
    by_mean: bool = True  # files that do not say took the mean of the tokens, whatever the text model

    @classmethod
    def fit(cls, captions: Embedded, codes: Tensor) -> tuple[Self, Tensor]:
        """Also each text's centre as it would be without that text's own image, which is how new texts fare."""
        used = Counter(word for row in captions.rows.tolist() for word in set(_words(captions.texts[row])))
        common = sorted(used, key=lambda word: (-used[word], word))[:_MOST_WORDS]
        words = sorted(word for word in common if used[word] >= _FEWEST_USES)
        features = captions.features({word: k for k, word in enumerate(words)})
        regression, best = _Regression(features, captions.rows, codes.cpu().double()), None
        for trust in _TRUSTS:
            penalties = torch.ones(features.shape[1], dtype=torch.float64)
            penalties[: -len(words) - 1], penalties[-1] = trust**-2, 1e-9
            found = min((regression.solve(ridge * penalties) for ridge in _RIDGES), key=lambda fit: fit.error)
            best = found if best is None or found.error < (1 - _WORTH) * best.error else best
        assert best is not None
        return cls(captions.model, words, best.weights, by_mean=False), best.centres

    def centres(self, given: Embedded) -> Tensor:
        return (given.features(self._places(given.texts)) @ self.weights)[given.rows]

    def unknown(self, text: str) -> list[str]:
        """The words that are neither in the captions nor close to a word that is."""
        places = self._places([text])
        return [word for word in dict.fromkeys(_words(text)) if word not in places]

    def _places(self, texts: Sequence[str]) -> dict[str, int]:
        places = {word: k for k, word in enumerate(self.words)}
        if self.words and (new := sorted({word for text in texts for word in _words(text)} - set(places))):
            likeness = embedder(self.model, self.by_mean)(new) @ self._vectors.T
            places |= {
                word: int(row.argmax()) for word, row in zip(new, likeness, strict=True) if row.max() >= _SYNONYM
            }
        return places

    @cached_property
    def _vectors(self) -> np.ndarray:
        return embedder(self.model, self.by_mean)(self.words)


class _Fit(NamedTuple):
    error: float
    weights: Tensor
    centres: Tensor


class _Regression:
    """Of `codes` on these `rows` of `features`."""

    def __init__(self, features: Tensor, rows: Tensor, codes: Tensor) -> None:
        self.features, self.rows, self.codes = features, rows, codes
        self.uses = rows.bincount().double()
        sums = codes.new_zeros(len(features), codes.shape[1]).index_add_(0, rows, codes)
        self.means = sums / self.uses[:, None]
        both = codes.new_zeros(features.shape[1], features.shape[1] + codes.shape[1])
        for x, n, z in zip(features.split(_AT_ONCE), self.uses.split(_AT_ONCE), sums.split(_AT_ONCE), strict=True):
            both += x.double().T @ torch.cat([x * n[:, None], z], 1)
        self.gram, self.moments = both.tensor_split([features.shape[1]], 1)

    def solve(self, penalties: Tensor) -> _Fit:
        """The error leaves out each distinct text in turn, and the centres each image. Both have a closed form."""
        inverse = torch.linalg.inv(self.gram + torch.diag(penalties * len(self.rows)))
        weights, quick = (inverse @ self.moments).float(), inverse.float()
        leverage = torch.cat([((x @ quick) * x).sum(1) for x in self.features.split(_AT_ONCE)])
        fitted = self.features @ weights
        unseen = self.means - (self.means - fitted) / (1 - self.uses * leverage).clamp(min=1e-3)[:, None]
        centres = self.codes - (self.codes - fitted[self.rows]) / (1 - leverage[self.rows]).clamp(min=1e-3)[:, None]
        return _Fit(float((self.codes - unseen[self.rows]).square().sum()), weights, centres.float())


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
