import base64
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import tensorflow as tf
from playwright.sync_api import expect
from sklearn.datasets import load_digits

import tfsom
from tests.explorer.conftest import FORMULA, MARKUP
from tests.helpers import fitted, with_weights


@pytest.fixture(scope="module", params=[{}, {"topology": "hexagonal", "boundary": "toroid"}])
def som(request, table):
    model = fitted(table, 6, 8, epochs=30, **request.param)
    model.cluster_units(3, table)
    model.cluster_names = model.describe(table)["place"].tolist()
    model.label_units(table, "place")
    return model


@pytest.fixture
def shown(page, som, table, tmp_path):
    tfsom.explore(som, table, title=MARKUP).save(tmp_path / "map.html")
    page.goto((tmp_path / "map.html").as_uri())
    return page


def spot(page, som, unit):
    """The middle of a unit's cell, on the screen."""
    box, grid = page.locator("#map").bounding_box(), som.grid
    cell = box["width"] / (grid.n + 0.5 * grid.hexagonal)
    down, across = grid.positions()[unit] - [(grid.m - 1) * grid.row_height / 2, -0.5]
    return box["x"] + cell * across, box["y"] + box["height"] / 2 + cell * down


def test_the_pointer_finds_each_unit_and_its_rows(shown, som, table):
    hits = som.hits(table).ravel()
    for unit in range(0, 48, 5):
        shown.mouse.move(*spot(shown, som, unit))
        assert shown.inner_text("#pointed").startswith(
            f"Row {unit // 8}, column {unit % 8} · {hits[unit]:.0f} row"
        )
    shown.mouse.move(*spot(shown, som, unit := hits.argmax()))
    rows = som.annotate(table).query("unit == @unit")["anomaly_score"]
    assert shown.locator(".typical tbody th").all_inner_texts() == [
        *map(str, rows.nsmallest(3).index)
    ]
    assert shown.inner_text(".oddest tbody th") == str(rows.idxmax())
    assert f"{table.loc[rows.idxmax(), 'price']:.0f}" in shown.inner_text(".oddest tbody tr")
    assert "owner " not in shown.content()


def test_a_dragged_selection_is_summed_and_saved(shown, som, table):
    shown.mouse.move(*spot(shown, som, 1))
    shown.mouse.down()
    shown.mouse.move(*spot(shown, som, 20), steps=4)
    shown.mouse.up()
    shown.keyboard.down("Shift")
    shown.mouse.click(*spot(shown, som, 47))
    middle = [9, 10, 11] if som.grid.hexagonal else [9, 10, 11, 12]
    inside = np.isin(som.predict(table), units := [1, 2, 3, 4, *middle, 17, 18, 19, 20, 47])
    assert shown.inner_text("#selection") == f"{len(units)} units"
    assert shown.inner_text("#size").startswith(f"{inside.sum()} rows")

    with shown.expect_download() as download:
        shown.click("#save")
    saved = pd.read_csv(download.value.path(), index_col=0, encoding="utf-8-sig")
    assert float(saved.iloc[0, 0]) == inside.sum()
    for name, line in {"price": "price", FORMULA: f"'{FORMULA}"}.items():
        here, others = table[name][inside].mean(), table[name][~inside].mean()
        assert saved.loc[line].astype(float).tolist() == pytest.approx(
            [here, others, (here - others) / table[name].std(ddof=0)], rel=1e-5, abs=1e-3
        )
    assert (
        abs(
            pd.Timestamp(saved.loc["built"].iloc[0]) - table["built"][inside].mean()
        ).total_seconds()
        < 60
    )


def test_clusters_are_listed_and_text_stays_text(shown, som, table):
    described = som.describe(table)
    assert shown.locator("#clusters b").all_inner_texts() == som.cluster_names
    assert shown.locator("#clusters .faint").all_inner_texts() == described["sets_apart"].tolist()
    shown.locator("#clusters button").nth(som.cluster_names.index(MARKUP)).click()
    assert shown.inner_text("#selection") == f"Cluster {MARKUP}"
    assert shown.inner_text("#size").startswith("300 rows, 33% of all")
    assert f"place={MARKUP}\t100%\t0%" in shown.inner_text(".effects")
    assert shown.title() == shown.inner_text("h1") == MARKUP
    assert shown.locator("img").count() == 0


