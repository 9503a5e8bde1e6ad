"""Manifolds of known dimension, beside scikit-dimension's.

`UNSEEN` played no part in the design of `monge.dimension`. Keep it so: try changes on `PRACTICE`.
"""

import numpy as np


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def frames(rng, n, rows, columns):
    """Uniformly random orthonormal columns."""
    q, r = np.linalg.qr(rng.normal(size=(n, rows, columns)))
    return q * np.sign(np.diagonal(r, axis1=1, axis2=2))[:, None]


def rotations(rng, n, size):
    q = frames(rng, n, size, size)
    q[:, :, 0] *= np.linalg.det(q)[:, None]
    return q


def trefoil(rng, n):
    t = rng.uniform(0, 2 * np.pi, n)
    return np.c_[np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), np.sin(3 * t)]


def klein_bottle(rng, n):
    u, v = rng.uniform(0, 2 * np.pi, (2, n))
    ring = 2 + np.cos(v)
    return np.c_[ring * np.cos(u), ring * np.sin(u), np.sin(v) * np.cos(u / 2), np.sin(v) * np.sin(u / 2)]


def spots(rng, n):
    across, down, width = rng.uniform([5, 5, 1.5], [11, 11, 3], (n, 3)).T[:, :, None, None]
    pixels = np.arange(16)
    return np.exp(-((pixels - across) ** 2 + (pixels[:, None] - down) ** 2) / (2 * width**2))


def projectors(rng, n, size, rank):
    q = frames(rng, n, size, rank)
    return q @ q.mT


def arm(rng, n):
    headings = rng.uniform(-1, 1, (n, 7)).cumsum(axis=1)
    return np.stack([np.cos(headings), np.sin(headings)], axis=2).cumsum(axis=1)


def relu_network(rng, n):
    return np.maximum(rng.normal(size=(n, 8)) @ rng.normal(size=(8, 64)), 0) @ rng.normal(size=(64, 48))


def chords(rng, n):
    height, pitch, phase = rng.uniform([0.5, 0, 0], [1.5, 1, np.pi], (n, 3, 3)).T[..., None]
    pitch = pitch + np.array([2, 5, 9])[:, None, None]
    return (height * np.sin(2 * np.pi * pitch * np.linspace(-0.5, 0.5, 64) + phase)).sum(axis=0)


def molecule(rng, n):
    atoms = 2 * rng.normal(size=(6, 3)) + 0.4 * rng.normal(size=(n, 6, 3))
    first, second = np.triu_indices(6, 1)
    return np.linalg.norm(atoms[:, first] - atoms[:, second], axis=2)


# name: (dimension, a function of a generator and a count)
PRACTICE = {
    "trefoil knot": (1, trefoil),
    "Klein bottle": (2, klein_bottle),
    "rotations of 3-space": (3, lambda rng, n: rotations(rng, n, 3)),
    "images of a spot": (3, spots),
    "lines in 6-space": (5, lambda rng, n: projectors(rng, n, 6, 1)),
    "three spheres": (6, lambda rng, n: unit(rng.normal(size=(n, 3, 3)))),
    "arm of 7 joints": (7, arm),
    "planes in 6-space": (8, lambda rng, n: projectors(rng, n, 6, 2)),
    "ReLU network": (8, relu_network),
    "chords of 3 notes": (9, chords),
    "rotations of 5-space": (10, lambda rng, n: rotations(rng, n, 5)),
    "distances of 6 atoms": (12, molecule),
    "Student's t, 4 degrees": (12, lambda rng, n: rng.standard_t(4, (n, 12)) @ rng.normal(size=(12, 30))),
    "2-frames in 8-space": (13, lambda rng, n: frames(rng, n, 8, 2)),
    "simplex": (15, lambda rng, n: rng.dirichlet(np.ones(16), n)),
    "6 × 5 matrices of rank 2": (18, lambda rng, n: rng.normal(size=(n, 6, 2)) @ rng.normal(size=(n, 2, 5))),
}


def enneper(rng, n):
    u, v = rng.uniform(-1.5, 1.5, (2, n))
    return np.c_[u - u**3 / 3 + u * v**2, v - v**3 / 3 + v * u**2, u**2 - v**2]


def bars(rng, n):
    across, down, tilt, length = rng.uniform([8, 8, 0, 3], [12, 12, np.pi, 6], (n, 4)).T[:, :, None, None]
    x, y = np.arange(20) - across, np.arange(20)[:, None] - down
    along, aside = x * np.cos(tilt) + y * np.sin(tilt), y * np.cos(tilt) - x * np.sin(tilt)
    return np.exp(-((along / length) ** 2) - (aside / 2) ** 2)


def damped_waves(rng, n):
    height, decay, pitch, phase = rng.uniform([1, 0.5, 8, 0], [2, 3, 16, 2 * np.pi], (n, 4)).T[..., None]
    times = np.linspace(0, 1, 40)
    return height * np.exp(-decay * times) * np.sin(pitch * times + phase)


def camera(rng, n):
    seen = rng.normal(size=(10, 3)) @ rotations(rng, n, 3) + rng.uniform([-1, -1, 6], [1, 1, 10], (n, 3))[:, None]
    return seen[..., :2] / seen[..., 2:]


def products(rng, n):
    amounts = rng.gamma(3, size=(n, 7))
    return np.c_[amounts, amounts[:, :3] * amounts[:, 3:6] / 4]


def rank_one_tensors(rng, n):
    return np.einsum("ni,nj,nk->nijk", *(rng.uniform(0.2, 1, (n, side)) for side in (3, 4, 5)))


def rounded_box(rng, n):
    x = rng.normal(size=(n, 13))
    return x / np.linalg.norm(x, 4, axis=1, keepdims=True)


def softmax(rng, n):
    weights = np.exp(rng.normal(size=(n, 9)) @ rng.normal(size=(9, 30)) / 4)
    return weights / weights.sum(axis=1, keepdims=True)


def deep_network(rng, n):
    x = rng.normal(size=(n, 16))
    for _ in range(3):
        x = np.logaddexp(0, x @ rng.normal(size=(x.shape[1], 64)) * np.sqrt(3 / x.shape[1]))
    return x


def ball(rng, n):
    return unit(rng.normal(size=(n, 37)))[:, :35] @ frames(rng, 1, 50, 35)[0].T


UNSEEN = {
    "Lissajous curve": (1, lambda rng, n: np.sin(rng.uniform(0, 2 * np.pi, (n, 1)) * [2, 3, 5, 7] + [0, 1, 2, 4])),
    "Enneper surface": (2, enneper),
    "images of a bar": (4, bars),
    "damped waves": (4, damped_waves),
    "views of 10 landmarks": (6, camera),
    "rotations of 4-space": (6, lambda rng, n: rotations(rng, n, 4)),
    "amounts and products": (7, products),
    "softmax": (9, softmax),
    "tensors of rank 1": (10, rank_one_tensors),
    "rounded box": (12, rounded_box),
    "network of 3 layers": (16, deep_network),
    "ball": (35, ball),
}


def with_noise(rng, x, share):
    """Add white noise whose length is this share of the points' distance from their mean."""
    return x + share * np.sqrt(x.var(axis=0).mean()) * rng.normal(size=x.shape)
