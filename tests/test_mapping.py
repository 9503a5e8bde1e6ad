"""Using a plan: `map` and `interpolate`."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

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


FARES = pd.DataFrame([[0, 0, 9], [9, 9, 0]], ["mill", "mine"], ["port", "town", "farm"])
STOCK = [4, 1], [1, 3, 1]


@pytest.mark.parametrize("reg", [0, 0.05])
def test_values_go_by_their_labels(reg):
    result, heights = monge.transport(FARES, *STOCK, reg=reg), pd.Series({"farm": 7, "port": 0, "town": 4})
    np.testing.assert_allclose(result.map(heights), [3, 7], rtol=1e-5)
    np.testing.assert_allclose(result.map(heights.to_frame()), [[3], [7]], rtol=1e-5)
    with pytest.raises(ValueError, match="labels are not the cost's"):
        result.map(heights.rename({"farm": "fort"}))


@pytest.mark.parametrize("reg", [0, 0.05])
def test_text_maps_to_shares_and_sparse_values_to_means(reg):
    result, shares = monge.transport(FARES, *STOCK, reg=reg), [[0.75, 0.25], [1, 0]]
    for labels in ["sea", "land", "land"], np.array(["sea", "land", "land"]):
        np.testing.assert_allclose(result.map(labels), shares, atol=1e-5)
    named = result.map(pd.Series({"farm": "land", "port": "sea", "town": "land"}, dtype="category"))
    assert named.loc["mill", "sea"] == pytest.approx(0.25, abs=1e-5)
    np.testing.assert_allclose(result.map(sparse.csr_array([[0, 1], [1, 0], [1, 0]])), shares, atol=1e-5)
    with pytest.raises(ValueError, match="every column a label"):
        result.map(["sea", None, "land"])


def test_pair_goes_by_the_names_of_columns_and_rows():
    source = pd.DataFrame({"x": [0, 9, 5], "y": [9, 0, 5]}, ["a", "b", "c"])
    assert monge.pair(source, source[["y", "x"]]).tolist() == [0, 1, 2]
    assert monge.pair(source, source[::-1], groups=pd.Series({"b": 1, "a": 0, "c": 0})).tolist() == [2, 1, 0]
