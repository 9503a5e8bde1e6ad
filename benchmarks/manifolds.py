"""Manifolds of known dimension that played no part in the design of `monge.dimension`.

The list was fixed before the method was. Keep it so: try changes on other shapes, and only measure on these.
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
UNSEEN = {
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


def with_noise(rng, x, share):
    """Add white noise whose length is this share of the points' distance from their mean."""
    return x + share * np.sqrt(x.var(axis=0).mean()) * rng.normal(size=x.shape)
