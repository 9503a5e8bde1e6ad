"""The engines for assignment: which one gets a problem, and that each is right on the problems that only it gets."""

import sys

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from truth import ROUNDS, plane

import monge

R = np.random.default_rng


def check(given, cost, *, maximize=False, max_cost=None, **options):
    """Solve `given`, which holds `cost`, and hold the result to SciPy's optimum."""
    result = monge.assign(given, maximize=maximize, max_cost=max_cost, **options)
    sign = -1 if maximize else 1
    signed = np.where(cost == np.inf, np.inf, sign * cost.astype(float))
    signed = signed if max_cost is None else np.minimum(signed - sign * max_cost, 0)
    assert signed[tuple(result)].sum() == pytest.approx(signed[linear_sum_assignment(signed)].sum(), rel=1e-12)
    assert result.verify(given)
    return result


def tracks(rng, n, m):
    """Whole distances from tracks to the detections within their gate."""
    scene = rng.random((max(n, m), 2)) * np.sqrt(max(n, m))
    cost = cdist(scene[:n], rng.permutation(scene[:m] + rng.uniform(-0.7, 0.7, (m, 2))))
    return np.where(cost < 1.5, np.floor(200 * cost), np.inf)


def shuffled_rows(rng, cost, dtype=float, index=np.int32):
    """As a search for neighbours gives them: each row's columns are in no order."""
    rows, cols = np.nonzero(cost < np.inf)
    order = np.lexsort((rng.random(len(rows)), rows))
    starts = np.searchsorted(rows, np.arange(len(cost) + 1))
    return sparse.csr_array((cost[rows, cols][order].astype(dtype), cols[order].astype(index), starts.astype(index)))


@pytest.mark.parametrize("options", [{}, {"max_cost": 120}, {"maximize": True, "max_cost": 150.5}], ids=str)
@pytest.mark.parametrize("shape", [(1, 1), (30, 30), (200, 260), (260, 200), (600, 600)])
def test_tracks_are_solved_on_their_compressed_rows(shape, options):
    rng = R(0)
    for dtype, index in [(np.float64, np.int32), (np.float32, np.int64), (np.int16, np.int32)] * ROUNDS:
        cost = tracks(rng, *shape)
        given = shuffled_rows(rng, cost, dtype, index)
        given.resize(shape)
        for form in given, sparse.csr_matrix(given), given.tocoo():
            result = check(form, cost, **options)
            assert result.method == "sparse"
            assert type(result.cost) is (int if dtype == np.int16 else float)


def test_a_random_graph_is_left_to_the_auction():
    rng = R(1)
    cost = np.where((rng.random((900, 900)) < 0.01) | np.eye(900, dtype=bool), rng.random((900, 900)), np.inf)
    assert check(shuffled_rows(rng, cost), cost).route == ("auction",)


@pytest.mark.parametrize(
    ("values", "cols", "starts", "words"),
    [
        ([1.0, 2, 3], [0, 2, 1], [0, 2, 3], "outside its shape"),
        ([1.0, 2, 3], [0, -1, 1], [0, 2, 3], "outside its shape"),
        ([1.0, 2, 3], [0, 2**32 + 1, 1], [0, 2, 3], "outside its shape"),
        ([1.0, 2, 3], [0, 1, 1], [0, 9, 3], "row pointers"),
        ([1.0, np.nan, 3], [0, 1, 1], [0, 2, 3], "row 0, column 1 is NaN"),
        ([1.0, 2, -np.inf], [0, 1, 1], [0, 2, 3], "row 1, column 1 is -inf"),
    ],
)
def test_damaged_compressed_rows_are_refused(values, cols, starts, words):
    with pytest.raises(monge.InputError, match=words):
        monge.assign(sparse.csr_array((values, np.array(cols), np.array(starts)), shape=(2, 2)))


def test_repeated_entries_are_summed_as_in_scipy():
    given = sparse.csr_array(([1.0, 5, 3, 2, 2], [0, 0, 1, 0, 1], [0, 3, 5]))
    assert check(given, np.array([[6.0, 3], [2, 2]])).cost == 5
    assert given.nnz == 5


@pytest.mark.parametrize("options", [{}, {"maximize": True}, {"max_cost": 40}], ids=str)
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
@pytest.mark.parametrize("shape", [(450, 450), (301, 603), (1500, 101)])
def test_easy_matrices_beyond_the_cache_go_to_the_dense_kernel(shape, dtype, options):
    cost = (1000 * R(2).random(shape)).astype(dtype)
    assert check(cost, cost, **options).route == ("dense",)


@pytest.mark.parametrize("never", [np.inf, sys.float_info.max])
def test_a_wide_matrix_that_is_read_in_place_may_forbid_pairs(never):
    rng = R(3)
    cost = np.where(rng.random((300, 600)) < 0.3, np.inf, plane(rng, 300, 600))
    given = np.minimum(cost, never)
    result = monge.assign(given)
    assert result.method == "dense"
    assert result.cost == pytest.approx(cost[linear_sum_assignment(cost)].sum(), rel=1e-12)
    given[-1, -1] = np.nan
    with pytest.raises(monge.InputError, match="row 299, column 599 is NaN"):
        monge.assign(given)


def test_crowded_and_gated_matrices_of_that_size_do_not():
    product = np.outer(np.arange(1.0, 451), np.arange(1.0, 451))
    assert check(product, product).method == "auction"
    gated = np.minimum(tracks(R(4), 450, 450), 1e9)
    assert check(gated, gated).route == ("big M", "sparse")


def clusters_that_move(rng, n, m):
    """The cost before and after a slight move, between clusters that each side weighs differently."""
    centres = rng.random((5, 2))
    x, y = (centres[rng.choice(5, size, p=rng.dirichlet([3] * 5))] + rng.normal(0, 0.04, (size, 2)) for size in (n, m))
    return cdist(x, y, "sqeuclidean"), cdist(x + rng.normal(0, 3e-4, x.shape), y, "sqeuclidean")


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("options", [{}, {"maximize": True}, {"max_cost": 900}], ids=str)
@pytest.mark.parametrize("shape", [(400, 400), (380, 420), (420, 380)])
def test_the_auction_goes_on_from_an_earlier_result(shape, options, whole):
    before, after = ((cost * 1e4).astype(int if whole else float) for cost in clusters_that_move(R(5), *shape))
    earlier = monge.assign(before, **options)
    assert check(after, after, start=earlier, **options).route[-2:] == ("warm start", "auction")
    check(after, after, start=(earlier.row_prices / 3, earlier.col_prices / 3), **options)


def test_earlier_pairs_may_since_have_been_forbidden():
    before, after = clusters_that_move(R(6), 400, 400)
    earlier = monge.assign(before)
    after[earlier.rows[7::20], earlier.cols[7::20]] = np.inf
    assert "warm start" in check(after, after, start=earlier).route


def test_a_start_that_would_not_help_is_dropped():
    cost, other = (clusters_that_move(R(seed), 400, 400)[0] for seed in (7, 8))
    assert check(cost, cost, start=monge.assign(other)).route == ("auction",)
    roomy = R(9).random((300, 900))
    assert check(roomy, roomy, start=monge.assign(roomy)).route == ("auction",)
