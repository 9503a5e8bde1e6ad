import numpy as np
from scipy import sparse

from monge.costs import Points
from monge.matching.greedy import greedy

MINUTES = np.array([[2, 3, 9], [4, 10, 9], [9, 9, 4]])


def test_each_row_takes_its_cheapest_free_column():
    plan = greedy(MINUTES)
    assert (plan.cols.tolist(), plan.cost) == ([0, 2, 1], 20)


def test_maximize_takes_the_highest_and_the_limit_is_a_floor():
    assert greedy(MINUTES, maximize=True).cost == 28
    assert greedy(MINUTES, maximize=True, max_cost=9.5).cols.tolist() == [1]


def test_limit_leaves_rows_out():
    plan = greedy(MINUTES, max_cost=5)
    assert (plan.rows.tolist(), plan.cost) == ([0, 2], 6)


def test_gets_stuck_where_its_only_column_is_taken():
    stored_zero = sparse.csr_array(([0, 2, 3], ([0, 0, 1], [0, 1, 0])))
    for cost in stored_zero, np.array([[0, 2], [3, np.inf]]):
        plan = greedy(cost)
        assert (plan.rows.tolist(), plan.cols.tolist(), plan.cost) == ([0], [0], 0)


def test_masses_spill_into_the_next_cheapest_column():
    plan = greedy(MINUTES, [3, 2, 0], [1, 3, 4])
    assert list(zip(plan.rows, plan.cols, plan.amounts, strict=True)) == [(0, 0, 1), (0, 1, 2), (1, 2, 2)]
    assert plan.cost == 26


def test_rounding_of_masses_opens_no_route():
    assert greedy(np.array([[1, 2, 3]]), [0.1 + 0.2], [0.3, 1, 1]).cols.tolist() == [0]


def test_points_and_surplus_rows():
    plan = greedy(Points([[0.0], [5.0], [1.0]], [[4.0], [1.0]], "euclidean"))
    assert (plan.cols.tolist(), plan.cost) == ([1, 0], 2)
