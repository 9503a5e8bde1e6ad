"""Using a plan: `map` and `interpolate`."""

import numpy as np
import pytest

import monge

R = np.random.default_rng


@pytest.mark.parametrize("reg", [0, 0.05])
def test_a_row_maps_to_the_mean_of_where_it_goes(reg):
    x, y, a = R(0).random((6, 2)), R(1).random((9, 2)), np.array([0, 1, 2, 3, 2, 1]) / 9
    result = monge.transport(monge.Points(x, y), a, reg=reg)
    expected = result.plan.toarray()[1:] @ y / a[1:, None]
    np.testing.assert_allclose(result.map()[1:], expected)
    np.testing.assert_allclose(result.map(y[:, 0])[1:], expected[:, 0])
    assert np.isnan(result.map()[0]).all()
    points, masses = result.interpolate(0.25)
    np.testing.assert_allclose(masses @ points, 0.75 * a @ x + 0.25 * y.mean(0), atol=1e-6)


def test_interpolation_moves_at_constant_speed():
    x, y = R(0).random((20, 2)), R(1).normal(size=(30, 2))
    points, masses = monge.transport(monge.Points(x, y)).interpolate(0.3)
    assert monge.wasserstein(x, points, b=masses) == pytest.approx(0.3 * monge.wasserstein(x, y))
    assert monge.wasserstein(points, y, masses) == pytest.approx(0.7 * monge.wasserstein(x, y))


def test_routes_on_the_earth_follow_great_circles():
    result = monge.transport(monge.Points([[0, 170]], [[0, -150]], "haversine"))
    np.testing.assert_allclose(result.interpolate(0.5)[0], [[0, -170]], atol=1e-12)
    np.testing.assert_allclose(result.map(), [[0, -150]], atol=1e-12)


def test_a_matrix_has_no_points():
    result = monge.transport([[0, 1], [1, 0]])
    assert result.map([5, 7]).tolist() == [5, 7]
    with pytest.raises(ValueError, match=r"result\.map\(y\)"):
        result.map()
    with pytest.raises(ValueError, match="Points"):
        result.interpolate(0.5)
