import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_swiss_roll
from sklearn.manifold import trustworthiness
from sklearn.model_selection import train_test_split

import tfsom
from tests.helpers import fitted


@pytest.fixture(scope="module")
def table():
    rng, town = np.random.default_rng(0), np.arange(400) % 2 == 0
    columns = {
        "price": np.where(town, 900_000, 200_000) + rng.normal(0, 30_000, 400),
        "share": rng.normal(size=400),
        "place": np.where(town, "town", "farm"),
        "built": pd.Timestamp("2000-01-01")
        + pd.to_timedelta(4000 * town + rng.integers(0, 900, 400), "D"),
    }
    found = pd.DataFrame(columns, index=np.arange(400) + 1000)
    found.loc[found.index[::9], "share"] = np.nan
    return found


@pytest.fixture(scope="module")
def som(table):
    model = fitted(table, 6, 8, epochs=30)
    model.cluster_units(2, table)
    model.cluster_names = dict(
        zip(model.predict_clusters(table[:2]), ["city", "land"], strict=True)
    )
    model.label_units(table, "place")
    model.set_anomaly_threshold(table)
    return model


def test_a_description_speaks_in_the_users_columns(som, table):
    found, city = som.describe(table).loc["city"], table[table["place"] == "town"]
    assert (found["rows"], found["share_"], found["place"]) == (200, 0.5, "town")
    assert found[["price", "share"]].tolist() == pytest.approx(
        city[["price", "share"]].mean().tolist()
    )
    assert abs(found["built"] - city["built"].mean()) < pd.Timedelta(1, "s")
    others = table.loc[table["place"] == "farm", "price"].mean()
    assert f"price high ({found['price']:,.0f} vs {others:,.0f})" in found["sets_apart"]
    assert "place=town (100% vs 0%)" in found["sets_apart"]
    assert "built late" in found["sets_apart"]


def test_an_annotation_names_what_is_odd(som, table):
    rows = table[1:5].assign(share=[0, 9, 0, np.nan], price=[2e5, 9e5, -9e5, np.nan])
    rows.loc[1004, ["place", "built"]] = None
    found = som.annotate(rows)
    assert found.index.equals(rows.index)
    assert found["odd_columns"].tolist()[1:] == ["share high", "price low", ""]
    assert found["anomaly"].tolist() == [False, True, True, False]
    assert found.loc[1001, ["cluster", "label"]].tolist() == ["land", "farm"]
    assert found.loc[1004, "unit"] == -1
    assert found.loc[1004, ["row", "cluster", "label", "anomaly_score"]].isna().all()


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, lambda own: pa.table(own.reset_index(drop=True))]
)
def test_every_library_gets_its_own_tables(som, table, convert):
    other = convert(table)
    for method, arguments in {
        "describe": [],
        "annotate": [],
        "crosstab": ["place"],
        "typical_rows": [],
    }.items():
        found, expected = (getattr(som, method)(own, *arguments) for own in (other, table))
        assert type(found) is type(other)
        expected = expected.reset_index(drop=expected.index.name is None)
        pd.testing.assert_frame_equal(
            nw.from_native(found).to_pandas(), expected, check_dtype=False
        )


def test_streams_and_sparse_rows_are_described_as_arrays_are(x, monkeypatch):
    som = fitted(x)
    som.cluster_units(3)
    expected = [som.describe(x), som.annotate(x), som.typical_rows(x, 3, by="cluster")]
    monkeypatch.setattr("tfsom.core.data.rows.MAX_BATCH_ROWS", 50)
    for rows in tf.data.Dataset.from_tensor_slices(x).batch(7), scipy.sparse.csr_array(x):
        found = [som.describe(rows), som.annotate(rows), som.typical_rows(rows, 3, by="cluster")]
        for own, other in zip(found, expected, strict=True):
            frames = (pd.DataFrame(part | {"x": 0}) for part in (own, other))
            pd.testing.assert_frame_equal(*frames, atol=1e-6)
    assert_array_equal(expected[2]["x"], x[expected[2]["position"]])


def test_typical_rows_lie_in_the_middle_of_their_cluster(som, table):
    found = som.typical_rows(table, 3, by="cluster")
    pd.testing.assert_frame_equal(found.drop(columns="cluster"), table.loc[found.index])
    assert_array_equal(found["cluster"], som.predict_clusters(found))
    assert len(found) == 6
    assert found["share"].abs().max() < 0.5


