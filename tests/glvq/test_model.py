import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, load_wine

import tfsom
from tfsom.core.data import sampling

RELEVANCES = [None, "diagonal", "matrix", "local"]
slices = tf.data.Dataset.from_tensor_slices


def trained(x, y=None, per_class=1, *, fit=None, **options):
    model = tfsom.GLVQ(per_class, **{"seed": 0} | options)
    model.fit(x, y, **{"verbose": 0} | (fit or {}))
    return model


@pytest.fixture(scope="module")
def iris():
    data = load_iris()
    return data.data, data.target_names[data.target]


def overlapping(rng, rows):
    y = rng.integers(0, 2, rows)
    return rng.normal(size=(rows, 3)) + [1.5, 0, 0] * y[:, None], y


@pytest.mark.parametrize("solver", ["lbfgs", "minibatch"])
@pytest.mark.parametrize("relevance", RELEVANCES)
def test_every_solver_with_every_relevance_on_unscaled_features(solver, relevance):
    x, y = load_wine(return_X_y=True)
    model = trained(x[::2], y[::2], 2, solver=solver, relevance=relevance)
    start = trained(x[::2], y[::2], 2, relevance=relevance, fit={"epochs": 0})
    assert model.evaluate(x[::2], y[::2])[0] < 0.8 * start.evaluate(x[::2], y[::2])[0]
    assert model.score(x[1::2], y[1::2]) > 0.9
    assert model.prototypes.mean(axis=0) == pytest.approx(x.mean(axis=0), rel=0.3)


@pytest.mark.parametrize(
    "names",
    [[1, 2], [-1, 1], ["a", "$b$"], [False, True], [0.5, 2.5], np.array(["2020", "2021"], "M8[D]")],
)
def test_labels_of_any_type(rng, names, tmp_path):
    x, y = overlapping(rng, 100)
    names = np.sort(names)
    trained(x, names[y]).save(tmp_path / "glvq.keras")
    model, expected = tfsom.load(tmp_path / "glvq.keras"), trained(x, y)
    assert_array_equal(model.prototypes, expected.prototypes)
    assert_array_equal(model.predict(x), names[expected.predict(x)], strict=True)
    assert_array_equal(model.predict_proba(x), expected.predict_proba(x))


def test_tables_and_datasets_give_the_same_model(iris):
    x, y = iris
    expected, table = trained(x, y, 2), pd.DataFrame(x, columns=list("abcd"))
    for data in [(table, pd.Series(y, dtype="category")), (slices((dict(table), y)).batch(16),)]:
        model = trained(*data, per_class=2)
        assert_allclose(model.prototypes, expected.prototypes)
        assert model.score(*data) == expected.score(x, y)
        assert_array_equal(model(x)["label"], np.char.encode(expected.predict(x)))


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(("scale", "offset"), [(1, 1.7e9), (1e-30, 0), (1e30, 0)])
def test_offset_and_scale_change_nothing(rng, scale, offset, standardize):
    x, y = overlapping(rng, 200)
    options = {"standardize": standardize, "fit": {"epochs": 1}}
    moved = trained(x * scale + offset, y, **options).prototypes
    assert_allclose((moved - offset) / scale, trained(x, y, **options).prototypes, atol=1e-3)


def test_uint8_does_not_wrap(rng):
    x, y = np.uint8([[0], [10], [250], [255]]), [0, 0, 1, 1]
    assert_array_equal(trained(x, y, standardize=False).predict(np.uint8([[5], [200]])), [0, 1])


@pytest.mark.parametrize("solver", ["lbfgs", "minibatch"])
def test_a_row_on_both_prototypes_gives_no_nan(solver):
    x = [[-1], [0], [1], [-2], [2]]
    model = trained(x, [0, 0, 0, 1, 1], solver=solver)
    for values in (model.prototypes, model.predict_proba(x), model.explain(x).margin):
        assert np.isfinite(values).all()


