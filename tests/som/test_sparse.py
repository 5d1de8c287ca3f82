"""Sparse rows give what their dense form gives."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tfsom
from tests.helpers import fitted

_rng = np.random.default_rng(0)
TOPIC = _rng.integers(6, size=400)
DENSE = _rng.random((400, 300)) * (
    _rng.random((400, 300)) < 0.02 + 0.3 * (np.arange(300) // 50 == TOPIC[:, None])
)
DENSE[7] = 0
SPARSE = scipy.sparse.csr_array(DENSE)
OPTIONS = [
    {},
    {"metric": "cosine"},
    {"feature_weights": np.arange(300) % 3, "topology": "hexagonal"},
    {"metric": "cosine", "feature_weights": np.arange(300) % 3},
]


@pytest.mark.parametrize("options", OPTIONS)
def test_exact_fits_are_those_of_dense_rows(options):
    options = options | {"exact": True, "init": DENSE[10:30] + 0.01 * _rng.random((20, 300))}
    fit = {"sample_weight": np.arange(400) % 4}
    sparse, dense = (fitted(x, fit=fit, **options) for x in (SPARSE, DENSE))
    assert_allclose(sparse.output_weights, dense.output_weights, atol=1e-9)
    sparse.partial_fit(SPARSE[:50])
    dense.partial_fit(DENSE[:50])
    assert_allclose(sparse.output_weights, dense.output_weights, atol=1e-9)


@pytest.mark.parametrize("options", OPTIONS)
def test_a_default_fit_is_as_good_and_answers_the_same(options):
    som, dense = (fitted(x, epochs=None, **options) for x in (SPARSE, DENSE))
    assert som.quantization_error(SPARSE) < 1.01 * dense.quantization_error(DENSE)
    assert som.history.history["loss"][-1] == pytest.approx(som.quantization_error(DENSE), 1e-3)
    assert som.history.history["loss"][20] == pytest.approx(som.quantization_error(DENSE), 0.1)
    for method in (
        "predict",
        "evaluate",
        "distances",
        "activity",
        "anomaly_score",
        "hits",
        "means",
    ):
        assert_allclose(getattr(som, method)(SPARSE), getattr(som, method)(DENSE), atol=1e-6)


def test_every_format_and_batches_of_tensors():
    expected = fitted(SPARSE, epochs=None)
    rows = tf.data.Dataset.from_tensor_slices((tf.sparse.from_dense(DENSE), TOPIC))
    doubled = scipy.sparse.coo_matrix(SPARSE / 2)
    doubled = scipy.sparse.coo_matrix(
        (np.tile(doubled.data, 2), np.tile(doubled.coords, 2)), DENSE.shape
    )
    for x in (SPARSE.tocsc(), doubled, tf.sparse.from_dense(DENSE), rows, rows.batch(64)):
        assert_allclose(fitted(x, epochs=None).output_weights, expected.output_weights)
        assert_array_equal(expected.predict(x), expected.predict(DENSE))
    assert_array_equal(expected.label_units(rows), expected.label_units(DENSE, TOPIC))


def test_callbacks_a_backup_and_a_size_of_its_own(tmp_path):
    class Stop(tf.keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs=None):
            if epoch == 9:
                raise KeyboardInterrupt

    expected, keywords = fitted(SPARSE, None, None, epochs=10), {"backup_dir": tmp_path}
    assert (expected.m, expected.n) == tfsom.suggest_size(SPARSE)
    with pytest.raises(KeyboardInterrupt):
        fitted(SPARSE, None, None, epochs=10, fit=keywords | {"callbacks": [Stop()]})
    keywords["callbacks"] = [tfsom.TensorBoard(tmp_path / "logs")]
    resumed = fitted(SPARSE, None, None, epochs=10, fit=keywords)
    assert_allclose(resumed.output_weights, expected.output_weights, atol=1e-6)
    tfsom.plots.overview(resumed, SPARSE)


def test_rows_are_never_dense():
    x = scipy.sparse.random_array((20_000, 20_000), density=5e-4, format="csr", random_state=0)
    tracemalloc.start()
    fitted(x, 3, 3, epochs=8).evaluate(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.1 * 8 * 20_000**2


def test_what_needs_dense_rows_says_so():
    for options in ({"metric": "manhattan"}, {"standardize": True}, {"algorithm": "online"}):
        with pytest.raises(tfsom.DataError, match=r"[sS]parse rows"):
            fitted(SPARSE, **options)
    with pytest.raises(tfsom.DataError, match="nan in row 0, column"):
        fitted(SPARSE * np.nan)
    with pytest.raises(tfsom.DataError, match="toarray"):
        tfsom.GLVQ().fit(SPARSE, TOPIC)
