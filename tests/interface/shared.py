"""Checks of what all models have, and of what all classifiers have."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import confusion_matrix

import tfsom
from tests.interface.trial import ROWS, TABLE


def assert_same(found, expected):
    if np.asarray(expected).dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
    else:
        assert_array_equal(found, expected)


def check_fit(trial):
    model, logs = trial.model, trial.history.history
    assert all(np.isfinite(values).all() for values in logs.values())
    measures = model.evaluate(*trial.data, sample_weight=trial.weight, return_dict=True)
    assert model.evaluate(*trial.data, sample_weight=trial.weight) == list(measures.values())
    # Some models end on their best epoch, and others on their last.
    assert np.isclose(logs["val_loss"], measures["loss"], rtol=1e-4).any()
    if trial.x is ROWS:
        assert (model.features.width, model.features.names) == (4, tuple(TABLE))
        assert_same(model.predict(TABLE.iloc[:, ::-1], batch_size=50), model.predict(ROWS))
    else:
        assert model.features.width == 1
    solid, dashed = trial.plot("learning_curves", of=trial.history).lines
    assert_array_equal(solid.get_ydata(), logs["loss"])
    assert_array_equal(dashed.get_ydata(), logs["val_loss"])


def check_summary(trial):
    model, lines = trial.model, []
    model.summary(print_fn=lines.append)
    assert f"{model.count_params():,}" in next(line for line in lines if line.startswith("Total"))
    if trial.x is ROWS:
        assert_array_equal(model.encode(TABLE.iloc[:, ::-1]), ROWS)
        assert model.left_out == {}
        if isinstance(trial.plain_model, tfsom.SelfOrganizingMap):
            assert model.m * model.n == model.grid.units == len(model.output_weights)
        own = model.standardization
        if trial.options["standardize"] is True:
            assert_allclose([own.center, own.scale], [ROWS.mean(axis=0), ROWS.std(axis=0)])


def check_keras_training_is_refused(trial):
    model = trial.model
    model.compile()
    model.compile_from_config({})
    for keywords in ({"optimizer": "adam"}, {"loss": "mse"}, {"metrics": ["accuracy"]}):
        with pytest.raises(ValueError, match=r"compile|optimizer"):
            model.compile(**keywords)
    for method in (model.train_on_batch, model.test_on_batch):
        with pytest.raises(NotImplementedError):
            method(*trial.data)


def check_copies(trial):
    model, expected = trial.model, trial.model.predict(trial.x)
    config, layout = json.loads(json.dumps([model.get_config(), model.get_build_config()]))

    def empty_copy():
        copy = trial.watch(model.from_config(config))
        copy.build_from_config(layout)
        return copy

    copy = empty_copy()
    copy.set_weights(model.get_weights())
    assert_same(copy.predict(trial.x), expected)

    copy = empty_copy()
    model.save_weights(trial.folder / "model.weights.h5")
    copy.load_weights(trial.folder / "model.weights.h5")
    assert_same(copy.predict(trial.x), expected)

    model.save(trial.folder / "model.keras")
    copy = tfsom.load(trial.folder / "model.keras")
    assert json.loads(json.dumps(copy.get_config())) == config
    assert_same(copy.predict(trial.x), expected)


def check_build(trial):
    unfitted = trial.watch(trial.model.from_config(trial.options))
    if trial.y is None:
        unfitted.build((None, 4))
        unfitted.set_weights(trial.model.get_weights())
        assert_array_equal(unfitted.output_weights, trial.model.output_weights)
    else:
        with pytest.raises(ValueError, match="from `fit` or from"):
            unfitted.build((None, 4))


def check_snapshot(trial):
    arrays = [leaf for leaf in tf.nest.flatten(trial.model.snapshot()) if tf.is_tensor(leaf)]
    assert sorted(map(np.size, arrays)) == sorted(map(np.size, trial.model.get_weights()))


def as_tensor(trial):
    return tf.constant(trial.x, tf.float64 if trial.x is ROWS else tf.string)


def check_graph(trial):
    x = as_tensor(trial)
    outputs = trial.model.call(x)
    answer = next(outputs[name] for name in ("unit", "label", "value") if name in outputs).numpy()
    assert_same(answer.astype(str) if "label" in outputs else answer, trial.model.predict(trial.x))
    specs = trial.model.compute_output_spec(keras.KerasTensor(x.shape, x.dtype.name))
    assert specs.keys() == outputs.keys()
    for name, output in outputs.items():
        assert output.shape.is_compatible_with(specs[name].shape)
        assert output.dtype.name == specs[name].dtype


def check_export(trial):
    x = as_tensor(trial)
    signature = [tf.TensorSpec([None, *x.shape[1:]], x.dtype)]
    trial.model.export(trial.folder / "served", input_signature=signature, verbose=False)
    served = tf.saved_model.load(trial.folder / "served")
    tf.nest.map_structure(assert_same, served.serve(x), trial.plain_model(x))


def check_accuracy(trial, answers):
    """`answers` are the labels in the order of the confusion matrix."""
    model, x, y, weight = trial.model, trial.x, trial.y, trial.weight
    # With wrong labels among them, weights matter and the matrix is not symmetric.
    y = np.where(np.arange(len(y)) % 4, y, answers[0])
    predicted, known = model.predict(x), np.where(np.isin(y, answers), y, answers[-1])
    assert_allclose(
        model.confusion_matrix(x, y, sample_weight=weight),
        confusion_matrix(known, predicted, labels=answers, sample_weight=weight),
    )
    accuracy = np.average(predicted == known, weights=weight)
    assert model.score(x, y, sample_weight=weight) == pytest.approx(accuracy)
    ax = trial.plot("confusion_matrix", x, y)
    assert_array_equal(ax.images[0].get_array(), confusion_matrix(known, predicted, labels=answers))
    assert [label.get_text() for label in ax.get_xticklabels()] == list(answers)


def check_classifier(trial):
    model = trial.model
    model.classes[0] = "z"  # A caller's edit must not reach the model.
    assert list(model.classes) == ["a", "b", "c"]
    probabilities = model.predict_proba(ROWS)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.classes[probabilities.argmax(axis=1)], model.predict(ROWS))
    barely_trained = trial.options.get("initialize_by") == "random" and trial.options["optimizer"]
    assert barely_trained or model.score(*trial.data) > (0.85 if trial.is_default else 0.4)
    check_accuracy(trial, model.classes)


EVERY_MODEL = [
    check_fit,
    check_keras_training_is_refused,
    check_summary,
    check_copies,
    check_build,
    check_snapshot,
    check_graph,
]
