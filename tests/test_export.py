"""Exported files give the answers of `predict` in the runtimes that serve them."""

import functools
import sys

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tfsom
from tests.cases import LABELS, ROWS, TARGETS, fitted
from tests.runtimes import Served
from tfsom.core import devices, labels
from tfsom.core.export import float64

PORTABLE = ["litert", "onnx"]
portable_formats = pytest.mark.parametrize("format", PORTABLE)
all_formats = pytest.mark.parametrize("format", [*PORTABLE, "tf_saved_model"])

# A length, a timestamp that float32 would round to one value, and a price.
UNITS, OFFSETS = np.array([1e-3, 10, 50]), np.array([0, 1.7e9, 2e6])
TABLE = pd.DataFrame(ROWS * UNITS + OFFSETS, columns=["Length (m)", "time", "distance"])
EMPTY = 3


def new_rows(units=UNITS, offsets=OFFSETS):
    """With gaps, a row without values, and values far beyond the training rows."""
    x = ROWS + np.random.default_rng(1).normal(size=ROWS.shape)
    x[::7, 0], x[::11, 1], x[EMPTY] = np.nan, np.nan, np.nan
    x[4:7] += np.diag([300, -40, 12])
    return x * units + offsets


def trained(model, x=TABLE, y=None, epochs=3):
    model.fit(x, y, verbose=0, epochs=1 if "ELM" in type(model).__name__ else epochs)
    return model


def small_map(x=TABLE, **options):
    return trained(tfsom.SelfOrganizingMap(4, 5, seed=0, **options), x)


