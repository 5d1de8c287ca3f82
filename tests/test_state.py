"""Training is a function of a state, and the model takes whole states."""

import concurrent.futures
import gc
import threading
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

import tfsom
from tests.cases import CASES, LABELS, MODELS, ROWS, fitted, flat_weights
from tests.scale.test_faults import Killed, failing_in
from tfsom.som.training import batch

DIGITS, NUMBERS = load_digits(return_X_y=True)
IDLE = keras.callbacks.LambdaCallback()


def reloaded(model, folder):
    model.save(folder / "model.keras")
    return tfsom.load(folder / "model.keras")


@pytest.mark.parametrize("name", CASES)
def test_an_idle_callback_changes_nothing(name):
    alone, watched = fitted(name), fitted(name, callbacks=[IDLE])
    assert_array_equal(flat_weights(watched), flat_weights(alone))
    assert watched.history.history["loss"] == alone.history.history["loss"]


@pytest.mark.parametrize("copies", [1, 12], ids=["narrow", "wide"])
def test_a_sampled_map_is_the_same_in_one_call_singly_and_resumed(copies, tmp_path, monkeypatch):
    def fit(**keywords):
        som = tfsom.SelfOrganizingMap(9, 9, seed=0)
        som.fit(np.tile(DIGITS, copies), verbose=0, **keywords)
        return np.r_[flat_weights(som), som.history.history["loss"]]

    calls, epochs = [], batch._epochs
    monkeypatch.setattr(batch, "_epochs", lambda *own: calls.append(1) or epochs(*own))
    alone = fit()
    assert len(calls) == 1
    with pytest.raises(Killed):
        fit(backup_dir=tmp_path, callbacks=[failing_in(11)])
    assert_array_equal(fit(callbacks=[IDLE]), alone)
    assert_array_equal(fit(backup_dir=tmp_path), alone)


@pytest.mark.parametrize("name", ["som", "glvq", "minibatch glvq", "network"])
def test_training_goes_on_from_weights_that_a_callback_sets(name):
    make, data, _ = CASES[name]
    trained, model = make(0), make(0)
    trained.fit(*data, epochs=20, verbose=0)
    plain = make(0).fit(*data, epochs=1, verbose=0).history["loss"]
    jump = keras.callbacks.LambdaCallback(
        on_train_begin=lambda _: model.set_weights(trained.get_weights())
    )
    assert model.fit(*data, epochs=1, verbose=0, callbacks=[jump]).history["loss"] < plain


@pytest.mark.parametrize("options", [{}, {"optimizer": "rmsprop"}], ids=["default", "rmsprop"])
@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_partial_fit_is_the_same_after_saving(first, options, tmp_path):
    model = tfsom.GLVQ(solver="minibatch", seed=0, **options)
    getattr(model, first)(ROWS, LABELS, epochs=5, verbose=0)
    loaded, before = reloaded(model, tmp_path), model.prototypes
    for own in (model, loaded):
        own.partial_fit(ROWS + 1, LABELS, epochs=3)
    assert_array_equal(loaded.prototypes, model.prototypes)
    assert np.abs(model.prototypes - before).max() > 0.01


def test_callbacks_do_not_move_the_calibration_of_a_loaded_model(tmp_path):
    alone, watched = (reloaded(fitted("glvq"), tmp_path) for _ in range(2))
    alone.partial_fit(ROWS[::5], LABELS[::-5], epochs=9)
    watched.partial_fit(ROWS[::5], LABELS[::-5], epochs=9, callbacks=[IDLE])
    assert_array_equal(watched.predict_proba(ROWS), alone.predict_proba(ROWS))


def test_partial_fits_from_threads_keep_all_rows_and_leave_blas_alone():
    def threads():
        return [own["num_threads"] for own in threadpoolctl.threadpool_info()]

    shared, alone = (tfsom.ELMClassifier(30, C=1, standardize=False, seed=0) for _ in range(2))
    alone.fit(DIGITS / 16, NUMBERS, verbose=0)
    before, parts = threads(), np.array_split(np.arange(len(DIGITS)), 12)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda own: shared.partial_fit(DIGITS[own] / 16, NUMBERS[own]), parts))
    assert_allclose(shared.beta, alone.beta, atol=1e-8)
    assert threads() == before


