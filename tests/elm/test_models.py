import keras
import numpy as np
import pandas as pd
import pytest
import scipy.stats
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, load_digits, load_wine, make_classification
from sklearn.metrics import balanced_accuracy_score, r2_score, root_mean_squared_error

import tfsom
from tests.test_summaries import read_events


def trained(kind, x, y, units=60, *, fit=None, **options):
    model = kind(units, **{"seed": 0} | options)
    model.fit(x, y, verbose=0, **fit or {})
    return model


@pytest.fixture(scope="module")
def wine():
    x, y = load_wine(return_X_y=True)
    return x, np.array(["$a$", "b", "c"])[y]


@pytest.mark.parametrize("random_type", ["normal", "uniform"])
@pytest.mark.parametrize("units", [60, 500])
def test_raw_constant_and_repeated_features(wine, units, random_type):
    x, y = wine
    x = np.c_[x + 1e4, np.full(len(x), 7.0), x[:, 0]]
    elm = trained(tfsom.ELMClassifier, x[::2], y[::2], units, random_type=random_type)
    assert elm.score(x[1::2], y[1::2]) > 0.92
    assert elm.history.history["accuracy"] == [elm.score(x[::2], y[::2])]
    assert elm.history.history["time"][0] > 0


def test_labels_and_one_hot_rows_give_the_same_model(wine):
    x, y = wine
    elm = trained(tfsom.ELMClassifier, x, y)
    one_hot = pd.get_dummies(y)
    other = trained(tfsom.ELMClassifier, x, one_hot)
    assert_array_equal(other.beta, elm.beta)
    assert_array_equal(elm.classes[other.predict(x)], elm.predict(x))
    assert other.score(x, one_hot) == elm.score(x, y)
    assert_allclose(other(x)["probabilities"], elm.predict_proba(x))


def test_class_weights_multiply_sample_weights(wine):
    x, y = wine
    options = {"C": 10, "standardize": False, "activation": "sin"}
    by_class = trained(tfsom.ELMClassifier, x, y, class_weight={"b": 3}, **options)
    repeats = 1 + 2 * (y == "b")
    repeated = trained(tfsom.ELMClassifier, x.repeat(repeats, 0), y.repeat(repeats), **options)
    assert_allclose(by_class.beta, repeated.beta, atol=1e-8)


@pytest.mark.parametrize("units", [50, 2000])
def test_probabilities_are_calibrated_also_where_the_fit_is_nearly_perfect(units):
    x, y = load_digits(return_X_y=True)
    elm = trained(tfsom.ELMClassifier, x[::6], y[::6], units)
    confidence = elm.predict_proba(x[1::2]).max(axis=1)
    assert confidence.mean() == pytest.approx(elm.score(x[1::2], y[1::2]), abs=0.04)


@pytest.mark.parametrize("shape", [(), (1,), (3,)])
def test_regression_scores_the_targets_that_it_is_given(rng, shape):
    x, y = load_diabetes(return_X_y=True)
    y = (1e6 + np.c_[y, -y, 1e-3 * y])[:, : max(shape, default=1)].reshape(-1, *shape)
    elm = trained(tfsom.ELMRegressor, x[:300], y[:300])
    predicted, weight = elm.predict(x[300:]), rng.random(142)
    assert predicted.shape == y[300:].shape
    assert_allclose(
        predicted.reshape(142, -1), elm.hidden_features(x[300:]) @ elm.beta + elm.intercept
    )
    score = elm.score(x[300:], y[300:], sample_weight=weight)
    assert score == pytest.approx(r2_score(y[300:], predicted, sample_weight=weight))
    assert score > 0.4
    rmse = elm.evaluate(x[300:], y[300:], return_dict=True)["rmse"]
    assert rmse == pytest.approx(root_mean_squared_error(y[300:].ravel(), predicted.ravel()))
    assert elm.history.history["r2"] == pytest.approx([elm.score(x[:300], y[:300])])


