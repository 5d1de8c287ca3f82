"""The default must give as good a map as `exact=True`."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_blobs, make_swiss_roll

from tests.helpers import fitted
from tfsom.core.data import sampling
from tfsom.som.training import subspace


def clusters(rng, rows, features=8):
    labels = np.sort(rng.integers(0, 6, rows))
    x = 50 + rng.normal(size=(6, features))[labels] * 4 + rng.normal(size=(rows, features))
    return x.astype(np.float32)


def assert_as_good(data, x, m, n, weight=None):
    fit = {} if weight is None else {"sample_weight": weight}
    _, quantization, topographic = fitted(data, m, n, epochs=30, fit=fit).evaluate(x, **fit)
    exact = fitted(x, m, n, epochs=30, exact=True, fit=fit).evaluate(x, **fit)
    assert quantization <= 1.02 * exact[1]
    assert topographic <= exact[2] + 0.04


def test_sorted_rows(rng):
    x = clusters(rng, 40_000)
    assert_as_good(x, x, 12, 12)


def test_a_sorted_stream_larger_than_the_sample_is_read_twice(rng, monkeypatch):
    monkeypatch.setattr(sampling, "HELD_ROWS", 10_000)
    x, passes = clusters(rng, 40_000), []

    def batches():
        passes.append(1)
        yield from np.split(x, 40)

    dataset = tf.data.Dataset.from_generator(batches, output_signature=tf.TensorSpec((None, 8)))
    assert_as_good(dataset, x, 12, 12)
    assert len(passes) == 2
    mean = fitted(dataset, 1, 1).output_weights[0]
    np.testing.assert_allclose(mean, x.mean(axis=0, dtype=float))


def test_a_long_thin_map():
    x = make_swiss_roll(30_000, noise=0.1, random_state=0)[0]
    assert_as_good(x, x, 5, 60)


@pytest.mark.parametrize("rest", [0, 1e-6])
def test_weights_that_are_nearly_all_nothing(rng, rest):
    x = clusters(rng, 40_000)
    assert_as_good(x, x, 6, 6, weight=np.where(np.arange(len(x)) % 100, rest, 1))


def test_clusters_too_far_apart_for_float32(rng):
    x = rng.normal(size=(20_000, 2)) + 1e5 * (np.arange(20_000) % 2)[:, None]
    assert_as_good(x, x, 8, 16)


def test_wide_data_trains_in_a_subspace(rng, monkeypatch):
    ranks, rank_for = [], subspace.rank_for
    monkeypatch.setattr(subspace, "rank_for", lambda *a: ranks.append(rank_for(*a)) or ranks[-1])
    x = clusters(rng, 4000) @ rng.normal(size=(8, 400)) + rng.normal(size=(4000, 400))
    assert_as_good(x, x, 12, 12)
    assert 0 < ranks[0] < 100


def test_the_pruned_search_serves_large_maps(rng):
    # An epoch prunes from 16,000 rows and 4,000 units on, and if the rows are not narrow.
    x = clusters(rng, 20_000, features=12).astype(float)
    start = x[rng.choice(len(x), 64 * 64, replace=False)] + rng.normal(size=(64 * 64, 12)) / 10
    winners = np.concatenate([cdist(part, start).argmin(axis=1) for part in np.split(x, 20)])
    # At radius 0, one epoch moves each unit to the mean of the rows that it wins.
    som = fitted(x, 64, 64, epochs=1, init=start, initial_radius=0, final_radius=0)
    sums, counts = np.zeros_like(start), np.bincount(winners, minlength=len(start))[:, None]
    np.add.at(sums, winners, x)
    expected = np.where(counts, sums / np.maximum(counts, 1), start)
    np.testing.assert_allclose(som.output_weights, expected, atol=1e-4)


def test_a_rare_cluster_outside_the_subspace_keeps_its_units(rng):
    scales = 10 / np.arange(1, 301) ** 0.5
    x = np.float32(rng.normal(size=(12_000, 300)) * scales)
    x[:24] = x[:24] / 10 + np.r_[np.zeros(150), np.full(150, 4)]
    exact = fitted(x, 15, 15, epochs=30, exact=True).quantization_error(x[:24])
    for seed in range(3):
        assert fitted(x, 15, 15, epochs=30, seed=seed).quantization_error(x[:24]) < 1.25 * exact


def test_a_rare_cluster_keeps_its_units(rng):
    x = clusters(rng, 200_000)
    x[:200] = 62 + rng.normal(size=(200, 8))
    exact = fitted(x, 20, 20, epochs=30, exact=True).quantization_error(x[:200])
    for seed in range(3):
        assert fitted(x, 20, 20, epochs=30, seed=seed).quantization_error(x[:200]) < 1.25 * exact


def test_noisy_wide_clusters_stay_apart():
    x, y = make_blobs(2000, 600, centers=30, cluster_std=20, random_state=0)
    som = fitted(x, 10, 10, epochs=30)
    som.label_units(x, y)
    assert np.mean(som.predict_labels(x) == y) > 0.95


def test_a_wide_map_that_stops_early_has_all_its_features():
    x, stop = make_blobs(2000, 600, centers=60, random_state=0)[0], keras.callbacks.Callback()
    stop.on_epoch_end = lambda epoch, _: setattr(stop.model, "stop_training", epoch == 26)
    stopped, whole = (fitted(x, 10, 10, epochs=30, fit={"callbacks": own}) for own in ([stop], []))
    assert len(stopped.history.epoch) == 27
    assert stopped.quantization_error(x) < 1.02 * whole.quantization_error(x)


def test_one_heavy_row_does_not_hide_the_others():
    x, fit = load_digits().data, {"sample_weight": np.r_[1e6, np.ones(1796)]}
    found, exact = (fitted(x, 10, 10, epochs=30, fit=fit, exact=own) for own in (False, True))
    assert found.quantization_error(x) < 1.03 * exact.quantization_error(x)


def test_a_low_learning_rate_is_not_lowered_again():
    x, options = load_digits().data, {"epochs": 30, "initial_learning_rate": 0.1}
    found, exact = (fitted(x, 10, 10, exact=own, **options) for own in (False, True))
    assert found.quantization_error(x) < 1.02 * exact.quantization_error(x)


def test_the_logged_rows_are_not_those_of_one_epoch():
    losses = np.array(fitted(load_digits().data, 10, 10, epochs=30).history.history["loss"])
    assert (losses[1:] < 1.01 * losses[:-1]).all()
