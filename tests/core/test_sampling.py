import numpy as np
import pytest
import tensorflow as tf

from tfsom.core.data import sampling
from tfsom.core.data.read import read


@pytest.fixture
def numbered():
    return np.arange(100_000.0)[:, None]


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(sampling, "HELD_ROWS", 5000)
    monkeypatch.setattr("tfsom.core.data.datasets.PIECE_VALUES", 1000)


def test_a_long_stream_gives_a_bounded_uniform_sample(numbered, rng, small_limit):
    dataset = tf.data.Dataset.from_tensor_slices(numbered).batch(1000)
    held, complete = sampling.hold(read(dataset), 1, rng)
    assert not complete
    assert 4000 <= len(np.unique(held.data.x)) == len(held) <= 5000
    tenths = np.bincount(held.data.x[:, 0].astype(int) // 10_000)
    np.testing.assert_allclose(tenths, len(held) / 10, rtol=0.15)


def test_a_weighted_sample_keeps_heavy_rows_and_the_total(numbered, rng, small_limit):
    weight = np.where(numbered[:, 0] % 1000, 1.0, 1000.0)
    dataset = tf.data.Dataset.from_tensor_slices((numbered, weight, weight)).batch(1000)
    held, _ = sampling.hold(read(dataset), 1, rng)
    assert np.sum(held.data.weight == 1000) == 100
    assert held.data.weight.sum() == pytest.approx(weight.sum(), rel=0.03)


def test_only_rows_on_disk_are_sampled(numbered, rng, small_limit, tmp_path):
    np.save(tmp_path / "x.npy", numbered)
    on_disk = read(np.load(tmp_path / "x.npy", mmap_mode="r"))
    assert len(sampling.hold(on_disk, 1, rng)[0]) <= 5000
    assert len(sampling.hold(read(numbered), 1, rng)[0]) == len(numbered)


def test_a_random_order_has_every_row_once(numbered, rng):
    order = sampling.shuffled(read(numbered), 10**6, rng)
    np.testing.assert_array_equal(np.sort(order), numbered[:, 0])
    assert len(set(sampling.shuffled(read(numbered), 5000, rng))) == 5000


def test_a_sample_follows_the_weights(numbered, rng):
    weight = np.tile([0, 1, 3, 0], 25_000)
    drawn = sampling.fixed_sample(read(numbered, sample_weight=weight), 20_000).data
    shares = np.bincount(drawn.x[:, 0].astype(int) % 4, minlength=4) / 20_000
    np.testing.assert_allclose(shares, [0, 0.25, 0.75, 0], rtol=0.04)
    assert drawn.weight is None
