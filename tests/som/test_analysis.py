import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import tfsom
from tests.helpers import fitted, with_weights
from tfsom.som.analysis import statistics

NAMES = np.repeat(["a", "bb", "c"], 67)
EMPTY = [np.nan] * 3


@pytest.fixture
def som(x):
    return fitted(x, 6, 6, epochs=30)


@pytest.mark.parametrize("by", ["unit", "cluster"])
@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_statistics_equal_pandas(som, x, rng, statistic, by):
    x, repeats = np.r_[x, [EMPTY]], rng.integers(0, 4, 202)
    values = pd.DataFrame(
        np.where(rng.random((202, 2)) < 0.2, np.nan, x[:, :2]), columns=["p", "q"]
    )
    som.cluster_units(3)
    groups = som.predict(x) if by == "unit" else som.predict_clusters(x)
    expected = (
        values.loc[np.repeat(values.index, repeats)]
        .groupby(np.repeat(groups, repeats))
        .agg(statistic)
    )
    expected = expected.reindex(range(36 if by == "unit" else 3))
    method = getattr(som, f"{statistic}s")
    table = method(x, values, by=by, sample_weight=repeats)
    assert list(table.columns) == ["p", "q"]
    assert_allclose(table, expected)
    stream = tf.data.Dataset.from_tensor_slices((x, values["p"], repeats)).batch(7)
    assert_allclose(method(stream, by=by).ravel(), expected["p"])
    assert method(x).shape == (6, 6, 3)


def test_the_median_of_a_sorted_stream_is_approximate(monkeypatch):
    monkeypatch.setattr(statistics, "KEPT_VALUES", 20_000)
    monkeypatch.setattr("tfsom.core.data.rows.MAX_BATCH_ROWS", 10_000)
    x = np.linspace(0, 1, 100_000)[:, None]
    medians = with_weights([[0], [1]], 1, 2).medians(
        tf.data.Dataset.from_tensor_slices(x).batch(999)
    )
    assert 0 < np.abs(medians.ravel() - [0.25, 0.75]).max() < 0.02


def test_label_counts_of_a_sorted_stream(som, x, monkeypatch):
    monkeypatch.setattr("tfsom.core.data.rows.MAX_BATCH_ROWS", 50)
    labels, counts = som.label_counts(x, NAMES[::-1])
    expected = pd.crosstab(som.predict(x), NAMES[::-1]).reindex(range(36), fill_value=0)
    assert list(labels) == list(expected.columns)
    assert_array_equal(counts.reshape(36, 3), expected)
    assert_array_equal(counts.sum(axis=2), som.hits(x))
    with pytest.raises(tfsom.DataError, match="needs labels"):
        som.label_counts(x)


def test_no_lookup_gives_an_empty_row_the_last_unit(som, x):
    rows, (unit,) = [x[0], EMPTY], som.predict(x[:1])
    som.label_units(x, NAMES)
    som.cluster_units()
    som.set_anomaly_threshold(x)
    assert som.predict_labels(rows).tolist() == ["a", None]
    assert som.predict_clusters(rows)[1] == som.predict(rows)[1] == -1
    assert som.lookup(rows, np.arange(36)).tolist() == [unit, None]
    assert_array_equal(som.lookup(rows, som.output_weights), [som.output_weights[unit], EMPTY])
    assert_array_equal(som.lookup(rows, pd.DataFrame({"v": range(36)}))["v"], [unit, np.nan])
    assert np.isnan(som.anomaly_score(rows)[1])
    assert not som.predict_anomalies(rows)[1]
    assert som.hits(rows).sum() == 1


@pytest.mark.parametrize("how", [None, 3, KMeans(3, n_init=3, random_state=0)])
def test_clusters_are_found(som, x, how):
    som.cluster_units(how)
    assert adjusted_rand_score(NAMES, som.predict_clusters(x)) > 0.95


def test_the_false_alarm_rate_holds_on_new_rows(rng):
    training, held_out, new = rng.normal(size=(3, 10_000, 3))
    som = fitted(training)
    threshold = som.set_anomaly_threshold(held_out, 0.05)
    assert threshold == pytest.approx(np.quantile(som.anomaly_score(held_out), 0.95), rel=0.003)
    assert som.predict_anomalies(held_out).mean() <= 0.05
    assert som.predict_anomalies(new).mean() == pytest.approx(0.05, abs=0.01)
    assert som.predict_anomalies(new + 10).all()


@pytest.mark.parametrize("load", [tfsom.load, keras.models.load_model])
def test_notes_are_saved_and_training_clears_them(som, x, tmp_path, load):
    som.label_units(x, NAMES)
    som.unit_labels[som.unit_labels == "a"] = "a much longer name"
    som.unit_labels[som.unit_labels == "c"] = None
    som.cluster_units(3)
    som.set_anomaly_threshold(x)
    with pytest.raises(ZeroDivisionError):
        som.fit(x, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: 1 / 0)])
    som.save(tmp_path / "som.keras")
    loaded = load(tmp_path / "som.keras")
    assert loaded.predict_labels(x[[0, 100, 200]]).tolist() == ["a much longer name", "bb", None]
    assert_array_equal(loaded.unit_clusters, som.unit_clusters)
    assert loaded.anomaly_threshold == som.anomaly_threshold
    loaded.partial_fit(x)
    for method in (loaded.predict_labels, loaded.predict_clusters, loaded.predict_anomalies):
        with pytest.raises(tfsom.NotFittedError, match="training clears"):
            method(x)


def test_a_table_of_units_is_looked_up_by_its_index(som, x):
    means = som.means(x, pd.DataFrame(x))
    assert_array_equal(som.lookup(x, means.sort_values(0).dropna()), som.lookup(x, means))
