"""Every grid, metric and neighborhood, with gaps and weights, against the loops."""

import itertools

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tfsom
from tests import reference
from tests.helpers import fitted, with_weights
from tfsom.core.data import sampling
from tfsom.som import metrics
from tfsom.som.training import online

METRICS = ["euclidean", "cosine", "manhattan"]
SHAPES = [
    {"topology": topology, "boundary": boundary, "neighborhood": neighborhood}
    for topology, boundary, neighborhood in itertools.product(
        ["rectangular", "hexagonal"], ["planar", "toroid"], ["gaussian", "cut_gaussian", "bubble"]
    )
]


@pytest.fixture
def rows(rng):
    return rng.normal(size=(40, 4)) * [1, 2, 3, 1] + 1


def with_gaps(x):
    x = np.where(np.random.default_rng(1).random(x.shape) < 0.2, np.nan, x)
    # With fewer than two values, the cosine could not tell units apart.
    x[np.isfinite(x[:, :3]).sum(axis=1) < 2] = np.nan
    x[3] = np.nan
    return x


def check_fit(x, rng, exact=True, **options):
    start, weight = rng.normal(size=(12, 4)) + 1, rng.random(len(x))
    fit = {"sample_weight": weight}
    # At a rate of 1, units with the same neighbors would tie, and rounding would choose.
    schedule = {"epochs": 3, "initial_radius": 2.2, "initial_learning_rate": 0.7}
    som = fitted(x, 4, 3, init=start, exact=exact, fit=fit, **schedule, **options)
    loops = reference.Map(4, 3, x, weight, **options)
    logs = som.history.history
    weights = loops.batch(start, logs["radius"], logs["learning_rate"])
    assert_allclose(som.output_weights, weights, atol=1e-9)
    return som, loops


def check_measures(som, loops, x):
    weights = som.output_weights
    table = loops.table(x, weights)
    usable = ~np.isnan(table[:, 0])
    assert_array_equal(som.predict(x), np.where(usable, table.argmin(axis=1), -1))
    assert_array_equal(som(tf.constant(x))["unit"], som.predict(x))
    assert_allclose(som.anomaly_score(x), table.min(axis=1), atol=1e-12)
    assert som.evaluate(x)[1:] == pytest.approx(loops.errors(x, weights))
    assert_allclose(som.u_matrix(), loops.u_matrix(weights), atol=1e-12)
    activity = np.nan_to_num(np.exp(som.output_sensitivity * table**2))
    assert_allclose(som.activity(x), activity, atol=1e-6)
    assert_allclose(som.activity_layer()(x), activity, atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: "-".join(shape.values()))
def test_every_grid_and_neighborhood(rows, rng, shape):
    check_fit(rows, rng, **shape)


@pytest.mark.parametrize("boundary", ["planar", "toroid"])
@pytest.mark.parametrize(("m", "n"), [(3, 2), (2, 3), (3, 3), (4, 4)])
def test_errors_on_hexagons(rows, m, n, boundary):
    options = {"topology": "hexagonal", "boundary": "planar" if m % 2 else boundary}
    som = with_weights(rows[: m * n] + 0.1, m, n, **options)
    check_measures(som, reference.Map(m, n, rows, **options), rows)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("metric", METRICS)
def test_every_metric(rows, rng, metric, gaps, scaled):
    x = with_gaps(rows) if gaps else rows
    scaling = {"standardize": True, "feature_weights": [1, 0.5, 3, 0]} if scaled else {}
    check_fit(x, rng, exact=False, metric=metric, **scaling)
    check_measures(*check_fit(x, rng, metric=metric, **scaling), x)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("metric", "shape"), [*zip(METRICS, SHAPES[9:], strict=True), ("euclidean", SHAPES[0])]
)
def test_the_online_rule(rows, rng, metric, shape, gaps, monkeypatch):
    monkeypatch.setattr(sampling, "shuffled", lambda rows, *_: np.arange(len(rows)))
    monkeypatch.setattr(online, "CHUNK_ROWS", 16)
    x, start = np.delete(with_gaps(rows), 3, 0) if gaps else rows, rng.normal(size=(12, 4)) + 1
    x = x[np.isfinite(x).any(axis=1)]
    options = {"metric": metric, "feature_weights": [1, 0.5, 3, 1], **shape}
    som = fitted(x, 4, 3, epochs=2, algorithm="online", exact=True, init=start, **options)
    t = np.arange(2 * len(x))
    radii, rates = 2 * np.exp(-t / (t[-1] / np.log(2))), 0.5 * np.exp(-t / (t[-1] / np.log(50)))
    assert_allclose(
        som.output_weights, reference.Map(4, 3, x, **options).online(start, radii, rates), atol=1e-8
    )


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_an_online_map_is_about_as_good(x, offset):
    online_map, batch_map = (
        fitted(x + offset, epochs=None, algorithm=a) for a in ("online", "batch")
    )
    assert online_map.quantization_error(x + offset) < 1.1 * batch_map.quantization_error(
        x + offset
    )


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_partial_fit_learns_new_rows_and_keeps_the_old(x, algorithm, tmp_path):
    som = tfsom.SelfOrganizingMap(6, 6, algorithm=algorithm, standardize=True, seed=0)
    som.fit(x, verbose=0)
    som.save(tmp_path / "som.keras")
    som, new = tfsom.load(tmp_path / "som.keras"), x[:40] - [3, 0, 0]
    old_error, new_error = som.quantization_error(x[67:]), som.quantization_error(new)
    for _ in range(8):
        som.partial_fit(new)
    assert som.quantization_error(new) < 0.8 * new_error
    assert som.quantization_error(x[67:]) < 1.03 * old_error


