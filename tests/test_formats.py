"""What released versions stored must keep opening. Never write the fixtures again."""

import json
import shutil
import zipfile

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tfsom
from tests.cases import CASES, MODELS, ROWS, fitted
from tests.helpers import ROOT

FORMAT_1, FORMAT_2 = (ROOT / "tests" / f"format-{number}" for number in (1, 2))


def file_name(name):
    return name.replace(" ", "-")


def assert_answers_as_released(model, name, folder=FORMAT_1, x=None):
    expected = json.loads((folder / "expected.json").read_text())[name]
    answers = model(expected.pop("x", x))
    for key in expected:
        value = answers[key]
        if value.dtype == tf.string:
            assert value.numpy().astype(str).tolist() == expected[key]
        else:
            assert_allclose(value, expected[key], atol=1e-5)


@pytest.mark.parametrize("load", [tfsom.load, keras.models.load_model])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_the_answers_that_it_gave(name, load):
    assert_answers_as_released(load(FORMAT_1 / f"{file_name(name)}.keras"), name)


@pytest.mark.parametrize("load", [tfsom.load, keras.models.load_model])
def test_a_model_that_was_compiled_opens(load):
    assert load(FORMAT_1 / "compiled-glvq.keras").score(*CASES["glvq"][1]) > 0.9


@pytest.mark.parametrize("name", MODELS)
def test_a_newer_format_is_refused(name, tmp_path):
    path = tmp_path / "new.keras"
    with (
        zipfile.ZipFile(FORMAT_1 / f"{file_name(name)}.keras") as old,
        zipfile.ZipFile(path, "w") as new,
    ):
        for member in old.namelist():
            content = old.read(member)
            new.writestr(member, content.replace(b'"format_version": 1', b'"format_version": 9'))
    with pytest.raises(ValueError, match="saved in format 9"):
        tfsom.load(path)


@pytest.mark.parametrize("name", ["colour", "grey"])
def test_a_compressed_image_decodes_as_it_did(name):
    image = tfsom.codec.decompress((FORMAT_1 / f"{name}.tsom").read_bytes())
    assert_array_equal(image, np.load(FORMAT_1 / "decoded.npz")[name])


def backup_in(folder, name):
    """Puts a backup from after two epochs there, and returns its losses and its weights."""
    shutil.copy(FORMAT_1 / "backups" / f"{file_name(name)}.npz", folder / "backup.npz")
    with np.load(folder / "backup.npz") as file:
        header = json.loads(file["header"].item())
        weights = [file[f"weights{place}"] for place in range(header["sizes"]["weights"])]
    return header["history"]["loss"], weights


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name][2] > 2])
def test_a_backup_goes_on_from_its_weights_and_epoch(name, tmp_path):
    (losses, weights), begun = backup_in(tmp_path, name), {}
    watch = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda epoch, _: begun.update({epoch: watch.model.get_weights()})
    )
    history = fitted(name, backup_dir=tmp_path, callbacks=[watch]).history.history
    assert list(begun) == list(range(2, CASES[name][2]))
    largest = np.argmax([weight.size for weight in weights])
    assert_allclose(begun[2][largest], weights[largest], atol=1e-6)
    assert history["loss"][:2] == losses
    assert history["loss"][-1] <= losses[-1]


def test_the_backup_of_a_partial_fit_counts_its_rows_once(tmp_path):
    backup_in(tmp_path, "partial som")
    resumed, unbroken = (tfsom.load(FORMAT_1 / "som.keras") for _ in range(2))
    for som in (resumed, unbroken):
        som.partial_fit(ROWS + 1, epochs=3, backup_dir=tmp_path)
    assert_allclose(resumed.output_weights, unbroken.output_weights, atol=1e-5)


def test_a_backup_is_refused_under_other_options_or_rows(tmp_path):
    backup_in(tmp_path, "som")
    with pytest.raises(ValueError, match="differs in: exact, standardize"):
        fitted("exact som", backup_dir=tmp_path)
    with pytest.raises(ValueError, match="differs in: the data's rows"):
        fitted("som", data=[ROWS + 5], backup_dir=tmp_path)


@pytest.fixture(scope="module")
def table():
    return pd.read_csv(FORMAT_2 / "table.csv")


@pytest.mark.parametrize("path", sorted(FORMAT_2.glob("*.keras")), ids=lambda path: path.stem)
def test_a_model_of_format_2_gives_the_answers_that_it_gave(path, table):
    assert_answers_as_released(tfsom.load(path), path.stem, FORMAT_2, table[::25])


def test_format_2_keeps_what_later_calls_need(table):
    x, som = table.iloc[:, :4], tfsom.load(FORMAT_2 / "som.keras")
    saved = som.anomaly_threshold
    assert som.set_anomaly_threshold(x, 0.2) == pytest.approx(saved, rel=0.01)
    for name in "partial-glvq", "partial-elm":
        model = tfsom.load(FORMAT_2 / f"{name}.keras")
        model.partial_fit(x[1:60:2], table["label"][1:60:2])
        assert model.score(x, table["label"]) > 0.9


@pytest.mark.parametrize("path", sorted(FORMAT_2.glob("backups/*")), ids=lambda path: path.stem)
def test_a_backup_of_format_2_goes_on(path, tmp_path):
    shutil.copy(path, tmp_path / "backup.npz")
    with np.load(path) as file:
        losses = json.loads(file["header"].item())["history"]["loss"]
    name = path.stem.replace("-", " ")
    history = fitted(name, backup_dir=tmp_path).history.history
    assert history["loss"][: len(losses)] == losses
    assert len(history["loss"]) == CASES[name][2]
    assert history["loss"][-1] <= losses[-1]
