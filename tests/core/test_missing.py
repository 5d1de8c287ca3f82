"""What is masked is missing, and an error names the row."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tfsom
from tests.cases import CASES, LABELS, ROWS, TARGETS, fitted

HIDDEN = np.arange(len(ROWS)) == 150
MASK = HIDDEN[:, None] & [False, True, False]
MASKED, GAPPY = np.ma.masked_array(np.where(MASK, -9999, ROWS), MASK), np.where(MASK, np.nan, ROWS)


@pytest.mark.parametrize("form", [lambda y: y, list], ids=["array", "list"])
@pytest.mark.parametrize(
    ("name", "y"),
    [("auto elm", TARGETS), ("glvq", LABELS), ("elm", np.arange(201) % 3), ("network", LABELS)],
    ids=["numbers", "text", "integers", "network"],
)
def test_a_masked_target_is_refused(name, y, form):
    masked, model = form(np.ma.masked_array(y, HIDDEN)), fitted(name, data=[ROWS, y])
    for method in (model.fit, model.score):
        with pytest.raises(tfsom.DataError, match=r"missing.* row 150"):
            method(ROWS, masked)
    model.fit(ROWS, np.ma.masked_array(y, False), verbose=0)


def test_masked_values_are_gaps(som):
    layer, expected = som.activity_layer(), som(GAPPY)["distance"]
    for x in (MASKED, list(MASKED), dict(enumerate(MASKED.T)), tuple(MASKED.T)):
        assert_allclose(som(x)["distance"], expected)
    assert_allclose(som.anomaly_score(list(MASKED)), expected)
    assert_allclose(layer(MASKED), som.activity(GAPPY), atol=1e-6)
    estimators = [tfsom.estimators.SOM(3, 3, random_state=0).fit(x) for x in (MASKED, GAPPY)]
    assert_allclose(estimators[0].transform(MASKED), estimators[1].transform(GAPPY))


def test_the_estimators_refuse_a_masked_target():
    with pytest.raises(ValueError, match="NaN"):
        tfsom.estimators.ELMRegressor(5).fit(ROWS, np.ma.masked_array(TARGETS, HIDDEN))


def test_masked_values_of_units(som, x):
    first = som.predict(x)[0]
    values = np.ma.masked_array(np.arange(20), np.arange(20) == first)
    assert_array_equal(som.lookup(x, values).mask, som.predict(x) == first)
    assert np.isnan(som.lookup(x, values * 1.0)[0])
    som.unit_labels = som.unit_clusters = values
    assert (som.unit_labels.flat[first], som.unit_clusters.flat[first]) == (None, -1)
    assert_allclose(som.means(x, MASKED[:, 1]), som.means(x, GAPPY[:, 1]))
    assert som.label_counts(x, np.ma.masked_array(LABELS, HIDDEN))[1].sum() == np.sum(~HIDDEN)
    with pytest.raises(tfsom.DataError, match="masked pixels"):
        tfsom.codec.compress(np.ma.masked_equal(np.eye(8, dtype=np.uint8), 1))


def test_texts_that_are_masked_or_no_strings():
    model, (texts, _) = fitted("langid"), CASES["langid"][1]
    assert model.predict(np.ma.masked_array(texts[:2], [True, False]))[0] == "und"
    with pytest.raises(tfsom.DataError, match="row 1500 is of type float"):
        model.predict(["text"] * 1500 + [1.5] + ["text"] * 499)


def test_errors_count_rows_from_the_start_of_the_data():
    x, y = np.zeros((40_000, 2)), np.arange(40_000.0) % 2
    y[33_333] = np.nan
    for data in ([x, y], [tf.data.Dataset.from_tensor_slices((x, y)).batch(5000)]):
        for model in (tfsom.GLVQ(), tfsom.ELMRegressor(5)):
            with pytest.raises(tfsom.DataError, match=r"`y`.* row 33333"):
                model.fit(*data)
    with pytest.raises(tfsom.DataError, match="mixed types: 7 in row 2"):
        tfsom.GLVQ().fit(ROWS[:3], ["a", "b", 7])
    with pytest.raises(tfsom.DataError, match=r"'1' holds numbers as text.*beside 'n/a'"):
        tfsom.GLVQ().fit([[1, 2], [3, "n/a"], [4, 5]], [0, 1, 0])


@pytest.mark.parametrize("form", ["tensor", "array", "dataset"])
def test_bfloat16_is_as_float32(form):
    def given(values):
        tensor = tf.cast(values, tf.bfloat16)
        dataset = tf.data.Dataset.from_tensor_slices(tensor)
        return {"tensor": tensor, "array": tensor.numpy(), "dataset": dataset}[form]

    rounded = tf.cast(tf.cast(GAPPY, tf.bfloat16), tf.float32)
    som = fitted("som", data=[given(GAPPY)])
    assert_allclose(som.output_weights, fitted("som", data=[rounded]).output_weights)
    with pytest.raises(tfsom.DataError, match="infinity in row 150, column 1"):
        som.predict(given(np.where(MASK, np.inf, ROWS)))
    assert_array_equal(fitted("glvq").predict(given(GAPPY)), fitted("glvq").predict(rounded))
    with pytest.raises(tfsom.DataError, match=r"`y`.* row 150"):
        tfsom.ELMRegressor(5).fit(ROWS, tf.cast(GAPPY[:, 1], tf.bfloat16))
