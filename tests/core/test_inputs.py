import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import tensorflow as tf
from numpy.testing import assert_array_equal

import tfsom
from tests.helpers import fitted

slices = tf.data.Dataset.from_tensor_slices


def columns(x):
    return dict(zip("cab", x.T, strict=True))


def generated(x, shape):
    return tf.data.Dataset.from_generator(lambda: iter(x), output_signature=tf.TensorSpec(shape))


def memmap(x, folder):
    np.save(folder / "x.npy", x)
    return np.load(folder / "x.npy", mmap_mode="r")


FORMS = {
    "list": lambda x, _: x.tolist(),
    "uint8": lambda x, _: x.astype(np.uint8),
    "float16": lambda x, _: x.astype(np.float16),
    "big-endian": lambda x, _: x.astype(">f8"),
    "objects": lambda x, _: x.astype(object),
    "Fortran order": lambda x, _: np.asfortranarray(x),
    "tensor": lambda x, _: tf.constant(x),
    "memmap": memmap,
    "DataFrame": lambda x, _: pd.DataFrame(columns(x)),
    "unnamed DataFrame": lambda x, _: pd.DataFrame(x),
    "nullable DataFrame": lambda x, _: pd.DataFrame(columns(x)).convert_dtypes(),
    "dict": lambda x, _: columns(x),
    "dataset of rows": lambda x, _: slices(x),
    "batched": lambda x, _: slices(x).batch(7),
    "batched uint8": lambda x, _: slices(x.astype(np.uint8)).batch(64),
    "with text labels": lambda x, _: slices((x, ["a"] * len(x))).batch(7),
    "unbatched with labels": lambda x, _: slices((x, np.zeros(len(x)))),
    "with ragged labels": lambda x, _: slices((x, tf.ragged.range(np.arange(len(x)) % 3))),
    "with no labels": lambda x, _: slices(x).map(lambda row: (row, None, 1.0)),
    "dataset of dicts": lambda x, _: slices(columns(x)),
    "batched dicts": lambda x, _: slices(columns(x)).batch(50),
    "dataset of tuples": lambda x, _: slices(tuple(x.T)),
    "batched tuples": lambda x, _: slices(tuple(x.T)).batch(50),
    "unknown length": lambda x, _: slices(x).filter(lambda row: True).batch(9),
    "unknown shape": lambda x, _: generated(x, None),
    "empty batches": lambda x, _: generated([x[:5], x[:0], x[5:]], (None, None)),
}


@pytest.fixture
def whole(rng):
    return rng.integers(0, 256, (150, 3)).astype(np.float64)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_map(whole, form, tmp_path):
    data = FORMS[form](whole, tmp_path)
    som, expected = fitted(data), fitted(whole)
    np.testing.assert_allclose(som.output_weights, expected.output_weights, rtol=1e-9)
    assert_array_equal(som.predict(data), expected.predict(whole))


def test_a_dataset_carries_weights(x, rng):
    weight = rng.integers(0, 4, len(x))
    expected = fitted(x, fit={"sample_weight": weight}).output_weights
    for dataset in (slices((x, weight, weight)), slices((x, weight, weight)).batch(16)):
        np.testing.assert_allclose(fitted(dataset).output_weights, expected, atol=1e-9)


def test_columns_are_matched_by_name(x):
    table = pd.DataFrame(columns(x))
    som = fitted(table)
    expected = som.predict(x)
    other = table[["b", "a", "c"]].assign(note="text")
    assert som.features.names == ("c", "a", "b")
    assert_array_equal(som.predict(other), expected)
    assert_array_equal(som.predict(slices(dict(other)).batch(32)), expected)
    assert_array_equal(som(other)["unit"], expected)
    assert_array_equal(som(dict(table[["b", "a", "c"]]))["unit"], expected)
    with pytest.raises(tfsom.DataError, match=r"lacks columns .*\['a'\]"):
        som.predict(table.drop(columns="a"))


