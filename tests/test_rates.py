import numpy as np
import pytest
import torch

import monge

R = np.random.default_rng


def by_definition(z, eps, centre=True):
    z = z - z.mean(0) * centre
    n, d = z.shape
    return np.log2(np.linalg.det(np.eye(d) + d / (n * eps**2) * z.T @ z)) / 2


@pytest.mark.parametrize("centre", [True, False])
@pytest.mark.parametrize("shape", [(40, 3), (6, 9)])
def test_rates_follow_their_definitions(shape, centre):
    z, z_hat, labels = R(0).normal(2, 1, shape), R(1).normal(size=shape), np.arange(shape[0]) % 3 == 0

    def rate(codes):
        return by_definition(codes, 0.5, centre)

    options = {"eps": 0.5, "centre": centre}
    assert monge.coding_rate(z, **options) == pytest.approx(rate(z))
    within = labels.mean() * rate(z[labels]) + (~labels).mean() * rate(z[~labels])
    assert monge.rate_reduction(z, labels, **options) == pytest.approx(rate(z) - within)
    apart = [rate(np.vstack([z[k], z_hat[k]])) - (rate(z[k]) + rate(z_hat[k])) / 2 for k in (labels, ~labels)]
    assert monge.rate_distance(z, z_hat, labels, **options) == pytest.approx(sum(apart))


def test_sets_weigh_the_same_in_their_union():
    z, z_hat = R(0).normal(size=(5, 2)), R(1).normal(0, 3, (50, 2))
    expected = monge.rate_distance(np.tile(z, (10, 1)), z_hat, eps=0.3)
    assert monge.rate_distance(z, z_hat, eps=0.3) == pytest.approx(expected)
    assert monge.rate_distance(z, z_hat, (["a"] * 5, ["a"] * 50), eps=0.3) == pytest.approx(expected)
    assert expected > 0


def test_a_linear_codec_is_self_consistent_exactly_when_its_product_is_one():
    x = R(0).normal(size=(200, 2)) @ [[2, 1], [0, 0.5]]
    u, cov = np.array([0.6, 0.8]), np.cov(x.T)
    z, best = x @ u, cov @ u / (u @ cov @ u)
    for v in best, u, best + 3 * np.array([0.8, -0.6]):
        assert monge.rate_distance(z, np.outer(z, v) @ u, eps=0.1) == pytest.approx(0, abs=1e-12)
    assert monge.rate_distance(z, np.outer(z, 0.8 * best) @ u, eps=0.1) > 0.01


def test_a_decoder_of_cluster_means_loses_the_rate_within_clusters():
    labels = np.arange(300) % 3
    z = 10.0 * labels + R(0).normal(size=300)
    means = np.array([z[labels == k].mean() for k in range(3)])[labels]
    assert monge.coding_rate(means[labels == 1], eps=0.1) == 0
    assert monge.rate_distance(z, means, labels, eps=0.1) > 1
    assert monge.rate_distance(z, z, labels, eps=0.1) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("centre", [True, False])
def test_gradients_agree_with_finite_differences(centre):
    z, z_hat = (torch.tensor(R(k).normal(size=(n, 4)), requires_grad=True) for k, n in enumerate((6, 9)))
    labels, options = (torch.arange(6) % 2, torch.arange(9) % 2), {"eps": 0.7, "centre": centre}
    assert torch.autograd.gradcheck(lambda z: monge.coding_rate(z, **options), z)
    assert torch.autograd.gradcheck(lambda z: monge.rate_reduction(z, labels[0], **options), z)
    assert torch.autograd.gradcheck(lambda a, b: monge.rate_distance(a, b, labels, **options), (z, z_hat))
    assert monge.coding_rate(z.float(), eps=1).dtype == torch.float32


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: monge.coding_rate([1, 2], eps=0), "`eps` is 0"),
        (lambda: monge.coding_rate([1, np.nan], eps=1), "Row 1"),
        (lambda: monge.coding_rate(np.zeros((0, 2)), eps=1), "at least one code"),
        (lambda: monge.rate_reduction([1, 2], [0], eps=1), "one label a row"),
        (lambda: monge.rate_distance([[1, 2]], [[1]], eps=1), "need the same"),
        (lambda: monge.rate_distance([1], [2], (["a"], ["b"]), eps=1), "Only one set has the label 'a'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
