"""Costs between points, written to memory. Matrices are given by address and the bytes between their rows."""

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.kernels.jit import inline, kernel
from monge.kernels.lanes import (
    WIDTH,
    address_of,
    below,
    float64_at,
    greatest,
    load,
    load_until,
    maximum,
    minimum,
    multiply_add,
    splat,
    store_until,
    total,
    where,
)
from monge.kernels.rows import CostRows, distances, raise_to


@kernel
def extent(x: Floats, y: Floats) -> float:
    """The longest side of the box around all points, which are contiguous."""
    half = 0.0
    d = x.shape[1] if len(x) and len(y) else 0
    for axis in range(0, d, WIDTH):
        lows, highs = splat(np.inf), splat(-np.inf)
        for i in range(len(x) + len(y)):
            point = address_of(x) + 8 * i * d if i < len(x) else address_of(y) + 8 * (i - len(x)) * d
            places = load_until(float64_at(point), axis, d)
            lows, highs = minimum(places, lows), maximum(places, highs)
        half = max(half, greatest(where(below(lows, np.inf), highs * 0.5 - lows * 0.5, 0.0)))
    return 2 * half


@kernel
def fill_rows(lo: int, hi: int, cost: CostRows, out: int, stride: int) -> None:
    for i in range(lo, hi):
        distances(cost, i, cost.others, cost.width, float64_at(out + i * stride))


@inline
def write_squares(x: Floats, y_by_axis: Floats, m: int, power: float, out: Floats, width: int) -> None:
    """Squared distances to a power, in rows `width` apart. Four rows at a time keep their sums in registers."""
    n = len(x)
    for j in range(0, m, WIDTH):
        for first in range(0, n, 4):
            second, third, fourth = min(first + 1, n - 1), min(first + 2, n - 1), min(first + 3, n - 1)
            a = b = c = d = splat(0.0)
            for axis in range(x.shape[1]):
                y = load_until(y_by_axis, axis * m + j, axis * m + m)
                a = multiply_add(y - x[first, axis], y - x[first, axis], a)
                b = multiply_add(y - x[second, axis], y - x[second, axis], b)
                c = multiply_add(y - x[third, axis], y - x[third, axis], c)
                d = multiply_add(y - x[fourth, axis], y - x[fourth, axis], d)
            store_until(out, first * width + j, first * width + m, a)
            store_until(out, second * width + j, second * width + m, b)
            store_until(out, third * width + j, third * width + m, c)
            store_until(out, fourth * width + j, fourth * width + m, d)
    for i in range(n):
        raise_to(power, float64_at(address_of(out) + 8 * i * width), m)


@kernel
def fill_squares(x: Floats, y_by_axis: Floats, power: float, out: Floats) -> None:
    write_squares(x, y_by_axis, out.shape[1], power, out, out.shape[1])


@kernel
def fill_pairs(cost: CostRows, rows: Indices, cols: Indices, out: Floats) -> None:
    """The costs of these pairs. Both sides are stored point by point, and the width is 1."""
    for k in range(len(out)):
        distances(cost, rows[k], cost.others + 8 * cols[k] * cost.stride, 1, float64_at(address_of(out) + 8 * k))


@kernel
def finish_products(
    lo: int, hi: int, cost: CostRows, others: int, x_norms: Floats, y_norms: Floats, out: int, stride: int
) -> None:
    """Turn products x·y into costs. Where that cancels more than ten bits, go back to the points at `others`."""
    d = cost.stride
    for i in range(lo, hi):
        row, x, close = float64_at(out + i * stride), float64_at(cost.values + 8 * i * d), False
        for j in range(cost.width):
            row[j] = x_norms[i] + y_norms[j] - 2 * row[j]
            close |= row[j] * 1024 < x_norms[i] + y_norms[j]
        for j in range(cost.width if close else 0):
            if row[j] * 1024 < x_norms[i] + y_norms[j]:
                y, squares = float64_at(others + 8 * j * d), splat(0.0)
                for axis in range(0, d - WIDTH + 1, WIDTH):
                    gaps = load(x, axis) - load(y, axis)
                    squares = squares + gaps * gaps
                row[j] = total(squares)
                for axis in range(d - d % WIDTH, d):
                    row[j] += (x[axis] - y[axis]) * (x[axis] - y[axis])
        raise_to(cost.power, row, cost.width)


@kernel
def exact_products(x: Array, y: Array, rows: Indices, cols: Indices, out: Floats) -> None:
    """x·y for these pairs of float32 points, summed in float64."""
    d = x.shape[1]
    for k in range(len(out)):
        left, right, sums = x[rows[k]], y[cols[k]], splat(0.0)
        for axis in range(0, d - WIDTH + 1, WIDTH):
            sums = multiply_add(load(left, axis), load(right, axis), sums)
        out[k] = total(sums)
        for axis in range(d - d % WIDTH, d):
            out[k] += np.float64(left[axis]) * right[axis]