@pytest.mark.parametrize("start", ["class-mean", "random-input", "random"])
def test_the_prototypes_of_a_class_differ(iris, start):
    model = trained(*iris, [1, 3, 2], initialize_by=start)
    assert model.prototype_labels.tolist() == ["setosa"] + ["versicolor"] * 3 + ["virginica"] * 2
    assert cdist(model.prototypes, model.prototypes)[np.triu_indices(6, 1)].min() > 0.01
    assert model.score(*iris) > 0.9


def test_given_prototypes(iris):
    x, y = iris
    model = trained(x, y, initialize_by=(x[[120, 0, 60, 1]], y[[120, 0, 60, 1]]), fit={"epochs": 0})
    assert_allclose(model.prototypes, x[[0, 1, 60, 120]])


def test_weights_count_as_repeats(rng):
    x, y = overlapping(rng, 100)
    short = {"epochs": 1}
    expected = trained(np.repeat(x, 1 + 2 * y, 0), np.repeat(y, 1 + 2 * y), fit=short).prototypes
    assert_allclose(
        trained(x, y, fit=short | {"sample_weight": 1 + 2 * y}).prototypes, expected, atol=1e-3
    )
    unscaled = {"standardize": False, "optimizer": "sgd", "fit": short | {"batch_size": 100}}
    by_class = trained(x, y, class_weight={1: 3}, **unscaled)
    unscaled["fit"]["sample_weight"] = 1 + 2 * y
    assert_allclose(by_class.prototypes, trained(x, y, **unscaled).prototypes, atol=1e-6)


def test_balanced_class_weights_find_the_rare_class(rng):
    x, y = overlapping(rng, 3000)
    keep = (y == 0) | (rng.random(len(y)) < 0.05)
    assert trained(x[keep], y[keep], class_weight="balanced").score(x, y) > 0.73
    assert trained(x[keep], y[keep]).score(x, y) < 0.7


@pytest.mark.parametrize("share", [30, 0.3])
def test_early_stopping_ends_on_the_best_epoch(rng, share):
    x, y = overlapping(rng, 300)
    seen = []
    watch = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.append(model.prototypes))
    model = tfsom.GLVQ(10, validation_set_percentage=share, stop_by=3, seed=0)
    history = model.fit(x, y, epochs=50, callbacks=[watch], verbose=0).history
    best = np.argmin(history["val_loss"])
    assert best < len(seen) - 1 < 49
    assert_array_equal(model.prototypes, seen[best])
    assert np.array(history["val_accuracy"]) * 90 == pytest.approx(
        np.round(np.array(history["val_accuracy"]) * 90), abs=1e-3
    )


def test_validation_data(iris):
    x, y = iris
    model = trained(x[::2], y[::2], fit={"validation_data": (x[1::2], y[1::2])})
    best = min(model.history.history["val_loss"])
    assert model.evaluate(x[1::2], y[1::2]) == pytest.approx([best, model.score(x[1::2], y[1::2])])


def test_partial_fit_with_classes_that_arrive_late(iris, tmp_path):
    x, y = iris
    model = tfsom.GLVQ(2, seed=0)
    model.partial_fit(x[:50], y[:50], classes=np.unique(y))
    assert set(model.predict(x)) == {"setosa"}
    model.save(tmp_path / "glvq.keras")
    model = tfsom.load(tmp_path / "glvq.keras")
    model.partial_fit(x[50:100], y[50:100])
    assert_array_equal(model.predict_proba(x)[:, 2], 0)
    model.partial_fit(x[100:], y[100:])
    before = model.evaluate(x, y)[0]
    model.partial_fit(x, y, epochs=5)
    assert model.evaluate(x, y)[0] < before
    assert model.score(x, y) > 0.9


def test_a_sorted_stream_larger_than_the_sample(rng, monkeypatch):
    monkeypatch.setattr(sampling, "HELD_ROWS", 1000)
    x, y = overlapping(rng, 6000)
    order = np.argsort(y)
    model = trained(slices((x[order], y[order])).batch(100), fit={"epochs": 4})
    assert model.score(x, y) > 0.76


