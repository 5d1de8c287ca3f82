import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from tests import reference
from tfsom.core import graphs
from tfsom.core.search import few_features, nearest, pruning, shortlist

in_a_graph = graphs.traced(nearest.nearest)
in_a_users_graph = tf.function(nearest.nearest, autograph=False, reduce_retracing=True)


@pytest.fixture(params=["small job", "large job"])
def any_job(request, monkeypatch):
    monkeypatch.setattr(nearest, "LARGE_JOB", 0 if request.param == "large job" else 2**60)


def brute_force(x, prototypes):
    return np.argsort(cdist(x, prototypes, "sqeuclidean"), axis=1, kind="stable")[:, :2]


@given(
    rows=st.integers(0, 60),
    units=st.integers(2, 40),
    features=st.integers(1, 20),
    offset=st.sampled_from([0, 1e4, 1.7e9]),
    scale=st.sampled_from([1e-100, 1e-25, 1e-3, 1, 1e20, 1e100]),
    seed=st.integers(0, 99),
)
def test_equals_brute_force_at_any_offset_and_scale(rows, units, features, offset, scale, seed):
    rng = np.random.default_rng(seed)
    x, prototypes = ((rng.normal(size=(n, features)) + offset) * scale for n in (rows, units))
    expected = reference.ranked(x, prototypes).reshape(rows, units)
    for find in (nearest.nearest, nearest.in_graph, shortlist.in_float64):
        assert_array_equal(find(x, prototypes, 1), expected[:, :1])
        assert_array_equal(find(x, prototypes, 2), expected[:, :2])


HARD = {
    "clusters": lambda z, k: z + 8 * k,
    "offset": lambda z, k: z + 1e4,
    "far clusters": lambda z, k: z + 1e5 * k,
    "very far clusters": lambda z, k: z + 1e10 * (k > 0),
    "uneven features": lambda z, k: z * [1e6, 1, 1e-6],
    "heavy tails": lambda z, k: np.exp(3 * z),
    "ties": lambda z, k: np.round(2 * z),
    "tiny": lambda z, k: z * 1e-24,
    "huge": lambda z, k: z * 1e24,
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", HARD)
def test_every_search_equals_brute_force(rng, kind, dtype, any_job):
    x, prototypes = (
        HARD[kind](rng.normal(size=(n, 3)), rng.integers(-1, 2, (n, 3))) for n in (20_000, 150)
    )
    x = x.astype(dtype)
    assert len(pruning.group_rows(tf.constant(x), tf.constant(prototypes)).anchors) > 1
    expected = brute_force(x, prototypes)
    assert few_features.suits(*prototypes.shape)
    assert_array_equal(nearest.nearest(x, prototypes), expected[:, :1])
    assert_array_equal(in_a_graph(x, prototypes), expected[:, :1])
    assert_array_equal(in_a_users_graph(x, prototypes), expected[:, :1])
    assert_array_equal(nearest.nearest(x, prototypes, 2), expected)


@pytest.mark.parametrize("features", [1, few_features.MOST_FEATURES])
@pytest.mark.parametrize("units", [1, 17, few_features.MOST_UNITS])
def test_the_search_of_few_features_at_its_limits(rng, units, features, any_job):
    x = rng.normal(size=(2 * few_features.BLOCK_ROWS + 1, features))
    prototypes = rng.normal(size=(units, features))
    expected = cdist(x, prototypes).argmin(axis=1)
    assert_array_equal(nearest.nearest(x, prototypes)[:, 0], expected)


@pytest.mark.parametrize("units", [20, 150])
@pytest.mark.parametrize("kind", HARD)
def test_wide_float32_rows_are_searched_in_place(rng, kind, units):
    x, prototypes = (
        np.tile(HARD[kind](rng.normal(size=(n, 3)), rng.integers(-1, 2, (n, 3))), 30)
        for n in (2000, units)
    )
    x = x.astype(np.float32)
    squared = np.square(x[:, None] - prototypes).sum(axis=2)
    found = nearest.nearest(x, prototypes)[:, 0]
    assert_array_equal(squared[np.arange(2000), found], squared.min(axis=1))


def test_near_ties_are_settled_exactly(rng):
    prototypes = rng.normal(size=(2, 100))
    gap = prototypes[1] - prototypes[0]
    side = rng.choice([-1, 1], 500)
    x = prototypes.mean(axis=0) + 1e-12 * side[:, None] * gap
    assert_array_equal(nearest.nearest(x, prototypes)[:, 0], side > 0)


def test_rows_that_are_not_finite_have_no_unit(rng, any_job):
    x, prototypes = rng.normal(size=(20_000, 3)), rng.normal(size=(150, 3))
    expected = brute_force(x, prototypes)[:, :1]
    x[[3, 9000, 19_999], 1], expected[[3, 9000, 19_999]] = [np.nan, np.inf, -np.inf], -1
    assert_array_equal(nearest.nearest(x, prototypes), expected)
    assert_array_equal(in_a_graph(x, prototypes), expected)
    assert_array_equal(in_a_users_graph(x, prototypes), expected)


@pytest.mark.parametrize("kind", HARD)
def test_the_compiled_search_is_exact_under_tf32(rng, kind, tf32_products, monkeypatch):
    monkeypatch.setattr(nearest, "LARGE_JOB", 0)
    x, prototypes = (
        HARD[kind](rng.normal(size=(n, 3)), rng.integers(-1, 2, (n, 3))) for n in (20_000, 150)
    )
    x = x.astype(np.float32)
    assert_array_equal(nearest.nearest(x, prototypes, 2), brute_force(x, prototypes))


def test_a_gpu_leaves_next_to_no_rows_to_the_host(rng, tf32_products):
    x, prototypes = rng.normal(size=(8000, 34)).astype(np.float32), rng.normal(size=(300, 34))
    found = shortlist.in_float32(x, prototypes, 1).numpy()[:, 0]
    assert np.mean(found == brute_force(x, prototypes)[:, 0]) > 0.999
    assert tf32_products
