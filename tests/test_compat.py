"""The drop-ins against their owners."""

import inspect
import sys

import lap
import numpy as np
import ot
import pytest
import scipy.optimize
import torch
from scipy import sparse

from monge import compat

R, inf = np.random.default_rng, np.inf
SHAPES = [(1, 1), (6, 6), (4, 9), (9, 4), (400, 420)]


def assert_same(ours, theirs):
    for mine, other in zip(ours, theirs, strict=True):
        assert type(mine) is type(other)
        np.testing.assert_allclose(mine, other, rtol=1e-12, atol=1e-14, strict=True)


@pytest.mark.parametrize("shape", [*SHAPES, (0, 3)])
@pytest.mark.parametrize("maximize", [False, True])
def test_linear_sum_assignment(shape, maximize):
    for cost in R(0).random(shape), np.ones(shape), np.zeros(shape, int), np.full(shape, 10**18):
        assert_same(compat.linear_sum_assignment(cost, maximize), scipy.optimize.linear_sum_assignment(cost, maximize))


@pytest.mark.parametrize(
    "arguments",
    [
        ([1, 2],),
        ([],),
        ([["a"]],),
        ([[1j]],),
        ([[np.nan]],),
        ([[-inf]],),
        ([[inf]],),
        ([[inf, 1]], True),
        ([[1], [1, 2]],),
    ],
)
def test_linear_sum_assignment_raises_what_scipy_raises(arguments):
    with pytest.raises((ValueError, TypeError)) as theirs:
        scipy.optimize.linear_sum_assignment(*arguments)
    with pytest.raises(theirs.type):
        compat.linear_sum_assignment(*arguments)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("options", [{}, {"cost_limit": 0.2}, {"return_cost": False}])
def test_lapjv(shape, options):
    cost = R(1).random(shape)
    assert_same(compat.lapjv(cost, extend_cost=True, **options), lap.lapjv(cost, extend_cost=True, **options))


def test_lapjv_wants_a_square():
    with pytest.raises(ValueError, match="extend_cost=True"):
        compat.lapjv(np.ones((2, 3)))


def test_pot_signatures():
    for name in "emd", "emd2":
        ours, theirs = (inspect.signature(getattr(owner, name)).parameters.values() for owner in (compat, ot))
        assert [(p.name, p.default) for p in ours] == [(p.name, p.default) for p in theirs]


@pytest.mark.parametrize("shape", SHAPES)
def test_emd(shape):
    cost, a, b = R(2).random(shape), R(3).dirichlet(np.ones(shape[0])), R(4).dirichlet(np.ones(shape[1]))
    (plan, log), (their_plan, their_log) = compat.emd(a, b, cost, log=True), ot.emd(a, b, cost, log=True)
    assert_same([plan], [their_plan])
    assert log.keys() == their_log.keys()
    for key in "u", "v", "cost":
        np.testing.assert_allclose(log[key], their_log[key], atol=1e-9)
    assert compat.emd2([], [], cost) == pytest.approx(ot.emd2([], [], cost))
    assert compat.emd2(a, np.c_[b, b[::-1]], cost) == pytest.approx(ot.emd2(a, np.c_[b, b[::-1]], cost))
    assert_same([compat.emd2(a, b, cost, return_matrix=True)[1]["G"]], [their_plan])


def test_emd_keeps_float32_and_sparsity_but_never_truncates():
    cost, half = np.array([[0, 1], [1, 0]]), np.float32([0.5, 0.5])
    assert compat.emd(half, half, cost).dtype == np.float32
    assert compat.emd(half, half, sparse.coo_array(cost)).toarray().tolist() == [[0, 0.5], [0.5, 0]]
    assert compat.emd2([1, 1], [1, 1], cost + 0.25) == 0.5


@pytest.mark.parametrize("b", [[0.5, 0.6], [0.5, 0.25, 0.25]])
def test_emd_asserts_as_pot_does(b):
    with pytest.raises(AssertionError):
        compat.emd([0.5, 0.5], b, np.eye(2))


M, A, B = R(5).random((4, 5)), R(6).dirichlet(np.ones(4)), R(7).dirichlet(np.ones(5))
REPEATED = sparse.coo_array((R(8).random(40), np.tile(np.indices((4, 5)).reshape(2, -1), 2)))


@pytest.mark.parametrize(
    "arguments",
    [(A, B, REPEATED), (A, B, np.ma.masked_less(M, 0.5)), (np.float32(A), B, M), ([], np.float32(B), M)],
)
def test_emd_reads_its_input_as_pot_does(arguments):
    assert type(compat.emd2(*arguments)) is type(ot.emd2(*arguments))
    assert compat.emd2(*arguments) == pytest.approx(ot.emd2(*arguments), rel=1e-12 if len(arguments[0]) else 1e-6)
    assert compat.emd(*arguments).dtype == ot.emd(*arguments).dtype


@pytest.mark.filterwarnings("ignore:Sparse invariant")
@pytest.mark.parametrize("form", [torch.clone, torch.Tensor.to_sparse])
def test_emd_on_tensors_has_the_plan_and_gradients_of_pot(form):
    found = []
    for owner in compat, ot:
        leaves = [each.requires_grad_() for each in (torch.tensor(A), torch.tensor(3 * B), form(torch.tensor(M)))]
        cost, log = owner.emd2(*leaves, check_marginals=False, return_matrix=True)
        cost.backward()
        assert log["G"].layout == leaves[2].layout
        found.append([each.to_dense() for each in (cost, log["G"], *(leaf.grad for leaf in leaves))])
    torch.testing.assert_close(*found)


def test_masks_and_huge_limits_mean_what_they_do_to_the_originals():
    masked, limit = np.ma.masked_less(M[:, :4], 0.5), sys.float_info.max
    assert_same(compat.linear_sum_assignment(masked), scipy.optimize.linear_sum_assignment(masked))
    assert_same(compat.lapjv(masked, cost_limit=limit), lap.lapjv(masked, cost_limit=limit))
