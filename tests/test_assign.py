"""Worked examples and hard inputs for `assign`."""

import pickle
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import monge

R, inf = np.random.default_rng, np.inf
A = np.array([[9, 4, 7], [6, 8, 3], [2, 5, 9]])

pytestmark = pytest.mark.usefixtures("either_engine")


@dataclass
class Case:
    cost: object
    cols: list
    total: float


CASES = {
    "taxis": Case([[2, 3, 9], [4, 10, 9], [9, 9, 4]], [1, 0, 2], 11),
    "boxes": Case([[0.2, 0.5, 0.8], [0.1, 0.9, 0.9], [0.9, 0.7, 0.4]], [1, 0, 2], 1.0),
    "tiny costs": Case(A * 2.0**-70, [1, 2, 0], 9 * 2.0**-70),
    "subnormal costs": Case(A * 2.0**-1074, [1, 2, 0], 9 * 2.0**-1074),
    "costs near overflow": Case(A * 2.0**1019, [1, 2, 0], 9 * 2.0**1019),
    "largest float for never": Case(np.where(A > 6, np.finfo(float).max, A), [1, 2, 0], 9.0),
    "integers beyond float64": Case(A + 2**60, [1, 2, 0], 3 * 2**60 + 9),
    "one huge row": Case([[10**18] * 3, [-5, 1, -4], [-7, 6, -3]], [1, 2, 0], 10**18 - 11),
    "wide integers beside inf": Case([[2**60 + 1, 2**60, inf], [2**60, 2**60, inf]], [1, 0], 2**61),
    "rectangle with inf": Case([[inf, 6, 2, inf], [inf, inf, 3, 9], [5, inf, inf, 4]], [1, 2, 3], 13.0),
    "booleans": Case(~np.eye(3, dtype=bool), [0, 1, 2], 0),
    "masked": Case(np.ma.masked_less(A, 3), [0, 2, 1], 17),
    "stored zero": Case(sparse.csr_array(([0, 1, 1, 0], [0, 1, 0, 1], [0, 2, 4])), [0, 1], 0),
    "stored zero on a diagonal": Case(sparse.dia_array(([[0, 0], [5, 5], [5, 5]], [0, 1, -1]), (2, 2)), [0, 1], 0),
    "a total past float64": Case([[1.7e308, inf], [inf, 1.7e308]], [0, 1], inf),
    "float32 totalled in float64": Case(np.float32([[2**24, inf], [inf, 1]]), [0, 1], 2.0**24 + 1),
    "cancelling costs": Case([[1e30, inf, inf], [inf, 1, inf], [inf, inf, -1e30]], [0, 1, 2], 1.0),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_known_optimum(case):
    result = monge.assign(case.cost)
    assert result.cols.tolist() == case.cols
    assert result.cost == case.total
    assert type(result.cost) is type(case.total)
    assert result.verify(case.cost)


def test_prices_total_the_cost_and_undercut_no_pair():
    result = monge.assign(A)
    assert result.row_prices.sum() + result.col_prices.sum() == result.cost
    assert (result.row_prices[:, None] + result.col_prices <= A).all()


def test_matchings_tied_to_eight_digits():
    cost = R(5).integers(1, 4, (8, 8)) + 1e-9 * R(6).random((8, 8))
    assert monge.assign(cost).cols.tolist() == [2, 1, 0, 4, 7, 6, 5, 3]
    assert monge.assign(cost).cost == pytest.approx(8.000000002526782, rel=1e-15)
    assert monge.assign(cost[::-1]).cols.tolist() == [3, 5, 6, 7, 4, 0, 1, 2]


@pytest.mark.parametrize("large", [1e15, 1e30, 1e300])
def test_three_rows_bid_for_two_cheap_columns(large):
    result = monge.assign([[0, 1, large], [0, 2, large], [0, 3, large]])
    assert (result.cols[0], result.cost) == (1, large + 1)


def test_surplus_rows_stay_unmatched():
    result = monge.assign(np.array(CASES["rectangle with inf"].cost).T)
    assert (result.pairs, result.cost) == ([(1, 0), (2, 1), (3, 2)], 13)
    assert (result.unmatched_rows.tolist(), result.unmatched_cols.tolist()) == ([0], [])


def test_a_limit_is_not_a_filter():
    assert monge.assign([[0.1, 0.3], [0.4, 0.9]], max_cost=0.5).pairs == [(0, 0)]
    assert monge.assign([[0.9, 0.7], [0.6, 0.1]], max_cost=0.5, maximize=True).pairs == [(0, 0)]
    assert monge.assign([[5, 9], [9, 5]], max_cost=5).pairs == [(0, 0), (1, 1)]
    assert monge.assign([[inf]], max_cost=1).pairs == []
    assert monge.assign(A, max_cost=inf).cost == 9


def test_a_wide_limit_on_a_tall_integer_cost_keeps_the_proof_exact():
    cost = np.array([[3, 8], [5, 1], [9, 7]])
    for result in monge.assign(cost, max_cost=10**18), monge.assign_batch([cost], max_cost=10**18)[0]:
        assert result.cost == 4
        assert result.verify(cost)


def test_either_infinity_forbids_when_maximizing():
    assert monge.assign([[inf, 1], [2, -inf]], maximize=True).cost == 3


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, lambda v: v.astype(">f8"), np.float16, np.int16])
def test_any_dtype_and_layout(layout):
    cost = layout(R(7).integers(0, 256, (6, 12)).astype(np.uint8)[::-1, ::2])
    cost.flags.writeable = False
    assert monge.assign(cost).cost == 299
    assert monge.assign(cost, maximize=True).cost == 1392
    assert monge.transport(cost).cost == pytest.approx(299 / 6)