@pytest.mark.parametrize("first", ["partial_fit", "fit"])
@pytest.mark.parametrize("units", [30, 150])
@pytest.mark.parametrize("C", [None, 100, "auto"])
def test_partial_fit_equals_one_fit_across_a_save(wine, C, units, first, tmp_path):
    x, y = wine
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    options = {"C": C, "standardize": False, "seed": 0}
    elm = tfsom.ELMClassifier(units, **options)
    if first == "fit":
        x, y = x[np.r_[177, :177]], y[np.r_[177, :177]]
        elm.fit(x[:100], y[:100], verbose=0)
    else:
        elm.partial_fit(x[:100], y[:100], classes=np.unique(y))
    elm.partial_fit(x[100:107], y[100:107])
    elm.save(tmp_path / "elm.keras")
    elm = tfsom.load(tmp_path / "elm.keras")
    elm.partial_fit(x[107:], y[107:])
    whole = trained(tfsom.ELMClassifier, x, y, units, **options)
    assert elm.C == whole.C
    assert_allclose(elm.beta, whole.beta, atol=1e-7)


def test_partial_fit_keeps_its_first_scaling(rng):
    x = rng.normal(size=(200, 3)) + np.arange(200)[:, None] / 100
    elm = tfsom.ELMRegressor(20, C=10, seed=0)
    for part in (slice(50), slice(50, 51), slice(51, None)):
        elm.partial_fit(x[part], x[part, 0] ** 2)
    mean, deviation, centre = x[:50].mean(axis=0), x[:50].std(axis=0), np.mean(x[:50, 0] ** 2)
    scaled = (x - mean) / deviation
    whole = trained(tfsom.ELMRegressor, scaled, x[:, 0] ** 2 - centre, 20, C=10, standardize=False)
    assert_allclose(elm.predict(x), whole.predict(scaled) + centre)


def test_sums_are_saved_only_when_wanted(rng, tmp_path):
    x, y = rng.normal(size=(500, 3)), rng.normal(size=500)
    elm = trained(tfsom.ELMRegressor, x, y, 300)
    small, large = tmp_path / "small.keras", tmp_path / "large.keras"
    elm.save(large, sums=True)
    elm.save(small)
    assert large.stat().st_size > 8 * 300**2 > 10 * small.stat().st_size
    tfsom.load(large).partial_fit(x, y)
    for loaded in (tfsom.load(small), keras.models.load_model(small)):
        assert_array_equal(loaded.predict(x), elm.predict(x))
        assert_array_equal(loaded.c_curve, elm.c_curve)
        with pytest.raises(ValueError, match="sums=True"):
            loaded.partial_fit(x, y)


def test_export(wine, tmp_path):
    x, y = wine
    elm = trained(tfsom.ELMClassifier, x, y)
    elm.export(tmp_path / "served", verbose=False)
    served = tf.saved_model.load(tmp_path / "served")
    assert_array_equal(served.serve(np.float32(x))["label"], np.char.encode(elm.predict(x)))


