"""GLVQ and the ELM with default options, on the kinds of data that mislead a model."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, load_digits, make_classification, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import train_test_split

import tfsom

CLASSIFIERS = [tfsom.GLVQ, tfsom.ELMClassifier]


def fitted(kind, x, y=None, *arguments, **options):
    model = kind(*arguments, seed=0, **options)
    model.fit(x, y, verbose=0)
    return model


def split(x, y):
    return train_test_split(x, y, random_state=0)


@pytest.mark.parametrize("units", [500, "auto"])
@pytest.mark.parametrize(("copies", "jitter"), [(20, 0), (2, 0.01), (10, 0.05)])
def test_copies_do_not_fool_the_choice_of_c(units, copies, jitter, rng):
    x, x_test, y, y_test = split(*load_diabetes(return_X_y=True))
    clean = fitted(tfsom.ELMRegressor, x, y, units).score(x_test, y_test)
    many = np.tile(x, (copies, 1))
    many += jitter * x.std(axis=0) * rng.normal(size=many.shape)
    copied = fitted(tfsom.ELMRegressor, many, np.tile(y, copies), units)
    assert copied.score(x_test, y_test) > clean - 0.07


def test_copies_in_a_stream_or_in_later_calls_do_no_harm(tmp_path):
    x, x_test, y, y_test = split(*load_diabetes(return_X_y=True))
    clean = fitted(tfsom.ELMRegressor, x, y, 200).score(x_test, y_test)
    stream = tf.data.Dataset.from_tensor_slices((x, y)).repeat(20).batch(500)
    assert fitted(tfsom.ELMRegressor, stream, None, 200).score(x_test, y_test) > clean - 0.07

    model = tfsom.ELMRegressor(200, seed=0)
    for call in range(12):
        model.partial_fit(x, y, verbose=0)
        if call in (1, 10):
            model.save(tmp_path / "elm.keras")
            model = tfsom.load(tmp_path / "elm.keras")
    assert model.score(x_test, y_test) > clean - 0.07


def test_a_regressor_follows_a_trend_and_then_stays_within_reach(rng):
    x = rng.uniform(0, 1, (600, 3))
    y = 10 * x[:, 0] + np.sin(6 * x[:, 1])
    model = fitted(tfsom.ELMRegressor, x, y)
    near, beyond = model.predict([[0.9, 0.5, 0.5], [1.15, 0.5, 0.5]])
    assert beyond - near == pytest.approx(2.5, abs=0.7)
    far = model.predict(rng.normal(size=(300, 3)) * 1000)
    assert y.min() - 0.26 * np.ptp(y) < far.min() < far.max() < y.max() + 0.26 * np.ptp(y)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_classifier_is_unsure_far_from_its_rows(kind):
    x, x_test, y, y_test = split(*load_digits(return_X_y=True))
    model = fitted(kind, x, y)
    sure = model.predict_proba(x_test).max(axis=1)
    assert model.score(x_test, y_test) > 0.96
    assert sure.mean() == pytest.approx(model.score(x_test, y_test), abs=0.03)
    assert model.predict_proba(10 * x_test).max(axis=1).mean() < 0.5


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_rare_class_is_found_as_by_logistic_regression(kind, rng):
    def rows(count, positives):
        y = np.arange(count) < positives
        return rng.normal(size=(count, 10)) + 2.5 * np.outer(y, np.arange(10) < 3), y

    (x, y), (x_test, y_test) = rows(15_000, 40), rows(2000, 1000)
    expected = recall_score(y_test, LogisticRegression().fit(x, y).predict(x_test))
    assert recall_score(y_test, fitted(kind, x, y).predict(x_test)) > expected - 0.15


def test_glvq_ranks_a_minority_that_overlaps_the_rest(rng):
    y = rng.random(6000) < 0.15
    x = rng.normal(size=(6000, 5)) + np.outer(y, np.eye(5)[0])
    probabilities = fitted(tfsom.GLVQ, x[:2000], y[:2000]).predict_proba(x[2000:])[:, 1]
    assert roc_auc_score(y[2000:], probabilities) > 0.68
    assert probabilities.mean() == pytest.approx(0.15, abs=0.04)


def test_glvq_ranks_a_rare_class():
    x, x_test, y, y_test = split(
        *make_classification(10_000, 20, n_informative=6, weights=[0.99], flip_y=0, random_state=0)
    )
    assert roc_auc_score(y_test, fitted(tfsom.GLVQ, x, y).predict_proba(x_test)[:, 1]) > 0.9


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_confidence_is_honest_on_wide_and_small_data(kind):
    x, y = make_classification(1200, 1000, n_informative=10, flip_y=0.1, random_state=0)
    model = fitted(kind, x[:200], y[:200])
    confidence = model.predict_proba(x[200:]).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(x[200:], y[200:]), abs=0.1)


def test_glvq_takes_more_prototypes_only_where_they_help(rng, tmp_path):
    y = np.arange(600) % 2
    assert fitted(
        tfsom.GLVQ, rng.normal(size=(600, 8)) + 0.5 * y[:, None], y
    ).prototypes_per_class == [1, 1]

    x, x_test, y, y_test = split(*make_moons(800, noise=0.15, random_state=0))
    model = fitted(tfsom.GLVQ, x, y)
    assert min(model.prototypes_per_class) > 3
    assert model.score(x_test, y_test) > 0.96
    model.save(tmp_path / "glvq.keras")
    assert_array_equal(tfsom.load(tmp_path / "glvq.keras").prototypes, model.prototypes)


def test_chosen_units_find_the_few_features_that_matter(rng, tmp_path):
    x = rng.normal(size=(2000, 30))
    x, x_test, y, y_test = split(x, np.sin(2 * x[:, 0]) + np.abs(x[:, 1] + x[:, 2]))
    model = fitted(tfsom.ELMRegressor, x, y)
    plain = fitted(tfsom.ELMRegressor, x, y, model.hidden_units, activation="relu")
    assert model.score(x_test, y_test) > plain.score(x_test, y_test) + 0.2
    model.save(tmp_path / "elm.keras")
    assert_array_equal(tfsom.load(tmp_path / "elm.keras").predict(x_test), model.predict(x_test))


def sorted_digits():
    x, x_test, y, y_test = split(*load_digits(return_X_y=True))
    order = np.argsort(y, kind="stable")
    return x[order], x_test, y[order], y_test


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_classes_may_arrive_one_after_another(kind, tmp_path):
    x, x_test, y, y_test = sorted_digits()
    model = kind(seed=0)
    for part in np.array_split(np.arange(len(x)), 12):
        model.partial_fit(x[part], y[part], verbose=0)
    assert list(model.classes) == list(range(10))
    assert model.score(x_test, y_test) > fitted(kind, x, y).score(x_test, y_test) - 0.05
    model.save(tmp_path / "model.keras")
    loaded = tfsom.load(tmp_path / "model.keras")
    assert_allclose(loaded.predict_proba(x_test), model.predict_proba(x_test))


@pytest.mark.parametrize("size", [32, 130])
def test_a_map_makes_room_for_classes_that_arrive_late(size):
    x, x_test, y, y_test = sorted_digits()

    def accuracy(som):
        som.label_units(x, y)
        return np.mean(som.predict_labels(x_test) == y_test)

    som = tfsom.SelfOrganizingMap(10, 10, seed=0)
    for start in range(0, len(x), size):
        som.partial_fit(x[start : start + size], verbose=0)
    assert accuracy(som) > accuracy(fitted(tfsom.SelfOrganizingMap, x, None, 10, 10)) - 0.05


def test_a_late_class_gives_the_weights_of_one_fit(x):
    y = np.repeat(["b", "c", "a"], 67)
    options = {"C": 10, "standardize": False}
    model = tfsom.ELMClassifier(20, seed=0, **options)
    for part in slice(100), slice(100, None):
        model.partial_fit(x[part], y[part], verbose=0)
    assert_allclose(model.beta, fitted(tfsom.ELMClassifier, x, y, 20, **options).beta, atol=1e-8)


def test_given_prototypes_may_have_a_class_without_rows(x):
    y = np.repeat(["a", "b", "c"], 67)
    start = [[0, 0, 0], [6, 0, 2], [0, 7, -3]], ["a", "b", "c"]
    model = fitted(tfsom.GLVQ, x[:134], y[:134], initialize_by=start)
    assert model.score(x[134:], y[134:]) > 0.9
