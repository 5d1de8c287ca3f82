import json
import zipfile

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import tfsom
from tests.helpers import fitted, run_python


@pytest.fixture
def path(som, tmp_path):
    som.save(tmp_path / "som.keras")
    return tmp_path / "som.keras"


def edit_config(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    config = json.loads(members["config.json"])
    change(config)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"config.json": json.dumps(config)}).items():
            archive.writestr(name, content)


def test_opens_in_a_new_process(x, tmp_path):
    table = pd.DataFrame(x + 1.7e9, columns=["größe", "$b$", "c"])
    som = fitted(table, softmax_activity=True)
    som.save(tmp_path / "som.keras")
    table[["c", "größe", "$b$"]].to_pickle(tmp_path / "table")
    script = """import numpy, pandas, tfsom
numpy.save("activity", tfsom.load("som.keras").activity(pandas.read_pickle("table")))"""
    run_python("-c", script, cwd=tmp_path)
    assert_array_equal(np.load(tmp_path / "activity.npy"), som.activity(table))


@pytest.mark.parametrize("load", [tfsom.load, keras.models.load_model])
def test_options_survive(x, tmp_path, load):
    som = fitted(x, 2, 3, init=x[:6], decay="linear", final_radius=0, output_sensitivity=-2)
    som.save(tmp_path / "som.keras")
    loaded = load(tmp_path / "som.keras")
    assert loaded.get_config() == som.get_config()
    assert_array_equal(loaded.activity(x), som.activity(x))
    loaded.fit(x, epochs=5, verbose=0)
    assert_array_equal(loaded.output_weights, som.output_weights)


def test_a_failed_save_leaves_the_earlier_file(som, path, monkeypatch):
    def fill_disk(store):
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(som, "save_own_variables", fill_disk)
    with pytest.raises(OSError, match="No space"):
        som.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_damage_is_named_or_harmless(som, path, rng):
    whole = path.read_bytes()
    for length in (0, 10, len(whole) // 2, len(whole) - 5):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="damaged"):
            tfsom.load(path)
    place = whole.index(som.output_weights.tobytes()) + 9
    path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
    with pytest.raises(ValueError, match="checksum"):
        tfsom.load(path)


def test_a_newer_format_is_refused(path):
    edit_config(path, lambda saved: saved["config"].update(format_version=9, novelty=1))
    with pytest.raises(ValueError, match=r"format 9.*Upgrade"):
        tfsom.load(path)


def test_only_tfsom_models_are_made(path):
    edit_config(path, lambda saved: saved.update(module="builtins", registered_name="print"))
    with pytest.raises(ValueError, match="not a tfsom model"):
        tfsom.load(path)


def test_bad_paths(som, path):
    with pytest.raises(FileNotFoundError):
        tfsom.load(path.with_name("other.keras"))
    with pytest.raises(ValueError, match=r"\.keras"):
        som.save(path.with_suffix(".h5"))
    with pytest.raises(FileExistsError):
        som.save(path, overwrite=False)


def test_export(som, x, tmp_path):
    som.export(tmp_path / "served", verbose=False)
    rows = x.astype(np.float32)
    served = tf.saved_model.load(tmp_path / "served")
    assert_array_equal(served.serve(rows)["unit"], som.predict(rows))
