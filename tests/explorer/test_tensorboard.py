import contextlib
import gzip
import json
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect
from tensorboard.plugins.hparams import plugin_data_pb2

import tfsom
from tests.explorer.conftest import MARKUP
from tests.helpers import fitted
from tests.test_summaries import read_events, values_of


@pytest.fixture(scope="module")
def logs(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    # The first is replaced by a shorter fit in the same folder.
    for run, epochs, rows in (
        ("with rows", 5, False),
        ("with rows", 3, True),
        ("long & plain", 14, False),
    ):
        callbacks = [tfsom.TensorBoard(folder / run, rows=rows)]
        fitted(table, 4, 5, epochs=epochs, fit={"callbacks": callbacks, "validation_data": table})
    return folder


@contextlib.contextmanager
def tensorboard(folder, *options):
    command = [sys.executable, "-m", "tensorboard.main", f"--logdir={folder}", "--port=0"]
    with subprocess.Popen(
        [*command, "--host=127.0.0.1", *options], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            yield next(
                found[0] for line in server.stderr if (found := re.search(r"http://127\S+", line))
            )
        finally:
            server.terminate()


@pytest.mark.parametrize(
    "options", [["--load_fast=true"], ["--load_fast=false", "--path_prefix=/a/b"]]
)
def test_the_map_tab(page, logs, table, options):
    with tensorboard(logs, *options) as address:
        # The tab appears only once TensorBoard has read the runs.
        for _ in range(100):
            if len(page.request.get(f"{address}data/plugin/tfsom_map/runs").json()) == 2:
                break
            page.wait_for_timeout(200)
        page.goto(address)
        page.get_by_role("tab", name="Map").click(timeout=60_000)
        tab = page.frame_locator("iframe")
        expect(tab.locator("h1")).to_have_text("long & plain, epoch 14", timeout=60_000)
        expect(tab.locator("#holds")).to_contain_text("no single rows")
        expect(tab.locator("#clusters")).to_contain_text(MARKUP)

        last = tab.locator("#cells").evaluate("own => own.toDataURL()")
        tab.locator("#map").click(position={"x": 20, "y": 20})
        tab.locator("#epoch").fill("1")
        expect(tab.locator("h1")).to_have_text("long & plain, epoch 2")
        assert tab.locator("#cells").evaluate("own => own.toDataURL()") != last
        expect(tab.locator("#selection")).to_have_text("Unit at row 0, column 0")

        tab.locator("#run").select_option("with rows")
        expect(tab.locator("h1")).to_have_text("with rows, epoch 3")
        expect(tab.locator(".typical")).to_contain_text("price")
        tab.locator("#play").click()
        expect(tab.locator("h1")).to_have_text("with rows, epoch 1")
        expect(tab.locator("h1")).to_have_text("with rows, epoch 3")

        query = {"allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 9}
        answer = page.request.post(
            f"{address}data/plugin/hparams/session_groups", data=json.dumps(query)
        )
        for group in answer.json()["sessionGroups"]:
            assert group["hparams"]["m"] == 4
            assert "final/val_loss" in {own["name"]["tag"] for own in group["metricValues"]}
        assert answer.json()["totalSize"] == 2


def test_a_long_fit_writes_a_bounded_number_of_maps_and_no_rows(x, tmp_path):
    fitted(x, epochs=70, fit={"callbacks": [tfsom.TensorBoard(tmp_path)]})
    maps = [steps for (plugin, _), steps in read_events(tmp_path).items() if plugin == "tfsom_map"]
    assert 20 < len(maps) <= 31
    for (blob,) in (value for steps in maps for value in steps.values()):
        assert json.loads(gzip.decompress(blob))["examples"] is None


def test_validation_shares_the_tags_of_training(logs):
    training, validation = (
        read_events(logs / "long & plain" / part) for part in ("", "validation")
    )
    assert validation["scalars", "loss"] == training["scalars", "val_loss"]


def test_hparams_has_the_options_and_the_scores_of_the_best_epoch(x, tmp_path):
    y, glvq = x[:, 0] > x[:, 1], tfsom.GLVQ(seed=0, stop_by=2)
    glvq.fit(x, y, validation_data=(x, ~y), callbacks=[tfsom.TensorBoard(tmp_path)], verbose=0)
    (final,) = read_events(tmp_path)["scalars", "final/val_loss"].values()
    assert final == pytest.approx(glvq.evaluate(x, ~y)[0], rel=1e-4)
    (own,) = (value for _, value in values_of(tmp_path) if "hparams" in value.tag)
    content = plugin_data_pb2.HParamsPluginData.FromString(own.metadata.plugin_data.content)
    options = content.session_start_info.hparams
    assert (options["model"].string_value, options["stop_by"].number_value) == ("GLVQ", 2)
    assert options["prototypes_per_class"].string_value == str(glvq.prototypes_per_class)