def test_the_keyboard_does_what_the_pointer_does(shown, som):
    shown.focus("#map")
    for key in "ArrowDown", "ArrowDown", "ArrowRight", "Enter":
        shown.keyboard.press(key)
    assert shown.inner_text("#selection") == "Unit at row 1, column 1"
    shown.keyboard.press("Shift+ArrowRight")
    assert shown.inner_text("#selection") == "2 units"
    shown.keyboard.press("c")
    assert shown.inner_text("#selection") == f"Cluster {som.unit_clusters[1, 2]}"
    shown.keyboard.press("Escape")
    expect(shown.locator("#clear")).to_be_disabled()


def test_every_layer_colors_the_cells(shown, som):
    names = shown.locator("#layer option").all_inner_texts()
    assert names[:6] == ["U-matrix", "Hits", "Anomaly rate", "Clusters", "Labels", "price"]
    pictures = set()
    for name in names:
        shown.select_option("#layer", label=name)
        pictures.add(shown.evaluate("cells.toDataURL()"))
    assert len(pictures) >= len(names) - 1

    shown.click("#planes button:has-text('price')")
    dearest, box = som.output_weights[:, 0].argmax(), shown.locator("#map").bounding_box()
    place = np.subtract(spot(shown, som, dearest), [box["x"], box["y"]]).tolist()
    pixel = shown.evaluate(
        "at => [...cells.getContext('2d').getImageData(...at, 1, 1).data]", place
    )
    assert pixel == [253, 231, 37, 255]  # the top of viridis
    assert f"{som.output_weights[dearest, 0]:,.0f}" in shown.inner_text("#legend")


def test_it_fits_a_phone_and_asks_for_nothing(page, som, table, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    tfsom.explore(som, table).save(tmp_path / "map.html")
    page.goto((tmp_path / "map.html").as_uri())
    page.click("#clusters button")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert len(requests) == 1


def test_images_show_as_images_in_a_notebook(page):
    images = load_digits().images[:400]
    som = fitted(images, 5, 5)
    page.set_content(tfsom.explore(som, images)._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("#map").click(position={"x": 20, "y": 20})
    typical = frame.locator(".typical canvas").first
    pixels = typical.evaluate("own => [...own.getContext('2d').getImageData(0, 0, 8, 8).data]")
    expected = som.typical_rows(images)["x"][0].ravel() / 16 * 255
    np.testing.assert_allclose(pixels[::4], expected, atol=1)


def test_without_rows_the_page_gives_none_away(table):
    lone = table.assign(price=np.where(table.index == 5000, 3_141_592, table["price"]))
    lone["bonus"] = pd.Series({5001: 12345.0, 5002: 777.0})
    som = fitted(lone, 12, 12, epochs=30)
    assert '"3141592"' in tfsom.explore(som, lone).html
    explorer = tfsom.explore(som, lone, rows=False)
    assert '"3141592"' not in explorer.html
    packed = [own[key] for own in explorer.data["features"] for key in ("means", "values")]
    numbers = [
        np.frombuffer(base64.b64decode(own["float32"]), "<f4") + own["offset"] for own in packed
    ]
    assert not np.isclose(np.reshape(numbers, (-1, 1)), [3_141_592, 12345, 777], rtol=1e-3).any()
    assert som.unit_clusters is som.anomaly_threshold is None


def test_the_page_of_a_large_map_stays_small(rng):
    x = pd.DataFrame(rng.normal(size=(12_000, 50)) * 1234.5).add_prefix("a column named ")
    som = with_weights(x[:2500], 50, 50, standardize=False)
    som.unit_clusters = np.arange(2500) // 500
    explorer = tfsom.explore(som, x)
    assert len(explorer.html.encode()) < 5e6
    assert len(explorer.data["features"]) == 50


def test_any_kind_of_rows_will_do(table, rng):
    som = fitted(table)
    expected = tfsom.explore(som, table.reset_index(drop=True)).data
    assert tfsom.explore(som, pl.from_pandas(table)).data == expected
    numbers = table[["price", FORMULA]].to_numpy()
    som, stream = fitted(numbers), tf.data.Dataset.from_tensor_slices(numbers).batch(50)
    assert tfsom.explore(som, stream).data == tfsom.explore(som, numbers).data

    words = scipy.sparse.random_array((200, 3000), density=0.01, rng=rng, format="csr")
    data = tfsom.explore(fitted(words, metric="cosine"), words).data
    assert json.loads(json.dumps(data, allow_nan=False))["features"][0]["name"].startswith(
        "feature "
    )
    with pytest.raises(ValueError, match="no image of shape"):
        tfsom.explore(som, numbers, image_shape=(8, 8))
