"""`assign_batch` and `pair` against SciPy."""

import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from truth import KINDS, WIDE_KINDS, as_sparse

import monge

R = np.random.default_rng
A = np.array([[9, 4, 7], [6, 8, 3], [2, 5, 9]])


def test_an_image_with_nothing_in_it():
    results = monge.assign_batch([A[:, :1], np.zeros((100, 0)), A[:2], np.zeros((0, 0)), A])
    assert [result.cost for result in results] == results.costs.tolist() == [2, 0, 7, 0, 9]
    assert A[results[1].rows, results[-2].cols].shape == (0,)
    assert (len(results[1:3]), len(monge.assign_batch([])), len(monge.assign_batch(np.zeros((4, 3, 0))))) == (2, 0, 4)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.int64, np.uint8, bool])
@pytest.mark.parametrize("shape", [(3000, 6, 6), (9, 300, 20), (2, 400, 400)])
def test_a_stack_and_its_list_equal_scipy(dtype, shape):
    costs = (R(0).random(shape) * 100 // 0.7).astype(dtype)[:, ::-1]
    for maximize in False, True:
        expected = [cost[linear_sum_assignment(cost, maximize)].sum(dtype=float) for cost in costs]
        for results in monge.assign_batch(costs, maximize=maximize), monge.assign_batch([*costs], maximize=maximize):
            assert results.costs.tolist() == expected
            assert results[-1].verify(costs[-1])
            assert isinstance(results[0].cost, float if costs.dtype.kind == "f" else int)


def test_a_list_of_every_kind_equals_assign():
    rng = R(0)
    costs = [kind(rng, *rng.integers(1, 40, 2)) for kind in (KINDS | WIDE_KINDS).values() for _ in range(3)]
    costs += [as_sparse(costs[0]), monge.Points([0, 1], [1, 0]), A.tolist()]
    for cost, result in zip(costs, monge.assign_batch(costs, max_cost=3), strict=True):
        assert result.verify(cost)


def test_integers_stay_exact():
    assert monge.assign_batch(np.stack([A, A + 2**60]))[1].cost == 3 * 2**60 + 9


def test_errors_name_the_problem():
    with pytest.raises(ValueError, match="Problem 1: The cost at row 0, column 1 is NaN"):
        monge.assign_batch(np.array([[[1, 2]], [[1, np.nan]]]))
    with pytest.raises(monge.InfeasibleError, match="Problem 0"):
        monge.assign_batch([np.array([[1, np.inf], [1, np.inf]])])
    with pytest.raises(ValueError, match="three axes"):
        monge.assign_batch(A)


@pytest.mark.parametrize("wrap", [lambda costs: costs, list])
def test_tensors_keep_their_graph(wrap):
    costs = torch.tensor(np.stack([A, A.T]), dtype=torch.bfloat16, requires_grad=True)
    sum(result.cost for result in monge.assign_batch(wrap(costs))).backward()
    assert costs.grad.argmax(2).tolist() == [[1, 2, 0], [2, 0, 1]]


def test_pairing_uses_every_point_once():
    assert monge.pair([[0.0], [5], [2], [9]], [[8.0], [1], [10], [3]]).tolist() == [1, 0, 3, 2]
    assert monge.pair(torch.zeros(0, 3), torch.zeros(0, 3)).dtype == torch.int64


@pytest.mark.parametrize("shape", [(50,), (500, 2), (300, 4, 4), (600, 3, 10, 10)])
@pytest.mark.parametrize("kind", ["noise", "offset", "twins", "near twins"])
def test_pair_is_optimal_in_float64(shape, kind):
    x, y = R(0).normal(size=(2, *shape)).astype(np.float32)
    if kind == "offset":
        x, y = x + 1e4, y - 1e4
    if "twins" in kind:
        y = y[np.arange(len(y)) // 3] + y * np.float32(1e-6 * (kind != "twins"))
    order = monge.pair(x, y)
    x, y = (side.reshape(len(x), -1).astype(float) for side in (x, y))
    cost = cdist(x - x.mean(0), y - y.mean(0), "sqeuclidean")
    assert sorted(order) == list(range(len(x)))
    assert cost[np.arange(len(x)), order].sum() == pytest.approx(cost[linear_sum_assignment(cost)].sum(), rel=1e-11)


def test_groups_and_conditions():
    (x, y), heights = R(0).normal(size=(2, 90, 3)), R(1).random((90, 1))
    groups = R(2).choice(["cat", "dog", "eel"], 90)
    cost = cdist(x, y, "sqeuclidean") + 7 * cdist(heights, heights, "sqeuclidean") + 1e6 * (groups[:, None] != groups)
    order = monge.pair(x, y, groups=groups, conditions=heights, penalty=7)
    assert order.tolist() == linear_sum_assignment(cost)[1].tolist()


@pytest.mark.parametrize(
    ("target", "options", "words"),
    [
        ([1, 2, 3], {}, "need the same"),
        ([1, np.nan], {}, r"target\[1\]"),
        ([1, 2], {"groups": [0]}, "2 samples"),
        ([1, 2], {"groups": [0, np.nan]}, "NaN"),
        ([1, 2], {"conditions": [0, 1], "penalty": -1}, "from 0 up"),
    ],
)
def test_bad_pairs(target, options, words):
    with pytest.raises(ValueError, match=words):
        monge.pair([0, 1], target, **options)
