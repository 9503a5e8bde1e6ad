"""The density of each class's codes, as a mixture with heavy tails. It needs no integration, so scoring is quick."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from monge.arrays import Floats
from monge.generate.job import generator

_FREEDOM = 10.0  # of Student's t: Gaussian tails would make the posterior far too sure
_MOST_PARTS, _MOST_PARTS_ALONE = 8, 24  # of a class, and of all codes if there are no labels
_ROWS_A_NUMBER = 25  # codes that a part needs for each number of a code
_POOLED = 10  # imagined codes with the covariance that all classes share
_ROUNDS, _MOST_ROWS = 12, 20_000
_NUMBERS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Mixture:
    """Parts, each of one class. `whitening` takes a code, less the part's mean, to unit covariance."""

    owners: Tensor
    log_weights: Tensor  # within the class
    means: Tensor
    whitening: Tensor

    @classmethod
    def fit(cls, codes: Tensor, places: Tensor, floor: float, seed: int) -> Self:
        """By expectation and maximisation, with at least the variance `floor` in every direction."""
        codes = codes.cpu().double()
        size = codes.shape[1]
        classes = [codes[places == k] for k in range(int(places.max()) + 1)]
        pooled = torch.cat([each - each.mean(0) for each in classes]).T.cov(correction=0)
        identity = torch.eye(size, dtype=codes.dtype)
        pooled = pooled.lerp(pooled.trace() / size * identity, size / (size + len(codes)))
        found = []
        most = _MOST_PARTS if len(classes) > 1 else _MOST_PARTS_ALONE
        for k, rows in enumerate(classes):
            rows = rows[torch.randperm(len(rows), generator=generator(seed, 11, k))[:_MOST_ROWS]]
            parts = min(max(len(rows) // (_ROWS_A_NUMBER * size), 1), most)
            shares = (-100 * torch.cdist(rows, rows[:parts]).square()).softmax(1)
            for _ in range(_ROUNDS if parts > 1 else 1):
                counts = shares.sum(0) + 1e-9
                means = shares.T @ rows / counts[:, None]
                offsets = rows - means[:, None]
                scatter = (offsets * shares.T[..., None]).mT @ offsets + _POOLED * pooled
                roots = torch.linalg.cholesky(scatter / (counts + _POOLED)[:, None, None] + floor * identity)
                own = cls(torch.full((parts,), k), (counts / len(rows)).log(), means, torch.linalg.inv(roots))
                shares = own._of_parts(rows).softmax(1)
            found.append(own)
        owners, *rest = (torch.cat(each) for each in zip(*(vars(own).values() for own in found), strict=True))
        return cls(owners, *(each.float() for each in rest))

    def log_densities(self, codes: Tensor) -> Tensor:
        """Codes by classes."""
        parts = self.of_parts(codes)
        return torch.stack([each.logsumexp(1) for each in parts.split(self.owners.bincount().tolist(), 1)], 1)

    def log_posterior(self, codes: Tensor, shares: Floats) -> Floats:
        """Codes by classes, for classes with these shares."""
        return np.asarray((self.log_densities(codes) + torch.as_tensor(shares).log()).log_softmax(1).numpy())

    def of_parts(self, codes: Tensor) -> Tensor:
        """Codes by parts: the logarithm of each part's density times its weight."""
        size = max(_NUMBERS_AT_ONCE // self.means.numel(), 1)
        return torch.cat([self._of_parts(each) for each in codes.to(self.means).split(size)]).double()

    def _of_parts(self, codes: Tensor) -> Tensor:
        size = codes.shape[1]
        spread = _FREEDOM - 2  # which keeps the covariance
        squares = ((codes - self.means[:, None]) @ self.whitening.mT).square().sum(2).T
        constant = (
            math.lgamma((_FREEDOM + size) / 2) - math.lgamma(_FREEDOM / 2) - size / 2 * math.log(math.pi * spread)
        )
        heights = self.log_weights + self.whitening.diagonal(dim1=1, dim2=2).log().sum(1) + constant
        return heights - (_FREEDOM + size) / 2 * torch.log1p(squares / spread)