@pytest.mark.parametrize("relevance", RELEVANCES[1:])
def test_relevances_find_the_feature_that_matters(rng, relevance):
    model = trained(*overlapping(rng, 2000), relevance=relevance)
    values = model.relevances
    diagonal = values if values.ndim == 1 else values.diagonal(axis1=-2, axis2=-1)
    assert_allclose(diagonal.sum(axis=-1), 1)
    assert np.all(diagonal.argmax(axis=-1) == 0)


@pytest.mark.parametrize("rank", [None, 2])
@pytest.mark.parametrize("seed", range(3))
def test_the_projection_of_binary_data_is_real_and_holds_the_distances(seed, rank):
    x = np.random.default_rng(seed).integers(0, 2, (200, 6))
    model = trained(x, x[:, 0] ^ x[:, 1], 2, relevance="matrix", rank=rank, seed=seed)
    assert np.linalg.eigvalsh(model.relevances).min() > -1e-12
    distances = cdist(*(model.project(points, rank or 6) for points in (x, model.prototypes)))
    assert_array_equal(distances.argmin(axis=1), model.explain(x).winner)


def test_explain_and_reject(iris):
    x, y = iris
    model = trained(x, y, 3, standardize=False)
    squared, names = cdist(x, model.prototypes, "sqeuclidean"), model.prototype_labels
    winner, rival, margin = model.explain(x)
    assert_array_equal(winner, squared.argmin(axis=1))
    assert_array_equal(names[winner], model.predict(x))
    others = np.where(names == names[winner, None], np.inf, squared)
    assert_array_equal(rival, others.argmin(axis=1))
    near, far = squared.min(axis=1), others.min(axis=1)
    assert_allclose(margin, (far - near) / (far + near))
    assert_array_equal(model.predict(x, min_margin=0.3).mask, margin < 0.3)


def test_probabilities_are_calibrated(rng):
    model = trained(*overlapping(rng, 3000))
    x, y = overlapping(rng, 20_000)
    chance = model.predict_proba(x)[:, 1]
    assert_array_equal(chance > 0.5, model.predict(x))
    for part in np.array_split(np.argsort(chance), 5):
        assert chance[part].mean() == pytest.approx(y[part].mean(), abs=0.08)


@pytest.mark.parametrize("options", [{"solver": "lbfgs"}, {"optimizer": "sgd", "learning_rate": 1}])
def test_two_towers_equal_one(towers, rng, options):
    x, y = overlapping(rng, 101)
    with towers[2].scope():
        model = trained(x, y, 2, relevance="matrix", fit={"epochs": 1}, **options)
    expected = trained(x, y, 2, relevance="matrix", fit={"epochs": 1}, **options)
    assert_allclose(model.prototypes, expected.prototypes, atol=1e-4)
    assert_allclose(model.relevances, expected.relevances, atol=1e-4)


def test_options_survive_saving_and_export(iris, tmp_path):
    x, y = iris
    options = {"optimizer": keras.optimizers.SGD(0.1, 0.9), "class_weight": {"setosa": 2}}
    model = trained(x, y, relevance="local", initialize_by=(x[::25], y[::25]), **options)
    model.save(tmp_path / "glvq.keras")
    for loaded in (load(tmp_path / "glvq.keras") for load in (tfsom.load, keras.models.load_model)):
        assert_array_equal(loaded.predict_proba(x), model.predict_proba(x))
        loaded.fit(x, y, verbose=0)
        assert_array_equal(loaded.prototypes, model.prototypes)
    model.export(tmp_path / "served", verbose=False)
    served = tf.saved_model.load(tmp_path / "served")
    assert_allclose(served.serve(np.float32(x))["probabilities"], model.predict_proba(x), atol=1e-4)


