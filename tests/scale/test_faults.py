import errno
import os
import signal
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import tfsom
from tests.cases import CASES, ROWS, fitted, flat_weights
from tests.helpers import ROOT


class Killed(BaseException):
    pass


def failing_in(epoch, error=Killed):
    """Fails when the epoch has changed the weights, and before it counts as finished."""

    def fail(number, logs):
        if number == epoch:
            raise error

    return keras.callbacks.LambdaCallback(on_epoch_end=fail)


@pytest.mark.parametrize("name", CASES)
def test_a_resumed_fit_ends_where_an_unbroken_one_does(name, tmp_path):
    last, ran = CASES[name][2] - 1, []
    with pytest.raises(Killed):
        fitted(name, backup_dir=tmp_path, callbacks=[failing_in(last)])
    counter = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, _: ran.append(epoch))
    resumed, unbroken = fitted(name, backup_dir=tmp_path, callbacks=[counter]), fitted(name)
    assert ran == [last]
    assert_array_equal(flat_weights(resumed), flat_weights(unbroken))
    assert resumed.history.history["loss"] == unbroken.history.history["loss"]
    assert list(tmp_path.iterdir()) == []


def test_a_backup_keeps_the_seed_and_the_place_in_an_endless_stream(tmp_path):
    options = {
        "data": [tf.data.Dataset.from_tensor_slices(ROWS).repeat().batch(16)],
        "steps_per_epoch": 9,
    }
    keras.utils.set_random_seed(1)
    unbroken = fitted("exact som", None, **options)
    keras.utils.set_random_seed(1)
    with pytest.raises(Killed):
        fitted("exact som", None, backup_dir=tmp_path, callbacks=[failing_in(2)], **options)
    assert_array_equal(
        flat_weights(fitted("exact som", None, backup_dir=tmp_path, **options)),
        flat_weights(unbroken),
    )


def test_sigkill_in_the_middle_of_a_backup(tmp_path):
    script = f"""
import os, signal, numpy as np
from tests.cases import fitted
savez, calls = np.savez, []
def half_written(path, **arrays):
    savez(path, **arrays)
    calls.append(path)
    if len(calls) == 3:
        os.truncate(path, 100)
        os.kill(os.getpid(), signal.SIGKILL)
np.savez = half_written
fitted("som", backup_dir={str(tmp_path)!r})
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == -signal.SIGKILL
    assert len(list(tmp_path.iterdir())) == 2
    assert_array_equal(
        flat_weights(fitted("som", backup_dir=tmp_path)), flat_weights(fitted("som"))
    )
    assert list(tmp_path.iterdir()) == []


def test_another_fits_backup_and_a_damaged_one_are_refused(tmp_path):
    with pytest.raises(Killed):
        fitted("som", backup_dir=tmp_path, callbacks=[failing_in(1)])
    with pytest.raises(ValueError, match="differs in: exact, standardize"):
        fitted("exact som", backup_dir=tmp_path)
    with pytest.raises(ValueError, match="differs in: the data's rows"):
        fitted("som", data=[ROWS[:99]], backup_dir=tmp_path)
    with pytest.raises(ValueError, match="differs in: the data's rows"):
        fitted("som", data=[ROWS + 5], backup_dir=tmp_path)
    with pytest.raises(ValueError, match="`backup_dir` must be a folder"):
        fitted("som", backup_dir=tmp_path / "backup.npz")
    os.truncate(tmp_path / "backup.npz", 500)
    with pytest.raises(ValueError, match="cannot be resumed"):
        fitted("som", backup_dir=tmp_path)


@pytest.mark.parametrize("name", ["som", "minibatch glvq"])
def test_ctrl_c_leaves_the_last_finished_epoch(name):
    make, data, epochs = CASES[name]
    model, seen = make(0), []
    record = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: seen.append(flat_weights(model))
    )
    with pytest.raises(KeyboardInterrupt):
        model.fit(
            *data, epochs=epochs, verbose=0, callbacks=[record, failing_in(2, KeyboardInterrupt)]
        )
    assert_array_equal(flat_weights(model), seen[1])
    assert len(model.predict(ROWS)) == len(ROWS)


def test_a_full_disk_and_a_bad_record_damage_nothing(tmp_path, monkeypatch):
    path, backup = tmp_path / "som.keras", tmp_path / "backup.npz"
    fitted("som").save(path)
    with pytest.raises(Killed):
        fitted("som", backup_dir=tmp_path, callbacks=[failing_in(1)])
    before = path.read_bytes(), backup.read_bytes()

    lines = tf.data.Dataset.from_tensor_slices(["1", "2", "oops", "4"])
    with pytest.raises(tfsom.DataError, match=r"could not be read.*oops"):
        fitted(
            "som", data=[lines.map(lambda line: tf.strings.to_number([line]))], backup_dir=tmp_path
        )

    def full(descriptor):
        if not os.fstat(descriptor).st_size:
            return
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    for write in (lambda: fitted("som", 1).save(path), lambda: fitted("som", backup_dir=tmp_path)):
        with pytest.raises(OSError, match="left as it was: No space"):
            write()
    assert (path.read_bytes(), backup.read_bytes()) == before
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("mode", ["r", "r+", "c"])
def test_a_memmap_keeps_its_values_when_its_pages_are_released(tmp_path, mode):
    np.save(tmp_path / "rows.npy", ROWS)
    rows, expected = np.load(tmp_path / "rows.npy", mmap_mode=mode), ROWS.copy()
    if mode != "r":
        rows[0] = expected[0] = 9
    assert_array_equal(
        flat_weights(fitted("som", data=[rows])), flat_weights(fitted("som", data=[expected]))
    )
    assert_array_equal(rows, expected)


def test_an_interrupted_partial_fit_counts_its_rows_once(tmp_path):
    broken, unbroken = fitted("som"), fitted("som")
    with pytest.raises(Killed):
        broken.partial_fit(ROWS + 1, epochs=3, backup_dir=tmp_path, callbacks=[failing_in(2)])
    for som in (broken, unbroken):
        som.partial_fit(ROWS + 1, epochs=3, backup_dir=tmp_path)
    assert_array_equal(broken.output_weights, unbroken.output_weights)
