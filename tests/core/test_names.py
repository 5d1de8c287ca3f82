"""Columns are matched by name, whatever the names are and whenever they first come."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tfsom
from tests.cases import CASES, LABELS, MODELS, ROWS, TARGETS, fitted
from tests.helpers import fitted as fitted_map

NAMES = {
    "text": list("abc"),
    "years": [2000, 2001, 2002],
    "positions": range(3),
    "levels": pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
    "dates": pd.date_range("2020-01-01", periods=3),
}
TABLE = pd.DataFrame(ROWS, columns=NAMES["text"])
every_kind = pytest.mark.parametrize("names", NAMES.values(), ids=NAMES)


def reversed_columns(table):
    return table.iloc[:, ::-1]


@every_kind
@pytest.mark.parametrize("first", [None, ROWS, pd.DataFrame(ROWS)], ids=["new", "array", "table"])
def test_reversed_columns_give_the_same_answers(names, first, tmp_path):
    table, model = pd.DataFrame(ROWS, columns=names), tfsom.ELMClassifier(10, seed=0)
    for x in (table,) if first is None else (first, table):
        model.fit(x, LABELS, verbose=0)
    model.save(tmp_path / "m.keras")
    for x in (reversed_columns(table), pd.DataFrame(ROWS)):
        for own in (model, tfsom.load(tmp_path / "m.keras")):
            assert_allclose(own.predict_proba(x), model.predict_proba(ROWS))


@every_kind
def test_tables_as_options_and_as_results(names, tmp_path):
    table = pd.DataFrame(ROWS, columns=names)
    other, last = reversed_columns(table), table.columns[2]
    som = fitted_map(table, 2, 2, epochs=0, init=other[:4], feature_weights={last: 4})
    assert_array_equal(som.output_weights, ROWS[:4])
    assert_allclose(
        som.distances(other)[:, 0], np.linalg.norm((ROWS - ROWS[0]) * [1, 1, 2], axis=1)
    )
    assert som.means(other).columns.equals(table.columns)
    gappy = other.copy()
    gappy.iloc[0, 0] = np.nan
    pd.testing.assert_frame_equal(som.impute(gappy), other)
    som.save(tmp_path / "m.keras")
    loaded = tfsom.load(tmp_path / "m.keras")
    loaded.fit(other, epochs=0, verbose=0)
    assert_array_equal(loaded.output_weights, ROWS[:4])

    glvq = tfsom.GLVQ(initialize_by=(other[::67], ["a", "b", "c"]))
    glvq.fit(table, LABELS, epochs=0, verbose=0)
    assert_allclose(glvq.prototypes, ROWS[::67], atol=1e-9)


def test_a_start_with_other_columns_is_refused():
    with pytest.raises(tfsom.DataError, match="`init` must have the features"):
        fitted_map(TABLE, 2, 2, init=TABLE[:4].rename(columns={"a": "z"}))


def test_an_estimator_matches_names_that_are_no_text():
    table = pd.DataFrame(ROWS, columns=NAMES["years"])
    estimator = tfsom.estimators.ELMClassifier(10).fit(table, LABELS)
    assert_array_equal(estimator.predict(reversed_columns(table)), estimator.predict(ROWS))


@pytest.mark.parametrize("name", MODELS[:-1])
def test_a_fit_refuses_the_extra_columns_that_predict_ignores(name):
    y, wider = CASES[name][1][1:], TABLE.assign(d=1.0)
    model = fitted(name, data=[TABLE, *y], validation_data=(wider, *y))
    assert_array_equal(model.predict(wider), model.predict(TABLE))
    stream = tf.data.Dataset.from_tensor_slices((dict(wider), *y) if y else dict(wider))
    for method in (model.fit, getattr(model, "partial_fit", model.fit)):
        for data in ([wider, *y], [stream]):
            with pytest.raises(tfsom.DataError, match=r"first fit did not: \['d'\]"):
                method(*data)


def test_targets_are_matched_as_columns_are():
    targets, model = pd.DataFrame({7: TARGETS, 8: -TARGETS}), tfsom.ELMRegressor(10, seed=0)
    for y in (targets.to_numpy(), targets):
        model.fit(ROWS, y, verbose=0)
    assert model.score(ROWS, reversed_columns(targets)) == model.score(ROWS, targets) > 0.5
    with pytest.raises(tfsom.DataError, match=r"In `y`.*first fit did not: \['more'\]"):
        model.fit(ROWS, targets.assign(more=0.0))