def test_the_layer_in_a_stock_model(iris, tmp_path):
    x, y = iris[0] - iris[0].mean(axis=0), np.arange(150) // 50
    keras.utils.set_random_seed(0)
    head = tfsom.Prototypes(3, 2, relevance="diagonal")
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(8, "tanh"), head])
    model.compile(
        keras.optimizers.Adam(0.02), tfsom.GLVQLoss(2), metrics=["accuracy"], jit_compile=True
    )
    model.fit(x, y, epochs=30, batch_size=30, verbose=0)
    model.save(tmp_path / "network.keras")
    assert keras.models.load_model(tmp_path / "network.keras").evaluate(x, y, verbose=0)[1] > 0.9


BAD_LABELS = {
    "needs labels": lambda y: None,
    "shape": lambda y: y[:-1],
    "one label a row": lambda y: np.c_[y, y],
    "missing": lambda y: [None, *y[1:]],
    "'rose' is not one of": lambda y: ["rose", *y[1:]],
    "0 is not one of": lambda y: np.arange(150) // 50,
    "'setosa' has 1 rows": lambda y: [*y[:1], *["virginica"] * 49, *y[50:]],
}


@pytest.mark.parametrize("message", BAD_LABELS)
def test_bad_labels_are_named_and_change_nothing(iris, message):
    x, y = iris
    model = trained(x, y, 2, fit={"epochs": 1})
    before = model.prototypes
    with pytest.raises(tfsom.DataError, match=message):
        model.fit(x, BAD_LABELS[message](y))
    assert_array_equal(model.prototypes, before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prototypes_per_class": 0}, "prototypes_per_class"),
        ({"prototypes_per_class": [1, 2]}, "2 counts for 3 classes"),
        ({"relevance": "full"}, "'diagonal', 'matrix', 'local'"),
        ({"rank": 2}, "`rank` needs"),
        ({"optimizer": "adma"}, "`optimizer` must be"),
        ({"optimizer": "sgd", "solver": "lbfgs"}, "for mini-batches"),
        ({"initialize_by": "mean"}, "'class-mean'"),
        ({"class_weight": {"rose": 2}}, "class_weight.*'rose'"),
        ({"beta": 2}, "no option 'beta'.*slope"),
    ],
)
def test_bad_options_are_named(iris, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tfsom.GLVQ(**options).fit(*iris)


def test_one_class_is_refused(iris):
    with pytest.raises(tfsom.DataError, match="two classes"):
        trained(iris[0][:50], iris[1][:50])


def test_weights_count_between_calls_of_partial_fit(iris):
    moves = []
    for weight in (1, 0.001):
        model = tfsom.GLVQ(optimizer="sgd", seed=0)
        model.fit(*iris, epochs=0)
        before = model.prototypes
        model.partial_fit(iris[0][70:80], iris[1][-10:], sample_weight=np.full(10, weight))
        moves.append(np.abs(model.prototypes - before).max())
    assert moves[0] / moves[1] == pytest.approx(1000, rel=0.01)


def test_divergence_is_an_error(iris):
    model = tfsom.GLVQ(optimizer="sgd", learning_rate=1e30)
    with pytest.raises(tfsom.DataError, match="diverged"):
        model.fit(*iris, verbose=0)


def test_keras_callbacks_set_the_learning_rate(iris, tmp_path):
    model, path = tfsom.GLVQ(optimizer="adam"), tmp_path / "best.keras"
    schedule = keras.callbacks.LearningRateScheduler(lambda epoch: 0.1 / (epoch + 1))
    callbacks = [schedule, keras.callbacks.ModelCheckpoint(path)]
    history = model.fit(*iris, epochs=2, callbacks=callbacks, verbose=0)
    assert history.history["learning_rate"] == pytest.approx([0.1, 0.05])
    assert tfsom.load(path).score(*iris) > 0.8


def test_a_missing_label_in_a_list_of_text_is_refused():
    with pytest.raises(tfsom.DataError, match="missing"):
        tfsom.GLVQ().fit([[0], [1], [2]], [np.nan, "a", "b"])