def test_partial_fit_keeps_a_running_mean(x):
    som = fitted(x[:50], 1, 1)
    for part in np.array_split(x[50:], 4):
        som.partial_fit(part)
    assert_allclose(som.output_weights[0], x.mean(axis=0))


@pytest.mark.parametrize("init", ["pca", "sample", "random"])
def test_a_gap_is_left_out_and_imputed(init):
    som = fitted([[1, np.nan], [1, 5]], 1, 1, init=init)
    assert_allclose(som.output_weights, [[1, 5]])
    assert_allclose(som.impute([[1, np.nan], [np.nan, np.nan]]), [[1, 5], [np.nan, np.nan]])


def test_impute_gives_tables_back(x):
    table = pd.DataFrame(x, columns=list("abc"), index=np.arange(201) + 7).astype("Float64")
    som, gappy = fitted(table, epochs=30), table.assign(note="text")[["c", "note", "b", "a"]]
    gappy.loc[::5, "b"] = pd.NA
    filled = som.impute(gappy)
    pd.testing.assert_frame_equal(filled.drop(columns="b"), gappy.drop(columns="b"))
    assert gappy["b"].isna().any()
    assert np.abs(filled["b"] - table["b"]).mean() < 0.3
    assert_array_equal(som.impute(dict(gappy))["b"], filled["b"])


def test_the_cosine_imputes_at_the_rows_length():
    som = fitted([[1, 2], [3, 6], [0, 0]], 1, 1, metric="cosine")
    assert_allclose(som.impute([[10, np.nan]]), [[10, 20]])
    assert list(som.predict([[0, 0], [5, 1]])) == [-1, 0]


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_standardizing_makes_the_scale_irrelevant(x, algorithm):
    moved = x * [1000, 1, 1e-3] + 1e4
    a, b = (fitted(rows, standardize=True, algorithm=algorithm, exact=True) for rows in (x, moved))
    assert_array_equal(b.predict(moved), a.predict(x))
    assert b.topographic_error(moved) == a.topographic_error(x)
    assert_allclose(b.u_matrix(), a.u_matrix(), rtol=1e-6)
    assert_array_equal(b.cluster_units(3), a.cluster_units(3))


def test_feature_weights_by_name(x):
    table = pd.DataFrame(x, columns=list("abc"))
    named, listed = (fitted(table, feature_weights=w) for w in ({"b": 4}, [1, 4, 1]))
    assert_array_equal(named.output_weights, listed.output_weights)
    for weights, message in [({"z": 1}, "lacks"), ([1, 2], "3 features"), ([0, 0, 0], "zero")]:
        with pytest.raises(tfsom.DataError, match=message):
            fitted(table, feature_weights=weights)


def test_empty_data_is_named(som, x):
    with pytest.raises(tfsom.DataError, match="anything to measure"):
        fitted(x * np.nan)
    with pytest.raises(tfsom.DataError, match="anything to measure"):
        som.quantization_error(x * np.nan)
    with pytest.raises(tfsom.DataError, match="infinity in row 1"):
        som.predict([[np.nan, 0, 0], [np.inf, 0, 0]])


def test_gaps_at_a_large_offset_and_in_far_clusters(rng):
    x = rng.normal(size=(600, 3)) + 1.7e9 + np.repeat([0, 1e6], 300)[:, None]
    x[::2, 0] = np.nan
    som = fitted(x, 2, 10, epochs=30, final_radius=0)
    assert_array_equal(
        som.predict(x), np.nanmean((x[:, None] - som.output_weights) ** 2, 2).argmin(1)
    )
    assert som.quantization_error(x) < 1.3


def test_large_manhattan_searches_and_medians(rng, monkeypatch):
    monkeypatch.setattr(metrics, "COMPILED_TERMS", 0)
    x = rng.standard_cauchy((9000, 2))
    som = fitted(x, metric="manhattan")
    assert_array_equal(som.predict(x), np.abs(x[:, None] - som.output_weights).sum(2).argmin(1))
    assert_allclose(
        fitted(x, 1, 1, metric="manhattan").output_weights[0], np.median(x, 0), atol=0.01
    )


@pytest.mark.parametrize("metric", METRICS)
def test_towers_and_streams_with_gaps(towers, rows, metric):
    x, options = with_gaps(rows), {"metric": metric, "standardize": True, "topology": "hexagonal"}
    with towers[3].scope():
        shared = fitted(tf.data.Dataset.from_tensor_slices(x), **options)
    assert_allclose(shared.output_weights, fitted(x, **options).output_weights, atol=1e-9)
