"""Raw tables: categories, times and gaps, from every library and in every model."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tfsom
from tests.helpers import fitted
from tfsom.core.data import text

_rng = np.random.default_rng(0)
GROUP = _rng.integers(3, size=300)
TABLE = pd.DataFrame(
    {
        "price $": 1e5 * (GROUP + 0.15 * _rng.normal(size=300)),
        "kind": np.array(["flat", "house", "plot"])[GROUP],
        "rooms": _rng.integers(1, 6, 300),
        "owner": [f"owner no. {number}" for number in range(300)],
        "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(_rng.integers(900, size=300), "D"),
    }
)
GAPPY = TABLE.copy()
for _row, _name in enumerate(["price $", "kind", "sold"]):
    GAPPY.loc[_row::10, _name] = None
NAMES = "price $", "kind=flat", "kind=house", "kind=plot", "rooms", "sold"
MODELS = {
    "som": lambda: tfsom.SelfOrganizingMap(seed=0),
    "glvq": lambda: tfsom.GLVQ(seed=0),
    "classifier": lambda: tfsom.ELMClassifier(40, seed=0),
    "regressor": lambda: tfsom.ELMRegressor(40, seed=0),
    "network": lambda: tfsom.NetworkClassifier(8, seed=0),
}


def as_tensors(table):
    return {
        "price $": tf.constant(table["price $"].to_numpy()),
        "kind": tf.constant(table["kind"].fillna("").tolist()),
        "rooms": tf.constant(table["rooms"].to_numpy(float)),
        "owner": tf.constant(table["owner"].tolist()),
        "sold": tf.constant(table["sold"].dt.strftime("%Y-%m-%d").fillna("").tolist()),
    }


FORMS = {
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "dict": lambda table: {name: table[name].to_numpy() for name in table},
    "categorical": lambda table: table.astype({"kind": "category"}),
    "nullable": lambda table: table.convert_dtypes(),
    "objects": lambda table: table.astype(object),
    "zoned": lambda t: t.assign(sold=t.sold.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "dates as text": lambda table: table.assign(sold=table.sold.dt.strftime("%Y-%m-%d")),
    "dataset": lambda table: tf.data.Dataset.from_tensor_slices(as_tensors(table)),
    "batches": lambda table: tf.data.Dataset.from_tensor_slices(as_tensors(table)).batch(64),
}


@pytest.fixture(scope="module")
def som():
    return fitted(GAPPY, epochs=30)


def test_the_encoding_is_that_of_pandas(som):
    seconds = (GAPPY.sold - pd.Timestamp(0)).dt.total_seconds()
    levels = pd.get_dummies(GAPPY.kind, dtype=float).where(GAPPY.kind.notna())
    assert_array_equal(som.encode(GAPPY), np.c_[GAPPY["price $"], levels, GAPPY.rooms, seconds])
    assert som.features.names == NAMES
    assert som.left_out == {"owner": "nearly all of its levels are rare"}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_map(som, form):
    x = FORMS[form](GAPPY)
    assert_allclose(fitted(x, epochs=30).output_weights, som.output_weights)
    assert_array_equal(som.predict(x), som.predict(GAPPY))


def test_a_category_counts_as_much_as_a_number(som):
    own = som.standardization
    variance = np.nanvar((som.encode(GAPPY) - own.center) / own.scale, axis=0)
    assert_allclose([variance[0], variance[1:4].sum(), *variance[4:]], 1)


def test_rare_levels_are_pooled_and_unseen_ones_missing():
    levels = ["a"] * 150 + ["b"] * 130 + [f"rare {number}" for number in range(20)]
    som = fitted(pd.DataFrame({"level": levels, "x": GROUP}))
    assert som.features.names == ("level=a", "level=b", "level=(other)", "x")
    found = som.encode({"level": [" b ", "rare 7", "new", None, ""], "x": [0] * 5})[:, :3]
    assert_array_equal(found, [[0, 1, 0], [0, 0, 1], *[[np.nan] * 3] * 3])
    assert "rare 7" not in str(som.get_build_config())


def test_numbers_as_levels_match_in_any_type():
    som = fitted(pd.DataFrame({"code": pd.Categorical(GROUP * 10), "x": GROUP}))
    for codes in ([10, 20], [10.0, 20.0], ["10", "20"]):
        assert_array_equal(som.encode({"code": codes, "x": [0, 0]})[:, :3], np.eye(3)[1:])
        as_tensor = som({"code": tf.constant(codes), "x": tf.constant([1, 2])})["unit"]
        assert_array_equal(as_tensor, som.predict({"code": codes, "x": [1, 2]}))


@pytest.mark.parametrize(
    "values",
    [
        ["3,5", "4,25"],
        ["12 kg", "7 kg"],
        ["1.5", "2", "3", "?"],
        ["$1,200", "$80"],
        ["3 kg", "500 g"],
    ],
)
def test_numbers_as_text_are_refused_unless_they_have_no_weight(values):
    table = TABLE.assign(size=np.resize(values, 300))
    for x in (
        table,
        tf.data.Dataset.from_tensor_slices({"size": table["size"].tolist(), "x": GROUP}),
    ):
        with pytest.raises(tfsom.DataError, match=r"'size' holds numbers as text.*Convert"):
            fitted(x)
    assert "size" in fitted(table, feature_weights={"size": 0}).left_out
    assert "size" not in fitted(table.astype({"size": "category"})).left_out


@pytest.mark.parametrize("values", [["1st", "2nd", "3rd"], ["2WD", "4WD"], ["10-19", "20-29"]])
def test_names_with_digits_are_levels(values):
    assert fitted(TABLE.assign(level=np.resize(values, 300))).features.width == 6 + len(values)


@pytest.mark.parametrize("column", [np.inf, np.nan, [[1]] * 300, 1e30 * GROUP], ids=range(4))
def test_a_column_of_weight_0_is_no_obstacle(column):
    table = TABLE.assign(extra=column)
    som = fitted(table, feature_weights={"extra": 0})
    assert_array_equal(som.predict(table), som.predict(TABLE))
    assert som.quantization_error(table) == pytest.approx(
        fitted(TABLE).quantization_error(TABLE), 0.05
    )


def test_close_numbers_are_different_levels():
    for codes in (1234.561 + 0.001 * GROUP, 10**17 + GROUP):
        table = pd.DataFrame({"code": pd.Categorical(codes)})
        assert_array_equal(fitted(table).encode(table), np.eye(3)[GROUP])


def test_any_column_name_can_be_served(tmp_path):
    columns = dict(
        zip(["class", "_id", "% fat", "a", "A"], _rng.normal(size=(5, 300)), strict=True)
    )
    som = fitted(columns | {"": TABLE.kind})
    assert not som.supports_jit
    som.export(tmp_path, verbose=False)
    served = tf.saved_model.load(str(tmp_path))
    inputs = served.signatures["serve"].structured_input_signature[1]
    assert set(inputs) == {"column_0", "id", "fat", "column_3", "column_4", "column_5"}


def test_dates_that_may_be_misread_are_refused(som):
    with pytest.raises(tfsom.DataError, match=r"'sold' holds dates as text.*to_datetime"):
        fitted(TABLE.assign(sold=TABLE.sold.dt.strftime("%d.%m.%Y")))
    with pytest.raises(tfsom.DataError, match="too large for seconds"):
        som.predict(TABLE.assign(sold=TABLE.sold.astype("int64")))
    columns = as_tensors(TABLE) | {"sold": tf.fill([300], "13/01/2020")}
    with pytest.raises(tfsom.DataError, match="13/01/2020"):
        som.predict(tf.data.Dataset.from_tensor_slices(columns))


def test_a_column_of_another_kind_is_named(som):
    for name, values in {"rooms": "many", "sold": "soon", "kind": 7}.items():
        with pytest.raises(tfsom.DataError, match=f"{name}.* is read as .*Convert"):
            som.predict(TABLE.assign(**{name: values}))
    with pytest.raises(tfsom.DataError, match=r"No column can be used.*owner"):
        fitted(TABLE[["owner"]])


@pytest.mark.parametrize(
    "form", ["polars", "arrow", "dict", "categorical", "objects", "zoned", "dates as text"]
)
def test_impute_answers_in_the_users_columns(som, form):
    given = FORMS[form](GAPPY)
    filled = som.impute(given)
    assert type(filled) is type(given)
    table = filled.to_pandas() if hasattr(filled, "to_pandas") else pd.DataFrame(filled)
    assert not table.isna().any(axis=None)
    assert (table.kind == TABLE.kind).mean() > 0.98
    assert list(table.owner) == list(TABLE.owner)
    known = ~np.isnan(som.encode(GAPPY))
    assert_array_equal(som.encode(filled)[known], som.encode(GAPPY)[known])
    assert_allclose(som.encode(filled)[:, -1], som.encode(som.impute(GAPPY))[:, -1], atol=86400)


def test_impute_keeps_a_level_that_it_does_not_know(som):
    assert list(som.impute(TABLE[:2].assign(kind=["barn", None])).kind) == ["barn", TABLE.kind[1]]


@pytest.mark.parametrize("form", ["polars", "arrow"])
def test_results_are_tables_of_the_same_library(som, form):
    given, expected = FORMS[form](GAPPY), som.means(GAPPY)
    assert (tuple(expected.columns), expected.sold.dtype.kind) == (NAMES, "M")
    means = som.means(given)
    assert type(means) is type(given)
    pd.testing.assert_frame_equal(means.to_pandas(), expected.reset_index(drop=True))
    pd.testing.assert_frame_equal(som.lookup(given, means).to_pandas(), som.lookup(GAPPY, expected))
    targets = FORMS[form](pd.DataFrame({"a": GROUP, "b": -GROUP}))
    elm = tfsom.ELMRegressor(30, seed=0)
    elm.fit(given, targets, verbose=0)
    assert elm.score(given, targets.select(["b", "a"])) > 0.9


@pytest.mark.parametrize("name", MODELS)
def test_every_model_learns_saves_and_serves_a_raw_table(name, tmp_path, capsys):
    model = MODELS[name]()
    model.fit(GAPPY, GROUP, validation_split=0.2)
    assert "Left out, since nearly all of its levels are rare: 'owner'" in capsys.readouterr().out
    answers = model.predict(GAPPY)
    if name == "som":
        model.label_units(GAPPY, GROUP)
    assert (
        np.mean(np.round(model.predict_labels(GAPPY) if name == "som" else answers) == GROUP) > 0.95
    )
    assert_allclose(model.predict(GAPPY.drop(columns="owner").iloc[:, ::-1]), answers)
    assert_allclose(model.predict(GAPPY.to_numpy()), answers)

    model.save(tmp_path / "m.keras")
    loaded = tfsom.load(tmp_path / "m.keras")
    assert loaded.features == model.features
    assert_allclose(loaded.predict(GAPPY), answers)

    loaded.export(tmp_path / "served", verbose=False)
    columns = {key: own for key, own in as_tensors(GAPPY).items() if key != "owner"}
    columns["sold"] = tf.constant(model.encode(GAPPY)[:, -1])
    key = {"som": "unit", "regressor": "value"}.get(name, "label")
    served = tf.saved_model.load(str(tmp_path / "served"))
    for outputs in (served.serve(columns), model(as_tensors(GAPPY)), model(GAPPY)):
        assert_allclose(outputs[key], answers, atol=1e-6)


@pytest.mark.parametrize("name", tfsom.estimators.__all__)
@pytest.mark.parametrize("form", ["polars", "categorical"])
@pytest.mark.filterwarnings("error::UserWarning")
def test_the_estimators_take_raw_tables(name, form):
    x, estimator = FORMS[form](GAPPY), getattr(tfsom.estimators, name)(random_state=0)
    assert estimator.fit(x, GROUP).score(x, GROUP) > (-1 if name == "SOM" else 0.9)
    assert list(estimator.feature_names_in_) == list(TABLE)


def test_a_new_fit_finds_new_levels_and_a_partial_fit_keeps_the_old():
    som, other = fitted(TABLE), TABLE.assign(kind=np.resize(["barn", "flat"], 300))
    som.partial_fit(other)
    assert som.features.names == NAMES
    som.fit(other, verbose=0)
    assert som.features.names[1:4] == ("kind=barn", "kind=flat", "rooms")
    assert som.output_weights.shape == (20, 5)


def test_planes_relevances_and_the_summary_are_named(som, capsys):
    planes = tfsom.plots.component_planes(som, ["kind", "sold"])
    assert [panel.get_title() for panel in planes.child_axes] == [*NAMES[1:4], "sold"]
    glvq = tfsom.GLVQ(relevance="diagonal")
    glvq.fit(GAPPY, GROUP, verbose=0)
    assert tfsom.plots.relevances(glvq).get_xticklabels()[1].get_text() == "kind=flat"
    tfsom.plots.decision_regions(glvq, GAPPY, GROUP)
    som.summary()
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"codebook (20, 6) float64 120", "kind 3 levels"} <= set(lines)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.datetimes(datetime.datetime(1000, 1, 1)), st.integers(-720, 840))
def test_dates_as_text_are_read_as_python_reads_them(moment, minutes):
    moment = moment.replace(tzinfo=datetime.timezone(datetime.timedelta(minutes=minutes)))
    found = text.seconds(tf.constant([moment.isoformat(), "no date"])).numpy()
    assert_allclose(found, [moment.timestamp(), np.nan], rtol=0, atol=1e-4)
