"""Every file is replaced whole or not at all, at local paths and at URLs."""

import os
import stat

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import tfsom
from tests.cases import ROWS, fitted, flat_weights
from tests.scale.test_faults import Killed, failing_in

resource = pytest.importorskip("resource")


def checkpoint(path, **options):
    fitted("som", 1, data=[ROWS + 1], callbacks=[keras.callbacks.ModelCheckpoint(path, **options)])


WRITERS = {
    "m.keras": lambda som, path: som.save(path),
    "m.weights.h5": lambda som, path: som.save_weights(path),
    "checkpoint.keras": lambda _, path: checkpoint(path),
    "checkpoint.weights.h5": lambda _, path: checkpoint(path, save_weights_only=True),
    "served": lambda som, path: som.export(path, verbose=False),
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", WRITERS)
def test_a_write_past_the_limit_of_a_file_leaves_the_earlier_one(som, name, tmp_path):
    WRITERS[name](som, tmp_path / name)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises(OSError, match="left as it was"):
            WRITERS[name](fitted("som"), tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield f"ram://{tmp_path.name}"
    assert os.listdir() == []


def test_models_and_weights_at_a_url(som, url):
    other = fitted("exact som")
    for model in (other, som):
        model.save(f"{url}/a/m.keras")
        model.save_weights(f"{url}/a/m.weights.h5")
    assert sorted(tf.io.gfile.listdir(f"{url}/a")) == ["m.keras", "m.weights.h5"]
    other.load_weights(f"{url}/a/m.weights.h5")
    for model in (tfsom.load(f"{url}/a/m.keras"), other):
        assert_array_equal(flat_weights(model), flat_weights(som))
    with pytest.raises(FileExistsError):
        som.save(f"{url}/a/m.keras", overwrite=False)
    with pytest.raises(FileNotFoundError):
        tfsom.load(f"{url}/a/none.keras")


def test_an_export_at_a_url(som, url):
    som.export(f"{url}/served", verbose=False)
    served = tf.saved_model.load(f"{url}/served")
    assert_array_equal(served.serve(np.float32(ROWS))["unit"], som.predict(np.float32(ROWS)))


def test_a_backup_at_a_url(url):
    with pytest.raises(Killed):
        fitted("som", backup_dir=url, callbacks=[failing_in(2)])
    assert tf.io.gfile.listdir(url) == ["backup.npz"]
    resumed = fitted("som", backup_dir=url, callbacks=[failing_in(1)])
    assert_array_equal(flat_weights(resumed), flat_weights(fitted("som")))
    assert tf.io.gfile.listdir(url) == []


def test_a_url_that_tensorflow_does_not_know(som):
    with pytest.raises(OSError, match=r"Cannot write .* 'unheard'"):
        som.save("unheard://a/m.keras")


def test_links_modes_and_other_files_stay(som, tmp_path):
    real, link = tmp_path / "real.keras", tmp_path / "link.keras"
    real.touch(0o600)
    link.symlink_to(real)
    som.save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
    som.export(tmp_path, verbose=False)
    assert_array_equal(tfsom.load(real).output_weights, som.output_weights)
    assert (tmp_path / "saved_model.pb").exists()


def test_other_formats_are_refused(som, tmp_path):
    with pytest.raises(ValueError, match=r"`format` must be .*'openvino'"):
        som.export(tmp_path / "m.xml", format="openvino")
    assert list(tmp_path.iterdir()) == []