@pytest.mark.parametrize("name", MODELS[:-1])
def test_another_thread_sees_the_old_model_or_the_new_one(name):
    (_, *y), epochs, model = *CASES[name][1:], fitted(name)
    tables, done = [ROWS, 50 - 9 * ROWS], threading.Event()
    answers = [fitted(name, data=[x, *y]).predict(ROWS) for x in tables]

    def predict_all_along():
        seen = []
        while not done.is_set():
            seen.append(model.predict(ROWS))
        return seen

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        seen = pool.submit(predict_all_along)
        for number in range(1, 7):
            model.fit(tables[number % 2], *y, epochs=epochs, verbose=0)
        done.set()
    which = [[np.array_equal(own, answer) for answer in answers] for own in seen.result()]
    assert np.any(which, axis=1).all()


@pytest.mark.parametrize("name", MODELS)
def test_a_first_fit_that_fails_leaves_the_model_as_new(name, tmp_path):
    make, (x, *y), epochs = CASES[name]
    model, half = make(0), len(x) // 2
    other = [x[:half] if name == "langid" else x[:half, :2], *(own[:half] for own in y)]
    with pytest.raises(Killed):
        model.fit(*other, epochs=epochs, verbose=0, callbacks=[failing_in(0)])
    assert (model.built, model.weights, model.history) == (False, [], None)
    model.fit(x, *y, epochs=epochs, verbose=0)
    for own in (model, reloaded(model, tmp_path)):
        assert_array_equal(flat_weights(own), flat_weights(fitted(name)))


def test_ctrl_c_between_graph_calls_leaves_whole_epochs(monkeypatch):
    monkeypatch.setattr(batch, "CALL_WORK", 3e7)
    calls, epochs, som = [], batch._epochs, tfsom.SelfOrganizingMap(9, 9, seed=0)

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return epochs(*arguments)

    monkeypatch.setattr(batch, "_epochs", interrupted)
    with pytest.raises(KeyboardInterrupt):
        som.fit(DIGITS, verbose=0)
    done, stopped = len(som.history.epoch), tfsom.SelfOrganizingMap(9, 9, seed=0)
    assert 2 < done < 30
    with pytest.raises(Killed):
        stopped.fit(DIGITS, verbose=0, callbacks=[failing_in(done)])
    assert_array_equal(flat_weights(som), flat_weights(stopped))


def test_an_interrupted_wide_map_leaves_its_subspace():
    x, (killed, stopped) = (
        np.tile(DIGITS, 12),
        (tfsom.SelfOrganizingMap(9, 9, seed=0) for _ in "ab"),
    )
    with pytest.raises(Killed):
        killed.fit(x, verbose=0, callbacks=[failing_in(10)])
    stop = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, _: setattr(stopped, "stop_training", epoch == 9)
    )
    stopped.fit(x, verbose=0, callbacks=[stop])
    assert_array_equal(killed.output_weights, stopped.output_weights)


def test_small_partial_fits_keep_a_useful_activity():
    som = tfsom.SelfOrganizingMap(10, 10, seed=0)
    for start in range(0, len(DIGITS), 32):
        som.partial_fit(DIGITS[start : start + 32], verbose=0)
    assert som.activity(DIGITS).max(axis=1).mean() == pytest.approx(0.37, abs=0.08)


def test_a_traced_graph_follows_a_later_fit():
    som = fitted("som")
    graph = tf.function(lambda x: som(x)["distance"])
    graph(ROWS)
    som.fit(ROWS + 3, epochs=2, verbose=0)
    assert_allclose(graph(ROWS), som.anomaly_score(ROWS))


@pytest.mark.parametrize("name", ["som", "glvq", "elm"])
def test_a_model_does_not_keep_its_rows_alive(name):
    x, y = np.tile(DIGITS, 12), NUMBERS
    rows = weakref.ref(x)
    gc.disable()
    try:
        model = fitted(name, data=[x, y], callbacks=[IDLE])
        del x
        assert rows() is None
    finally:
        gc.enable()
    assert model.built
