import collections

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfsom
from tests.helpers import fitted


def values_of(folder):
    for record in tf.data.TFRecordDataset([str(path) for path in folder.glob("events.*")]):
        event = tf.compat.v1.Event.FromString(record.numpy())
        yield from ((event.step, value) for value in event.summary.value)


def read_events(folder):
    """{(plugin, tag): {step: value}}"""
    found = collections.defaultdict(dict)
    for step, value in values_of(folder):
        key = value.metadata.plugin_data.plugin_name, value.tag
        found[key][step] = tf.make_ndarray(value.tensor)
    return dict(found)


def test_a_fit_is_read_back(x, tmp_path):
    som = fitted(x, fit={"callbacks": [tfsom.TensorBoard(tmp_path)], "validation_data": x})
    events, weights = read_events(tmp_path), som.output_weights
    assert {"radius", "learning_rate", "topographic_error", "val_loss"} < set(som.history.history)
    for name, values in som.history.history.items():
        assert list(events["scalars", name].values()) == pytest.approx(values)
    for name in ("mean", "std", "min", "max"):
        assert events["scalars", f"codebook/{name}"][4] == pytest.approx(getattr(weights, name)())
    counts, edges = np.histogram(weights, 30)
    expected = np.stack([edges[:-1], edges[1:], counts], axis=1)
    np.testing.assert_allclose(events["histograms", "codebook/histogram"][4], expected)
    for name in ("u_matrix", "hits"):
        assert tf.io.decode_png(events["images", name][4][2]).numpy().std() > 20


def test_pictures_during_the_fit_and_at_its_end(x, tmp_path):
    fitted(x, fit={"callbacks": [tfsom.TensorBoard(tmp_path, pictures_every=2)]})
    assert list(read_events(tmp_path)["images", "u_matrix"]) == [1, 3, 4]


def test_a_constant_map_at_a_large_offset(tmp_path):
    fitted(np.full((5, 2), 1e18), 1, 3, fit={"callbacks": [tfsom.TensorBoard(tmp_path)]})
    assert read_events(tmp_path)["histograms", "codebook/histogram"][4][:, 2].sum() == 6


def test_a_stock_keras_model(x, tmp_path):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, name="head")])
    model.compile("sgd", "mse")
    model.fit(x, x[:, 0], epochs=2, verbose=0, callbacks=[tfsom.TensorBoard(tmp_path)])
    assert {("scalars", "loss"), ("scalars", "head/kernel/std")} < set(read_events(tmp_path))


def test_the_projector_gets_the_scaled_codebook(x, tmp_path):
    som = fitted(x, standardize=True, fit={"callbacks": [tfsom.TensorBoard(tmp_path)]})
    scaled = som.output_weights / x.std(axis=0)
    assert np.loadtxt(tmp_path / "codebook.tsv") == pytest.approx(scaled - scaled.mean(0), abs=1e-4)
    assert (tmp_path / "units.tsv").read_text().splitlines()[8] == "7\t1\t2"
    assert "codebook.tsv" in (tmp_path / "projector_config.pbtxt").read_text()
    assert ("images", "component_planes") in read_events(tmp_path)