MODELS = {
    "euclidean": small_map,
    "cosine": lambda: small_map(metric="cosine", standardize=True),
    "manhattan": lambda: small_map(metric="manhattan", feature_weights=[1, 2, 0.5]),
    "unscaled map": lambda: small_map(standardize=False),
    "glvq": lambda: trained(tfsom.GLVQ(2, relevance=None, seed=0), y=LABELS),
    "diagonal": lambda: trained(tfsom.GLVQ([1, 3, 2], relevance="diagonal", seed=0), y=LABELS),
    "matrix": lambda: trained(tfsom.GLVQ(2, relevance="matrix", rank=2, seed=0), y=LABELS),
    "local": lambda: trained(tfsom.GLVQ(2, relevance="local", seed=0), y=LABELS),
    "unscaled glvq": lambda: trained(tfsom.GLVQ(2, standardize=False, seed=0), y=LABELS),
    "elm": lambda: trained(tfsom.ELMClassifier(seed=0), y=np.char.add(LABELS, "é")),
    "sine elm": lambda: trained(
        tfsom.ELMClassifier(20, activation="sin", C=10, seed=0), y=np.arange(201) // 67 / 10
    ),
    "regressor": lambda: trained(tfsom.ELMRegressor(seed=0), y=np.c_[TARGETS, TARGETS - 3e9]),
    "network": lambda: trained(tfsom.NetworkClassifier(8, seed=0), y=np.arange(201) // 67),
}


@functools.cache
def model_of(name):
    return MODELS[name]()


def assert_as_predicted(outputs, model, x):
    if isinstance(model, tfsom.SelfOrganizingMap):
        # Rounding decides between units that tie, as for the cosine of a single value.
        to_units, best = model.distances(x), model.predict(x)
        tied = np.sum(to_units <= to_units.min(axis=1, keepdims=True) + 1e-9, axis=1) > 1
        assert_array_equal(outputs["unit"][~tied], best[~tied])
        assert_allclose(outputs["distance"], model.anomaly_score(x), rtol=1e-4, atol=1e-5)
    elif isinstance(model, tfsom.ELMRegressor):
        assert_allclose(outputs["value"], model.predict(x), rtol=0, atol=1e-3)
    else:
        blank = {"U": "", "i": -1, "f": np.nan}[model.classes.dtype.kind]
        assert_array_equal(outputs["label"], np.ma.filled(model.predict(x), blank))
        assert_allclose(outputs["probabilities"], model.predict_proba(x), atol=1e-4)


@portable_formats
@pytest.mark.parametrize("name", MODELS)
def test_raw_rows_in_any_batch(name, format, tmp_path, caplog):
    model, x = model_of(name), new_rows()
    served = Served(model, format, tmp_path)
    assert served.inputs == {"x": np.float64}
    for rows in (x, x[:1], x[EMPTY:6]):
        assert_as_predicted(served(rows), model, rows)
    assert {len(own) for own in served(x[:0]).values()} == {0}
    assert not [record for record in caplog.records if record.levelname == "WARNING"]

    x[0, 2] = np.inf
    refused = served(x[:2])
    numbers = next(refused[key] for key in ("distance", "probabilities", "value") if key in refused)
    assert np.isnan(numbers).reshape(2, -1).all(axis=1).tolist() == [True, False]


@portable_formats
def test_ordinary_data_is_served_in_float32(format, tmp_path):
    model, x = fitted("auto elm"), np.float32(new_rows(1, 0))
    served = Served(model, format, tmp_path)
    assert (served.inputs, served(x)["value"].dtype) == ({"x": np.float32}, np.float32)
    assert_as_predicted(served(x), model, x)


def test_a_saved_model_of_timestamps_takes_float32_too(tmp_path):
    model, x = model_of("euclidean"), new_rows()
    assert_as_predicted(Served(model, "tf_saved_model", tmp_path)(x), model, x)
    loaded = tf.saved_model.load(tmp_path / "model")
    for rows in (x, x[1:3].tolist(), np.int64(x[1:3]), np.float32(x), tf.constant(x, tf.float32)):
        assert_as_predicted(loaded.serve(rows), model, np.asarray(rows))


@all_formats
def test_a_map_by_name_with_its_annotations(format, tmp_path):
    som, x = small_map(), new_rows()
    som.label_units(TABLE, LABELS)
    som.unit_labels[0] = None
    som.unit_clusters = np.arange(20) % 4 - 1
    som.set_anomaly_threshold(TABLE, 0.1)
    served = Served(som, format, tmp_path, by_name=True)
    names = ["length_m", "time", "distance_input" if format == "onnx" else "distance"]
    assert served.inputs == dict.fromkeys(names, np.float64)
    outputs = served(dict(zip(names, x.T, strict=True)))
    assert_as_predicted(outputs, som, x)
    assert_array_equal(outputs["cluster"], som.annotate(x)["cluster"])
    assert_array_equal(outputs["label"], som.predict_labels(x).filled(""))
    assert_array_equal(outputs["anomaly"], som.predict_anomalies(x))
    assert 0 < outputs["anomaly"].sum() < len(x)


@portable_formats
def test_named_clusters_and_labels_that_are_truth_values(format, tmp_path):
    som, x = small_map(ROWS), new_rows(1, 0)
    som.unit_clusters = ["low", "high", None, 7] * 5
    som.label_units(ROWS, LABELS == "a")
    outputs = Served(som, format, tmp_path)(x)
    assert outputs.keys() == {"unit", "distance", "cluster", "label"}
    names = np.array(["low", "high", "", "7"] * 5 + [""])
    assert_array_equal(outputs["cluster"], names[som.predict(x)])
    assert_array_equal(outputs["label"], som.predict_labels(x).astype(int).filled(-1))


@portable_formats
def test_columns_without_a_say(format, tmp_path):
    table = TABLE.assign(id=[f"row {n}" for n in range(201)], note=1e12 + ROWS[:, 0], flat=5.0)
    som = small_map(table, feature_weights={"note": 0})
    served = Served(som, format, tmp_path)
    assert "id" not in served.inputs
    columns = {name: np.full(201, np.inf) for name in served.inputs}
    columns |= {"length_m": table.iloc[:, 0], "time": table["time"], "flat": np.zeros(201)}
    columns |= dict.fromkeys(["distance", "distance_input"], table["distance"])
    assert_as_predicted(served(columns), som, table)


@portable_formats
def test_images_of_bytes_in_a_fixed_batch(format, tmp_path, rng):
    images = rng.integers(256, size=(60, 4, 4), dtype=np.uint8)
    som, spec = small_map(images), keras.InputSpec(shape=(2, 4, 4), dtype="uint8", name="image")
    served = Served(som, format, tmp_path, input_signature=[spec])
    assert_as_predicted(served({"image": images[:2]}), som, images[:2])


def test_units_that_a_float32_product_cannot_tell_apart(tmp_path):
    x = np.float32(ROWS + 3000 * (np.arange(201) % 2)[:, None])
    som = trained(tfsom.SelfOrganizingMap(8, 8, standardize=False, seed=0), x, epochs=10)
    assert_array_equal(Served(som, "litert", tmp_path)(x)["unit"], som.predict(x))


@portable_formats
def test_a_class_that_has_had_no_rows(format, tmp_path):
    glvq, x = tfsom.GLVQ(1, seed=0), new_rows(1, 0)
    glvq.partial_fit(ROWS, LABELS, classes=["a", "b", "c", "d"], verbose=0)
    assert_as_predicted(Served(glvq, format, tmp_path)(x), glvq, x)


@pytest.mark.parametrize("origin", [0, 1e-20, -0.3, 1.7e9 + 0.1, -(2.0**40), 1.7e18])
def test_sums_with_an_origin_in_integers(origin):
    origin = np.array([origin], float)
    steps = np.array([0, 1e-13, -1e-9, 1e-3, -0.49, 0.51, -1, -3, 1e6])[:, None] * (origin + 1e-22)
    x = np.r_[origin + steps, [[0], [np.nan], [np.inf]]]

    @tf.function(autograph=False)
    def there_and_back(x):
        with devices.exporting(devices.LITERT):
            return (moved := float64.minus(x, origin)), float64.plus(moved, origin)

    moved, back = map(np.asarray, there_and_back.get_concrete_function(x := tf.constant(x))(x))
    assert_allclose(moved, x - origin, rtol=1e-6)
    assert_allclose(back - origin, x - origin, rtol=1e-6)


@pytest.mark.parametrize("name", ["glvq", "elm", "network"])
def test_a_row_without_values_has_no_label(name):
    model, x = model_of(name), new_rows()
    empty = np.arange(len(x)) == EMPTY
    assert_array_equal(model.predict(x).mask, empty)
    assert_array_equal(np.isnan(model.predict_proba(x)).all(axis=1), empty)
    assert type(model.predict(x[~empty])) is np.ndarray
    assert model(x)["label"].numpy()[EMPTY] in (b"", -1)
    if name == "glvq":
        assert_array_equal(model.predict(x, min_margin=0).mask, empty)


def test_a_saved_model_gives_no_label_either(tmp_path):
    model, x = fitted("elm"), new_rows(1, 0)
    assert_as_predicted(Served(model, "tf_saved_model", tmp_path)(x), model, x)


def test_a_value_of_a_constant_column_is_no_value():
    model = trained(tfsom.NetworkClassifier(4), np.c_[np.ones(201), ROWS], LABELS)
    assert model.predict([[1, np.nan, np.nan, np.nan], [np.nan, np.nan, 0, 0]]).mask.tolist() == [
        1,
        0,
    ]


def test_scikit_learn_gets_the_answer_for_the_mean_row():
    estimator = tfsom.estimators.ELMClassifier(10, standardize=True).fit(ROWS, LABELS)
    x = np.array([[np.nan] * 3, ROWS.mean(axis=0)])
    assert_allclose(*estimator.predict_proba(x))
    assert type(found := estimator.predict(x)) is np.ndarray
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("classes", "blank", "wide"),
    [([0, 5], -1, -1), ([-1, 1], -2, -2), (np.uint8([0, 9]), 255, -1), ([False, True], False, -1)],
)
def test_the_blank_label(classes, blank, wide):
    classes = np.array(classes)
    assert_array_equal(
        labels.with_blank(classes), np.array([*classes, blank], classes.dtype), strict=True
    )
    assert labels.with_blank(classes, wide=True).tolist() == [*classes, wide]