def test_columns_can_be_given_by_name(som, table):
    assert_array_equal(som.means(table, "price"), som.means(table, table["price"]))
    found = som.means(table, ["price", "place"], by="cluster")
    assert (
        found.loc["city", "place=town"]
        == som.means(table, "place", by="cluster").loc["city", "place=town"]
        == 1
    )
    with pytest.raises(tfsom.DataError, match="no column 'cost'"):
        som.means(table, "cost")


@pytest.mark.parametrize("dtype", [object, "category", "string", "Int64", float])
def test_rows_without_a_label_have_no_vote(x, dtype):
    som, y = fitted(x), pd.Series(np.repeat([1, 2, 3], 67))
    labels = y.astype(dtype).where(y.index % 5 == 0)
    som.label_units(x, labels)
    assert np.mean(som.predict_labels(x).astype(float) == y) > 0.98
    assert som.label_counts(x, labels)[1].sum() == 41


def test_a_lookup_has_a_value_for_units_without_rows(x):
    som = fitted(x, 10, 10, epochs=30)
    for values in x[::5, 0], pd.DataFrame(x[::5, :1]):
        means = som.means(x[::5], values)
        assert np.isnan(np.asarray(means)).mean() > 0.5
        assert np.abs(np.ravel(som.lookup(x, means)) - x[:, 0]).mean() < 0.7


@pytest.mark.parametrize("options", [{}, {"topology": "hexagonal", "boundary": "toroid"}])
def test_coordinates_keep_neighbors_better_than_units_do(options, rng):
    x = make_swiss_roll(800, random_state=0)[0]
    som = fitted(x, 8, 8, epochs=30, **options)
    cells = som.grid.positions()[som.predict(x)] + rng.normal(0, 1e-6, (800, 2))
    assert trustworthiness(x, som.coordinates(x)) > trustworthiness(x, cells)


def test_coordinates_follow_a_flat_map():
    weights = np.argwhere(np.ones((5, 5)))
    som = fitted(weights, 5, 5, epochs=0, init=weights)
    rows = np.array([[2.1, 2.9], [0.2, 3.8], [np.nan, np.nan]])
    assert_allclose(som.coordinates(rows), rows, atol=0.03)


@pytest.mark.parametrize("size", [None, 20, 40])
def test_a_threshold_from_training_rows_holds_for_new_ones(size, tmp_path):
    old, new = train_test_split(load_digits().data, test_size=0.4, random_state=3)
    fitted(old, size, size, epochs=30).save(tmp_path / "som.keras")
    som = tfsom.load(tmp_path / "som.keras")
    for rows in old, old[::2].astype(np.float32):
        som.set_anomaly_threshold(rows, 0.05)
        assert 0.005 < som.predict_anomalies(new).mean() < 0.09
    som.set_anomaly_threshold(new, 0.05)
    assert som.predict_anomalies(new).mean() == pytest.approx(0.05, abs=0.005)


def test_the_threshold_ignores_the_scale_of_weights_and_copies_of_rows():
    old, new = train_test_split(load_digits().data, test_size=0.4, random_state=3)
    for rows, weight in (old, 1e-3), (old, 100), (np.tile(old, (3, 1)), 1):
        som = fitted(rows, 16, 16, epochs=30, fit={"sample_weight": np.full(len(rows), weight)})
        for given in old, rows:
            som.set_anomaly_threshold(given, 0.05)
            assert 0.02 < som.predict_anomalies(new).mean() < 0.09


def test_a_description_shows_the_digits_that_differ_and_no_contradiction(rng):
    second = np.arange(600) >= 300
    table = pd.DataFrame({"lat": 52.52 + 0.002 * second, "t": 10.0 + 10 * second})
    table += rng.normal(size=(600, 2)) * [1e-4, 1]
    table.loc[597:, "t"] = -9999
    som = fitted(table, epochs=30, feature_weights={"t": 0.001})
    som.unit_clusters = som.output_weights[:, 0] > 52.521
    assert som.describe(table).loc[1, "sets_apart"] == "lat high (52.522 vs 52.52)"
