"""Worked examples and hard inputs for `transport`."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import monge

R, inf = np.random.default_rng, np.inf
A = np.array([[9, 4, 7], [6, 8, 3], [2, 5, 9]])


def test_huge_costs_beside_small_ones():
    huge = 1e30
    cost = [[7, 2, 9, huge], [3, 8, 6, huge], [5, 4, 1, huge], [huge, huge, huge, 2]]
    assert monge.transport(cost).cost == 2.0
    assert monge.transport(cost, [0.1, 0.2, 0.3, 0.4], [0.2, 0.1, 0.3, 0.4]).cost == pytest.approx(1.9)


def test_integer_costs_give_a_fractional_plan_and_prices_that_agree():
    a, b = np.array([0.5, 0.25, 0.25]), np.array([0.25, 0.25, 0.5])
    result = monge.transport(A, a, b)
    assert result.plan.toarray().tolist() == [[0, 0.25, 0.25], [0, 0, 0.25], [0.25, 0, 0]]
    assert result.cost == result.objective == a @ result.row_prices + b @ result.col_prices == 4.0
    assert (result.row_prices[:, None] + result.col_prices <= A).all()
    assert result.marginal_error == 0


def test_integer_costs_and_masses_are_totalled_exactly():
    assert monge.transport(A + 2**60, [2, 1, 1], [1, 1, 2]).cost == 4 * 2**60 + 16


def test_whether_the_plan_is_a_map():
    assert not monge.transport([[1, 2]], [2], [1, 1]).is_map
    assert monge.transport(A[:, :2], [1, 1, 1], [1, 2]).is_map
    assert not monge.transport(A[:, :2].T, [1, 2], [1, 1, 1]).is_map
    assert monge.transport([[0, 1], [0, 1], [1, 0]], [0.1, 0.2, 0.7], [0.3, 0.7]).is_map
    assert monge.transport(R(0).random((300, 30))).is_map


def test_very_thin():
    assert monge.transport(np.abs(np.subtract.outer(np.arange(1001.0), [0, 1000]))).cost == pytest.approx(250000 / 1001)


def test_totals_may_differ_by_their_rounding_only():
    cost = np.abs(np.subtract.outer(np.arange(10.0), np.arange(1, 11)))
    assert monge.transport(cost, np.full(10, 0.1, np.float32), np.full(10, 0.1)).cost == pytest.approx(1, rel=1e-6)
    with pytest.raises(ValueError, match=r"sums to 1\.0000000\d+ and `b` to 1\.01"):
        monge.transport(cost, np.full(10, 0.1, np.float32), np.full(10, 0.101))


def test_no_iteration_cap():
    x, y = R(8).random((2, 4000))
    result = monge.transport(np.subtract.outer(x, y) ** 2)
    assert result.cost == pytest.approx(9.32825252150906e-05, rel=1e-9)
    assert result.plan.sum() == pytest.approx(1)


def test_books_on_a_shelf():
    lengths = np.abs(np.subtract.outer(np.arange(6), np.arange(1, 7)))
    assert monge.assign(lengths).cost == 6 == lengths[0, -1]
    assert monge.assign(lengths**2).cols.tolist() == list(range(6))


def test_moving_a_given_amount():
    result = monge.transport([[1, 5], [2, 9]], [10, 10], [4, 8], amount=6)
    assert (result.moves, result.cost, result.marginal_cost) == ([(0, 0, 4), (0, 1, 2)], 14, 5)
    with pytest.raises(monge.InfeasibleError, match="at most 4 of the amount 6"):
        monge.transport([[1, inf], [2, inf]], [10, 10], [4, 8], amount=6)


def test_moving_what_is_worth_it():
    assert monge.transport([[1, 5], [2, 9]], [10, 10], [4, 8], max_cost=3).moves == [(0, 0, 4)]


@pytest.mark.parametrize(("plenty", "dtype"), [(1e18, float), (1e7, np.float32), (2**63 - 1, np.int64)])
def test_one_huge_limit_does_not_drown_the_others(plenty, dtype):
    cost, a, b = [[1, 5], [2, 9]], np.array([10, 10], dtype), np.array([4, plenty], dtype)
    for options, total in ({"amount": 12}, 46), ({"max_cost": 1.5}, 4), ({"amount": 0.5}, 0.5):
        result = monge.transport(cost, a, b, **options)
        assert result.cost == total
        assert result.verify(cost)


def test_float32_masses_lose_no_real_move():
    assert monge.transport(1 - np.eye(2), np.float32([4e6, 4e6]), np.float32([4e6 + 3, 4e6 - 3])).cost == 3
    assert (
        monge.transport(1 - np.eye(2), np.float32([0.5, 0.5]), np.float32([0.5 + 2**-22, 0.5 - 2**-22])).cost == 2**-22
    )
    with pytest.raises(monge.InfeasibleError):
        monge.transport([[0, inf], [inf, 1]], np.float32([1e7, 15]), np.float32([1e7 + 10, 5]))


def test_one_row_or_column_against_very_many():
    cost = R(0).random((1, 100_000)).round(1)
    assert monge.transport(cost).verify(cost)
    assert monge.transport(cost.T, amount=0.3).cost == pytest.approx(np.sort(cost[0])[:30_000].sum() / 100_000)


def test_infeasible_input_names_the_rows_and_their_masses():
    cost = pd.DataFrame([[1, inf], [2, inf], [3, 4]], ["mill", "mine", "farm"], ["port", "town"])
    with pytest.raises(
        monge.InfeasibleError, match=r"rows 'mill', 'mine' must send 5 .* column 'port', with room for 4"
    ):
        monge.transport(cost, [2, 3, 1], [4, 2])


def test_labelled_masses_go_by_their_labels():
    cost = pd.DataFrame([[1, 9], [9, 1]], ["mill", "mine"], ["port", "town"])
    result = monge.transport(cost, pd.Series({"mine": 3, "mill": 1}), pd.Series({"town": 3, "port": 1}))
    assert result.moves == [("mill", "port", 1), ("mine", "town", 3)]
    with pytest.raises(ValueError, match="labels are not the cost's"):
        monge.transport(cost, pd.Series({"mine": 0.7, "Mill": 0.3}))


@pytest.mark.parametrize(("shape", "a", "b"), [((0, 0), None, None), ((2, 1), [0, 0], [0]), ((0, 2), [], [0, 0])])
def test_no_mass_gives_an_empty_plan(shape, a, b):
    result = monge.transport(np.ones(shape), a, b)
    assert (result.cost, result.plan.shape, result.plan.nnz) == (0, shape, 0)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"a": [1, 2]}, "3 rows"),
        ({"a": [1, -1, 1]}, "row 1 is -1"),
        ({"b": [1, 0, np.nan]}, "column 2 is nan"),
        ({"a": [1, 1, 1]}, "sums to 3"),
        ({"amount": 2}, "Give 0 to 1"),
        ({"amount": 0.5, "max_cost": 3}, "only one"),
    ],
)
def test_bad_input(options, words):
    with pytest.raises(ValueError, match=words):
        monge.transport(A, **options)


def test_a_nan_in_a_row_without_mass_is_still_an_error():
    with pytest.raises(ValueError, match="row 1, column 0 is NaN"):
        monge.transport([[1.0], [np.nan]], [1, 0], [1])


def test_an_option_that_would_do_nothing_is_refused():
    with pytest.raises(ValueError, match="`start` must be an earlier result"):
        monge.transport(np.eye(2), start="rubbish")
    with pytest.raises(ValueError, match="`penalty` is the weight of `conditions`"):
        monge.pair([0, 1], [1, 0], penalty=5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_long_doubles_are_solved_and_verified(form):
    cost = form(np.array([[1, 2], [2, 9]], np.longdouble) / 3)
    for result in monge.assign(cost), monge.assign_batch([cost])[0], monge.transport(cost, [1, 1], [1, 1]):
        assert result.cost == pytest.approx(4 / 3)
        assert result.verify(cost)