def test_the_random_layer_in_a_stock_model(rng, tmp_path):
    x = rng.normal(size=(500, 50))
    model = keras.Sequential(
        [keras.Input((50,)), tfsom.RandomFeatures(200, "tanh"), keras.layers.Dense(1)]
    )
    kernel, bias = model.layers[0].get_weights()
    assert (x @ kernel).std() == pytest.approx(1, abs=0.05)
    model.compile("sgd", "mse")
    model.fit(x, x[:, 0], verbose=0)
    model.save(tmp_path / "network.keras")
    layer = keras.models.load_model(tmp_path / "network.keras").layers[0]
    assert_allclose(layer(x), np.tanh(x @ kernel + bias), atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "score", "picture"),
    [
        (tfsom.ELMClassifier, "accuracy", "confusion_matrix"),
        (tfsom.ELMRegressor, "rmse", "predicted_against_actual"),
    ],
)
def test_summaries(x, tmp_path, kind, score, picture):
    y = np.arange(len(x)) // 67
    trained(kind, x, y, fit={"callbacks": [tfsom.TensorBoard(tmp_path)], "validation_data": (x, y)})
    expected = {("scalars", score), ("scalars", f"val_{score}"), ("histograms", "beta/histogram")}
    expected |= {("images", name) for name in (picture, "c_curve", "output_weights")}
    assert expected <= set(read_events(tmp_path))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "needs targets"),
        (np.ones((201, 2)), "1 targets"),
        (["a"] * 201, "text"),
        (np.full(201, np.nan), "`y`.*NaN"),
    ],
)
def test_bad_targets_are_named_and_change_nothing(x, y, message):
    elm = trained(tfsom.ELMRegressor, x, x[:, 0])
    before = elm.beta, elm.snapshot().statistics.sums
    for method in (elm.fit, elm.partial_fit, elm.score):
        with pytest.raises(tfsom.DataError, match=message):
            method(x, y)
    assert_array_equal(elm.beta, before[0])
    assert elm.snapshot().statistics.sums is before[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"activation": "sigmod"}, "'sigmoid', 'relu', 'sin', 'tanh', 'leaky_relu'"),
        ({"random_type": "gauss"}, "'normal', 'uniform'"),
        ({"solver": "svd"}, "'pinv', 'dual', 'primal'"),
        ({"solver": "primal", "C": None}, "'pinv' is for"),
        ({"C": 0}, "`C` must be"),
        ({"C": "best"}, "'auto', None or a number"),
        ({"kernel": np.ones((3, 4)), "bias": np.ones(4)}, r"shape \(features, 5\)"),
        ({"class_weight": None}, "no option 'class_weight'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tfsom.ELMRegressor(5, **options)


def test_a_rare_feature_does_not_drown_the_others(rng):
    x = np.c_[rng.normal(size=4000), rng.random(4000) < 0.01] + 1e6
    elm = tfsom.ELMRegressor(500, C=1, standardize=True, seed=0)
    elm.fit(x, x[:, 0], verbose=0)
    common, rare = elm.layer.kernel.numpy().std(axis=1)
    expected = np.sqrt(3 / scipy.stats.kurtosis(x[:, 1], fisher=False))
    assert rare / common == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("chosen", [np.r_[:300, 0], np.r_[:300, :300]], ids=["one", "all"])
def test_repeated_rows_do_not_mislead_the_choice_of_c(chosen):
    x, y = load_diabetes(return_X_y=True)
    assert trained(tfsom.ELMRegressor, x[chosen], y[chosen], 500).score(x[300:], y[300:]) > 0.45


@pytest.mark.parametrize("rows", [2000, 7000])
def test_uneven_weights_do_not_mislead_the_choice_of_c(rows):
    x, y = make_classification(
        12_000, 10, n_informative=5, weights=[0.98], random_state=0, flip_y=0
    )
    elm = trained(tfsom.ELMClassifier, x[:rows], y[:rows], 500, class_weight="balanced")
    assert balanced_accuracy_score(y[7000:], elm.predict(x[7000:])) > 0.8


def test_the_sums_always_belong_to_the_weights(wine):
    x, y = wine
    elm, unbroken = (trained(tfsom.ELMClassifier, x[::2], y[::2]) for _ in range(2))
    failing = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        elm.partial_fit(x[1::2], y[1::2], callbacks=[failing])
    for model in (elm, unbroken):
        model.partial_fit(x[1::2], y[1::2])
    assert_array_equal(elm.beta, unbroken.beta)
    elm.set_weights(trained(tfsom.ELMClassifier, x, y, seed=1).get_weights())
    with pytest.raises(ValueError, match="without the sums"):
        elm.partial_fit(x, y)


@pytest.mark.parametrize("make", [tfsom.ELMClassifier, lambda _, seed: tfsom.GLVQ(3, seed=seed)])
def test_small_calls_of_partial_fit_stay_calibrated(wine, rng, make):
    order = rng.permutation(178)
    x, y = (part[order] for part in wine)
    model = make(50, seed=0)
    for rows in np.split(np.arange(120), range(20, 120, 5)):
        model.partial_fit(x[rows], y[rows], classes=np.unique(y))
    confidence = model.predict_proba(x[120:]).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(x[120:], y[120:]), abs=0.08)


def test_named_targets_are_matched_by_name(rng, tmp_path):
    x = rng.normal(size=(100, 2))
    y = pd.DataFrame({"a": x[:, 0], "b": 100 * x[:, 1]})
    trained(tfsom.ELMRegressor, x, y).save(tmp_path / "elm.keras")
    elm = tfsom.load(tmp_path / "elm.keras")
    assert elm.score(x, y[["b", "a"]]) == elm.score(x, y) > 0.99
    with pytest.raises(tfsom.DataError, match="lacks columns"):
        elm.score(x, y[["a"]])