@pytest.mark.parametrize("exact", [False, True])
def test_an_endless_dataset_needs_steps_per_epoch(x, exact):
    endless = slices(x).batch(67).repeat()
    with pytest.raises(tfsom.DataError, match="steps_per_epoch"):
        fitted(endless, exact=exact)
    som = fitted(endless, exact=exact, fit={"steps_per_epoch": 3})
    expected = fitted(x if exact else np.tile(x, (5, 1)), exact=exact)
    np.testing.assert_allclose(som.output_weights, expected.output_weights, atol=1e-6)


def spoiled(x, value):
    x = x.copy()
    x[150, 2] = value
    return x


BAD = {
    "has 2 features": lambda x: x[:, :2],
    "4 features": lambda x: slices(np.ones((5, 4))),
    r"shape \(rows, features\)": lambda x: x[:, 0],
    "has 9 features": lambda x: slices(np.ones((5, 3, 3))).batch(2),
    "no feature axis": lambda x: slices(x[:, 0]).batch(8),
    "infinity in row 150, column 2": lambda x: spoiled(x, np.inf),
    "infinity in row 150": lambda x: slices(spoiled(x, -np.inf)).batch(8),
    "1e\\+200": lambda x: spoiled(x, 1e200),
    "no rows": lambda x: x[:0],
    "has no rows": lambda x: slices(x).take(0),
    "data has no rows": lambda x: [],
    "Column 'b' .*text, such as '1.5'": lambda x: pd.DataFrame(columns(x)).assign(b="1.5"),
    "`x` holds text": lambda x: slices(x.astype(str)),
    "datetime64": lambda x: x.astype("M8[s]"),
    "complex": lambda x: x * 1j,
    "more than one column named": lambda x: pd.DataFrame(x, columns=["a", "b", "a"]),
    "different lengths": lambda x: [[1, 2, 3], [1, 2]],
    "single rows or batched columns": lambda x: slices({"embedding": x}),
    "without `drop_remainder`": lambda x: slices(tuple(x.T[:2])).batch(3, drop_remainder=True),
    "Sparse rows cannot have gaps": lambda x: scipy.sparse.csr_array(spoiled(x, np.nan)),
    "from_generator": lambda x: iter(x),
    "could not be read": lambda x: slices([["1", "2", "three"]]).map(tf.strings.to_number),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_data_is_named_and_changes_nothing(som, x, message):
    before = som.output_weights
    for method in (som.fit, som.predict):
        with pytest.raises(tfsom.DataError, match=message):
            method(BAD[message](x))
    assert_array_equal(som.output_weights, before)


@pytest.mark.parametrize(
    ("weight", "message"),
    [([1] * 5, "shape"), ([0] * 201, "zero"), ([-1] * 201, "negative"), ([np.nan] * 201, "finite")],
)
def test_bad_sample_weights(som, x, weight, message):
    with pytest.raises(tfsom.DataError, match=message):
        som.fit(x, sample_weight=weight)


def test_a_failed_first_fit_fixes_no_shape(x):
    som = tfsom.SelfOrganizingMap(2, 2)
    with pytest.raises(tfsom.DataError, match="validation_data"):
        som.fit(x, validation_data=slices(spoiled(x, np.inf)))
    som.fit(x[:, :2], epochs=1, verbose=0)
    assert som.output_weights.shape == (4, 2)


def test_a_stream_that_fails_in_a_later_epoch_changes_nothing(x):
    passes = iter([x, x, spoiled(x, np.inf)])
    dataset = tf.data.Dataset.from_generator(
        lambda: [next(passes)], output_signature=tf.TensorSpec((None, 3), tf.float64)
    )
    som = fitted(x + 1, exact=True)
    before = som.output_weights
    with pytest.raises(tfsom.DataError, match="infinity"):
        som.fit(dataset, verbose=0)
    assert_array_equal(som.output_weights, before)


@pytest.mark.parametrize("size", [None, 67])
def test_a_source_that_cannot_start_again_gives_all_its_rows_or_an_error(som, x, size):
    def once():
        source = iter(x if size is None else np.split(x, 3))
        spec = tf.TensorSpec(None, tf.float64)
        return tf.data.Dataset.from_generator(lambda: source, output_signature=spec)

    assert_array_equal(som.predict(once()), som.predict(x))
    assert_array_equal(fitted(once()).output_weights, fitted(x).output_weights)
    with pytest.raises(tfsom.DataError, match="second pass"):
        fitted(once(), exact=True)
