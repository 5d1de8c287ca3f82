import inspect
import pickle
import weakref

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import tfsom
from tfsom.core import garbage_collection
from tfsom.estimators import SOM, ELMClassifier, ELMRegressor, GLVQClassifier

ESTIMATORS = [SOM(3, 2, epochs=4), GLVQClassifier(epochs=4), ELMClassifier(30), ELMRegressor(30)]


def expected_failures(estimator):
    if is_classifier(estimator):
        reason = "Calibration doubts the labels by the number of rows, which weights do not raise."
        return {"check_sample_weight_equivalence_on_dense_data": reason}
    return {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda own: type(own).__name__)
def test_the_defaults_are_the_models(estimator):
    defaults = inspect.signature(estimator.model_type).parameters
    for name, value in type(estimator)().get_params().items():
        if name in defaults and defaults[name].default is not inspect.Parameter.empty:
            assert value == defaults[name].default


@pytest.fixture(scope="module")
def wine():
    return load_wine(return_X_y=True, as_frame=True)


def test_a_pipeline_with_named_columns(wine):
    som = SOM(3, 3, standardize=True, random_state=0)
    pipeline = make_pipeline(som, GLVQClassifier(random_state=0)).set_output(transform="pandas")
    assert cross_val_score(pipeline, *wine, cv=3).mean() > 0.85
    distances = pickle.loads(pickle.dumps(pipeline.fit(*wine)))[0].transform(wine[0])
    assert list(distances.columns) == [f"som{unit}" for unit in range(9)]
    assert list(som.feature_names_in_) == list(wine[0].columns)
    assert_array_equal(distances.to_numpy().argmin(axis=1), som.predict(wine[0]))
    assert som.score(wine[0]) == pytest.approx(-distances.min(axis=1).mean())


def test_column_names_reach_the_model(wine):
    weights = dict.fromkeys(wine[0].columns, 0) | {"hue": 1}
    som = SOM(1, 4, feature_weights=weights).fit(wine[0])
    assert_array_equal(som.predict(wine[0].assign(proline=0.0)), som.predict(wine[0]))


def test_a_failed_fit_keeps_the_model_with_its_columns(wine):
    som = SOM(2, 2).fit(wine[0])
    before = som.predict(wine[0])
    with pytest.raises(ValueError, match="`m`"):
        som.set_params(m=-1).fit(wine[0].add_prefix("other "))
    assert_array_equal(som.predict(wine[0]), before)


def test_an_estimator_equals_its_model(wine):
    model = tfsom.ELMClassifier(30, seed=3)
    model.fit(*wine, verbose=0)
    assert_allclose(
        ELMClassifier(30, random_state=np.int64(3)).fit(*wine).predict_proba(wine[0]),
        model.predict_proba(wine[0]),
    )


def test_large_dead_models_do_not_pile_up(wine, monkeypatch):
    monkeypatch.setattr(garbage_collection, "BYTES_BETWEEN_COLLECTIONS", 10_000)
    models = [weakref.ref(ELMClassifier(50).fit(*wine).model_) for _ in range(3)]
    assert [model() for model in models[:2]] == [None, None]


def test_a_grid_search_in_two_processes(wine):
    search = GridSearchCV(ELMClassifier(random_state=0), {"hidden_units": [1, 50]}, cv=2, n_jobs=2)
    assert search.fit(*wine).best_params_ == {"hidden_units": 50}


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda own: type(own).__name__)
def test_further_fits_trace_nothing(estimator, rng, monkeypatch):
    for rows, features in [(50, 3), (77, 5), (120, 2)]:
        x = rng.normal(size=(rows, features))
        assert len(clone(estimator).fit(x, np.arange(rows) % 3).predict(x)) == rows
        monkeypatch.setattr(tf, "function", None)
