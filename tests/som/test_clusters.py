import numpy as np
import pandas as pd
import pytest
import scipy.cluster.hierarchy
import scipy.ndimage
import scipy.sparse
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import tfsom
from tests.helpers import fitted, with_weights
from tfsom.som import occupancy
from tfsom.som.analysis import merging


def default_map(x, m=None, n=None, **options):
    return fitted(x, m, n, epochs=None, **options)


def agreement(som, x, y):
    return adjusted_rand_score(y, som.predict_clusters(x))


def far_blobs(seed=0):
    return datasets.make_blobs(300, centers=[[0, 0], [50, 0], [50, 10]], random_state=seed)


SHAPES = {
    "moons": datasets.make_moons(800, noise=0.06, random_state=1),
    "rings": datasets.make_circles(800, noise=0.05, factor=0.4, random_state=1),
    "uneven": datasets.make_blobs(
        [1500, 200, 40], centers=[[0, 0], [9, 0], [5, 9]], random_state=1
    ),
    "many": datasets.make_blobs(2000, 8, centers=14, random_state=1),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_density_finds_any_shape_and_the_number(shape):
    x, y = SHAPES[shape]
    som = default_map(x)
    for how in len(set(y)), None:
        som.cluster_units(how, x)
        assert agreement(som, x, y) > 0.97


@pytest.mark.parametrize(
    "options", [{"metric": "manhattan"}, {"metric": "cosine"}, {"algorithm": "online"}]
)
def test_every_kind_of_map_clusters_rows_with_gaps(options, rng):
    x, y = datasets.make_blobs(500, 8, centers=4, random_state=0)
    x[rng.random(x.shape) < 0.1] = np.nan
    som = default_map(x, **options)
    for rows in x, None:
        som.cluster_units(4, rows)
        assert agreement(som, x, y) > 0.97


def test_streams_sparse_rows_and_weights_give_the_clusters_of_an_array(rng, monkeypatch):
    x, _ = SHAPES["many"]
    som, repeats = default_map(x), rng.integers(1, 4, len(x))
    expected = som.cluster_units(20, x)
    assert_array_equal(som.cluster_units(20, scipy.sparse.csr_array(x)), expected)
    by_weight = som.cluster_scores(x, sample_weight=repeats)
    assert by_weight == pytest.approx(som.cluster_scores(x.repeat(repeats, axis=0)), abs=0.02)
    monkeypatch.setattr("tfsom.core.data.rows.MAX_BATCH_ROWS", 300)
    stream = tf.data.Dataset.from_tensor_slices(x).shuffle(2000, seed=0).batch(64)
    assert_array_equal(som.cluster_units(20, stream), expected)


@pytest.mark.parametrize("seed", range(4))
def test_no_cluster_is_spent_on_empty_units(seed):
    x, y = far_blobs(seed)
    som = default_map(x, 10, 10, seed=seed)
    for how, linkage in (3, "ward"), (3, "average"), (None, None), (KMeans(3, n_init=5), None):
        som.cluster_units(how, linkage=linkage)
        assert agreement(som, x, y) == 1


def test_the_mass_tells_which_units_had_rows():
    x, _ = far_blobs()
    som = default_map(x, 10, 10, exact=True)
    own = som.snapshot()
    assert_allclose(
        occupancy.hits_of_fit(own.options, own.mass.numpy()), som.hits(x).ravel(), atol=1.1
    )


@pytest.mark.parametrize("uses_rows", [True, False])
def test_a_few_far_rows_get_no_cluster_of_their_own(uses_rows, rng):
    x, y = datasets.make_blobs(3000, 3, centers=3, random_state=0)
    x[:4] = 60 + rng.normal(size=(4, 3))
    som = default_map(x, standardize=False)
    assert som.cluster_units(None, x if uses_rows else None).max() == 2
    assert agreement(som, x[4:], y[4:]) > 0.97


def test_wards_clusters_are_contiguous(rng):
    found = with_weights(rng.normal(size=(64, 2)), 8, 8).cluster_units(5)
    assert [scipy.ndimage.label(found == number)[1] for number in range(5)] == [1] * 5
    ring = with_weights([[0], [5], [5], [0]], 1, 4, boundary="toroid")
    assert ring.cluster_units(2).tolist() == [[0, 1, 1, 0]]


@settings(max_examples=15)
@given(st.integers(2, 25), st.integers(0, 99))
def test_ward_with_all_sides_and_whole_weights_is_scipys(count, seed):
    rng = np.random.default_rng(seed)
    points, weight = rng.normal(size=(count, 3)), rng.integers(1, 4, count)
    merges = merging.by_ward(scipy.sparse.csr_array(1 - np.eye(count)), points, weight)
    tree = scipy.cluster.hierarchy.linkage(points.repeat(weight, axis=0), "ward")
    for clusters in range(1, count + 1):
        expected = scipy.cluster.hierarchy.fcluster(tree, clusters, "maxclust")
        assert adjusted_rand_score(expected, merging.cut(merges, clusters).repeat(weight)) == 1


@settings(max_examples=15)
@given(st.integers(2, 15), st.integers(0, 99))
def test_each_merge_has_the_largest_normalized_cut(count, seed):
    rng = np.random.default_rng(seed)
    links = rng.random((count, count)) * (rng.random((count, count)) < 0.3)
    links += links.T + np.eye(count)
    merges = merging.by_links(scipy.sparse.csr_array(links), rng.normal(size=(count, 2)))
    for clusters in range(count, 1, -1):
        before, after = (
            np.eye(count)[merging.cut(merges, own)] for own in (clusters, clusters - 1)
        )
        between = (before.T @ links @ before)[:clusters, :clusters]
        cuts = np.triu(between * (1 / between.sum(axis=0) + 1 / between.sum(axis=0)[:, None]), 1)
        groups = (before.T @ after)[:clusters].argmax(axis=1)
        assert cuts[groups == groups[:, None]].max() == pytest.approx(cuts.max())


def test_clusters_can_be_named_merged_and_saved(tmp_path):
    x, y = far_blobs()
    som, table = default_map(x), pd.DataFrame(x)
    first, second, third = som.cluster_units(3).ravel()[som.predict([[0, 0], [50, 0], [50, 10]])]
    som.cluster_names = {first: "west", second: "east", third: "east"}
    som.save(tmp_path / "som.keras")
    som = tfsom.load(tmp_path / "som.keras")
    assert_array_equal(som.predict_clusters(x), np.where(y, "east", "west"))
    hits = dict(zip(som.cluster_names, som.hits(x, by="cluster"), strict=True))
    assert hits == som.describe(table)["rows"].to_dict() == {"east": 200, "west": 100}
    assert som.means(table, by="cluster").loc["east", 0] == pytest.approx(50, abs=0.3)

    som.unit_clusters = np.where(som.unit_clusters == "west", "home", None)
    assert som.predict_clusters(x).tolist() == [None if own else "home" for own in y]
    with pytest.raises(ValueError, match="no cluster 'east'"):
        som.cluster_names = {"east": "far"}


def test_stability_tells_real_clusters_from_arbitrary_ones(rng):
    angles = rng.uniform(0, 2 * np.pi, 1500)
    ring = np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.05, (1500, 2))
    x = np.r_[ring, rng.normal(4, 0.1, (300, 2))]
    som = default_map(x)
    som.cluster_units(5, x)
    found, blob = som.cluster_stability(pd.DataFrame(x), runs=4), som.predict_clusters(x[-1:])[0]
    assert found.loc[blob].tolist() == pytest.approx([1 / 6, 1, 1], abs=0.1)
    assert found["stability"].drop(blob).mean() < 0.85


@pytest.mark.parametrize("rows", [[[1.0, 2.0]] * 30, [[0.0, 0.0], [1.0, 1.0]] * 15])
@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (4, 4)])
def test_the_smallest_maps_and_repeated_rows(rows, shape):
    som = default_map(rows, *shape)
    for x, linkage in (rows, None), (rows, "average"), (rows, "ward"), (None, None):
        som.cluster_units(None, x, linkage=linkage)
        assert len(set(som.predict_clusters(rows))) == len(set(som.predict(rows)))


def test_bad_requests_name_their_cause(som, x):
    for arguments, keywords, message in [
        ([x], {}, "rows as `x`"),
        ([3], {"linkage": "density"}, "need the rows"),
        ([3], {"linkage": "single"}, "linkage"),
        ([21], {}, "20 units cannot"),
        ([3, x[:2]], {}, "units with rows cannot"),
    ]:
        with pytest.raises(ValueError, match=message):
            som.cluster_units(*arguments, **keywords)