@portable_formats
def test_what_cannot_be_exported_is_named_and_the_old_file_stays(format, tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(b"old")
    som, matrix = model_of("euclidean"), tf.TensorSpec([None, 3])
    dates = pd.date_range("2020-01-01", periods=201)
    exact = trained(tfsom.ELMRegressor(150, C=None, seed=0), ROWS[:, :1], TARGETS)
    for model, options, message in [
        (small_map(TABLE.assign(kind=LABELS)), {}, "'kind' is a category.*SavedModel"),
        (small_map(TABLE.assign(day=dates)), {}, "'day' is a time.*encode"),
        (tfsom.LanguageIdentifier.pretrained(), {}, "LanguageIdentifier.*SavedModel"),
        (exact, {}, "float32.*smaller `C`"),
        (small_map(ROWS * 1e60), {}, "float32.*nearer to 1"),
        (small_map(ROWS), {"by_name": True}, "column names"),
        (som, {"input_signature": [matrix, matrix]}, "Only a SavedModel"),
        (som, {"input_signature": [{"x": matrix, "value_weight": matrix}]}, "Only a SavedModel"),
        (som, {"input_signature": [tf.TensorSpec([None, 4])]}, "4 features"),
        (som, {"input_signature": [matrix], "by_name": True}, "not both"),
        (som, {"opset_version": 9}, "opset_version"),
        (tfsom.GLVQ(), {}, "not fitted"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.export(path, format, **options)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


def test_a_table_with_text_is_served_as_its_encoded_rows(tmp_path):
    som = small_map(table := TABLE.assign(kind=LABELS))
    signature = [tf.TensorSpec([None, 6], tf.float64)]
    served = Served(som, "litert", tmp_path, input_signature=signature)
    assert_as_predicted(served(som.encode(table)), som, table)


def test_the_ending_chooses_the_format(tmp_path, capsys, monkeypatch):
    som = model_of("euclidean")
    som.export(tmp_path / "map.tflite")
    assert (tmp_path / "map.tflite").read_bytes()[4:8] == b"TFL3"
    assert "It takes x: float64 (rows, 3)" in capsys.readouterr().out
    with pytest.raises(ValueError, match=r"end in \.tflite"):
        som.export(tmp_path / "map", "litert")
    monkeypatch.setitem(sys.modules, "tf2onnx", None)
    with pytest.raises(ImportError, match="pip install"):
        som.export(tmp_path / "map.onnx")
