import csv

import keras
import numpy as np
import pytest

import tfsom
from tests.helpers import fitted


def test_history_and_validation(som, x):
    history = som.fit(x[::2], epochs=4, validation_data=x[1::2], verbose=0).history
    assert all(len(values) == 4 for values in history.values())
    assert history["loss"] == history["quantization_error"]
    assert history["loss"][-1] == pytest.approx(som.quantization_error(x[::2]))
    assert history["topographic_error"][-1] == pytest.approx(som.topographic_error(x[::2]))
    assert history["val_loss"][-1] == pytest.approx(som.evaluate(x[1::2])[0])


def test_early_stopping_restores_the_best_weights(som, x):
    stopper = keras.callbacks.EarlyStopping(patience=2, min_delta=100, restore_best_weights=True)
    history = som.fit(x, validation_data=(x,), callbacks=[stopper], verbose=0).history
    assert len(history["loss"]) == 3
    assert som.quantization_error(x) == pytest.approx(history["val_loss"][0])


def test_checkpoints_and_csv_log(x, tmp_path):
    callbacks = [
        keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras"),
        keras.callbacks.ModelCheckpoint(tmp_path / "last.weights.h5", save_weights_only=True),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
    ]
    som = fitted(x, epochs=3, fit={"callbacks": callbacks})
    with open(tmp_path / "log.csv") as file:
        losses = [float(row["loss"]) for row in csv.DictReader(file)]
    checkpoints = [tfsom.load(tmp_path / f"{epoch}.keras") for epoch in (1, 2, 3)]
    assert [saved.quantization_error(x) for saved in checkpoints] == pytest.approx(losses)

    empty = tfsom.SelfOrganizingMap(4, 5)
    empty.build((None, 3))
    empty.load_weights(tmp_path / "last.weights.h5")
    np.testing.assert_array_equal(empty.activity(x), som.activity(x))


@pytest.mark.parametrize(("verbose", "lines"), [(0, 0), (1, 1), (2, 3)])
def test_progress(som, x, capsys, verbose, lines):
    som.fit(x, epochs=3, verbose=verbose)
    printed = capsys.readouterr().out
    assert printed.count("\n") == lines
    assert ("3/3" in printed) == bool(verbose)


def test_a_second_fit_starts_afresh(som, x):
    first = som.output_weights
    som.fit(x + 5, epochs=2, verbose=0)
    som.fit(x, epochs=5, verbose=0)
    np.testing.assert_array_equal(som.output_weights, first)


def test_a_callback_that_cannot_start_changes_nothing(som, x, tmp_path):
    before, fresh = som.output_weights, tfsom.SelfOrganizingMap(2, 2)
    for model in (som, fresh):
        with pytest.raises(Exception, match="No such file"):
            model.fit(x + 1, callbacks=[keras.callbacks.CSVLogger(tmp_path / "none" / "log.csv")])
    np.testing.assert_array_equal(som.output_weights, before)
    with pytest.raises(tfsom.NotFittedError):
        fresh.predict(x)
