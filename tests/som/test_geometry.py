import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tfsom
from tests import reference
from tests.helpers import fitted, with_weights
from tfsom.core import graphs
from tfsom.som.grid import Grid
from tfsom.som.neighborhoods import KINDS, Neighborhood, Smoothing

smooth = graphs.traced(Smoothing.apply)

GRIDS = st.builds(Grid, st.integers(1, 9), st.integers(1, 9), st.booleans(), st.booleans()).filter(
    lambda grid: not (grid.hexagonal and grid.toroid and grid.m % 2)
)


def all_distances(grid):
    return np.sqrt(grid.squared_distance(*np.indices((grid.units, grid.units))))


@given(GRIDS)
def test_distances_equal_the_reference_and_are_a_metric(grid):
    d = all_distances(grid)
    assert_allclose(d, reference.grid_distances(*vars(grid).values()), atol=1e-12)
    assert (d[:, :, None] + d[None] >= d[:, None] - 1e-9).all()


@given(GRIDS, st.booleans())
def test_every_adjacent_pair_is_listed_once(grid, corners):
    expected = np.nonzero(np.triu(all_distances(grid) < (1.5 if corners else 1.01), 1))
    assert_array_equal(grid.neighbor_pairs(corners=corners), expected)


@pytest.mark.parametrize(("hexagonal", "count"), [(False, 8), (True, 6)])
def test_all_units_of_a_toroid_are_alike(hexagonal, count):
    assert set(np.bincount(np.ravel(Grid(4, 5, hexagonal, True).neighbor_pairs()))) == {count}


@given(GRIDS, st.sampled_from(KINDS), st.sampled_from([0, 1, 1.8, 3, 20]))
def test_the_factors_multiply_to_the_neighborhood(grid, kind, radius):
    smoothing = Smoothing.of(Neighborhood(kind, 0.7), grid, np.dtype(float))
    found = smooth(smoothing, np.eye(grid.units), np.float64(radius))
    expected = np.vectorize(reference.strength, otypes=[float])(
        all_distances(grid), kind, radius, 0.7
    )
    assert_allclose(found, expected, atol=1e-12)


def test_a_hexagonal_bubble_of_radius_one_moves_seven_units():
    start = 10.0 + np.arange(16)[:, None]
    options = {"topology": "hexagonal", "neighborhood": "bubble", "init": start}
    moved = fitted([[15.1]], 4, 4, epochs=1, **options).output_weights != start
    assert list(np.flatnonzero(moved)) == [1, 2, 4, 5, 6, 9, 10]


def test_a_hexagonal_toroid_needs_even_rows():
    with pytest.raises(ValueError, match="even number of rows: every other row is shifted"):
        tfsom.SelfOrganizingMap(3, 4, topology="hexagonal", boundary="toroid")


def test_an_odd_corner_of_a_toroid_shows_on_the_opposite_edges():
    raised = with_weights(np.eye(16, 1), 4, 4, boundary="toroid").u_matrix() > 0
    assert_array_equal(raised, np.outer([1, 1, 0, 1], [1, 1, 0, 1]))


def test_a_ring_closes_around_a_circle(rng):
    angle = rng.uniform(0, 2 * np.pi, 3000)
    x = np.c_[np.cos(angle), np.sin(angle)]
    ring = fitted(x, 1, 30, epochs=30, boundary="toroid")
    assert ring.topographic_error(x) == 0
    assert ring.u_matrix().max() < 0.35


def test_a_suggested_size(rng):
    x = rng.normal(size=(10_000, 3)) * [2, 1, 0.1]
    m, n = tfsom.suggest_size(x, standardize=False)
    assert m % 2 == 0
    assert (m * n, n / m) == pytest.approx((500, 2), rel=0.1)
    x[::7, 0] = np.nan
    assert np.divide(*tfsom.suggest_size(x, standardize=True)) == pytest.approx(1, abs=0.15)
    assert min(tfsom.suggest_size([[1.0]])) >= 1