@pytest.mark.parametrize("shape", [(0, 0), (100, 0), (0, 3)])
def test_empty_costs_give_usable_indices(shape):
    rows, cols = result = monge.assign(np.zeros(shape))
    assert np.zeros(shape)[rows, cols].sum() == result.cost == 0
    assert result.verify(np.zeros(shape))


def test_infeasible_input_names_the_rows_that_compete():
    cells = [0, 0, 1, 1, 2, 2, 3, 3, 4, 4], [0, 1, 0, 1, 0, 1, 2, 3, 3, 4]
    cost = sparse.csr_matrix(([0.3, 0.7, 0.2, 0.9, 0.6, 0.4, 0.5, 0.1, 0.8, 0.35], cells))
    with pytest.raises(monge.InfeasibleError, match="rows 0, 1, 2 compete for only columns 0, 1") as caught:
        monge.assign(cost)
    assert pickle.loads(pickle.dumps(caught.value)).rows == [0, 1, 2]


def test_a_column_that_nobody_can_take_is_named_rather_than_all_rows():
    cost = R(0).random((50, 50))
    cost[:, 7] = inf
    with pytest.raises(monge.InfeasibleError, match="column 7 has no allowed pair"):
        monge.assign(cost)


def test_names_come_back_in_results_and_errors():
    table = pd.DataFrame(A, ["Ada", "Bo", "Cy"], ["north", "east", "south"])
    assert monge.assign(table).pairs == [("Ada", "east"), ("Bo", "south"), ("Cy", "north")]
    with pytest.raises(monge.InfeasibleError, match="row 'Bo' has no allowed pair"):
        monge.assign(table.replace([6, 8, 3], inf))
    with pytest.raises(ValueError, match="row 'Bo', column 'south' is NaN"):
        monge.assign(table.replace(3, np.nan))


@pytest.mark.parametrize("size", [3, 40, 700])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array, np.float32])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-inf, "-inf")])
@pytest.mark.parametrize("solve", [monge.assign, monge.transport])
def test_an_invalid_cost_is_named(size, form, value, word, solve):
    cost = 1 + R(size).integers(0, 3, (size + 1, size)).astype(float)
    cost[1, 2] = value
    with pytest.raises(ValueError, match=f"row 1, column 2 is {word}") as caught:
        solve(form(cost))
    assert not isinstance(caught.value, monge.InfeasibleError)


@pytest.mark.parametrize(
    ("cost", "options", "error", "words"),
    [
        ([1, 2], {}, ValueError, "two axes"),
        ([[1, 2], [3]], {}, ValueError, "differ in length"),
        ([["1"]], {}, TypeError, "real numbers"),
        ([[1j]], {}, TypeError, "real numbers"),
        ([[1, None]], {}, TypeError, r"cost\[0, 1\]` is None"),
        (A, {"max_cost": np.nan}, ValueError, "max_cost"),
        (A, {"max_cost": "3"}, TypeError, "one number"),
        (A, {"names": (["a"], None)}, ValueError, "1 names for 3 rows"),
    ],
)
def test_bad_input(cost, options, error, words):
    with pytest.raises(error, match=words):
        monge.assign(cost, **options)


def test_verify_refuses_what_is_not_proved():
    result = monge.assign(A)
    with pytest.raises(ValueError, match="row 0 and column 0 is better than its prices"):
        result.verify(A - 9 * np.eye(3, dtype=int))
    with pytest.raises(ValueError, match="does not cost its prices"):
        result.verify(A + 1)
    result.cost += 1
    with pytest.raises(ValueError, match="not 10"):
        result.verify(A)


@pytest.mark.parametrize("shape", [(1000, 1000), (1400, 700)])
@pytest.mark.parametrize("options", [{}, {"maximize": True}, {"max_cost": 0.01}])
def test_input_is_untouched_and_copied_at_most_once(shape, options):
    cost = R(0).random(shape)
    monge.assign(cost, **options)
    tracemalloc.start()
    monge.assign(cost, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < cost.nbytes * (0.3 if shape[0] == shape[1] else 1.3)
    assert (cost == R(0).random(shape)).all()
