"""A backup belongs to one fit of one set of data."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from tests.cases import CASES, LABELS, ROWS, fitted
from tests.scale.test_faults import Killed, failing_in

SEEDS = itertools.count()
ONES = np.ones(len(ROWS))
OTHER_LABELS = np.roll(LABELS, 67)
# Other rows, with the same mean and variance in every column.
RECOMBINED = np.random.default_rng(1).permuted(ROWS, axis=0)


def stream(*parts, noise=0.0, shuffled=True):
    dataset = tf.data.Dataset.from_tensor_slices(parts)
    dataset = (dataset.shuffle(500) if shuffled else dataset).batch(16)
    if not noise:
        return [dataset]
    rng = np.random.default_rng(next(SEEDS))

    @tf.numpy_function(Tout=tf.float64)
    def jitter(x):
        return x + noise * rng.normal(size=x.shape)

    return [dataset.map(lambda x, *rest: (tf.ensure_shape(jitter(x), x.shape), *rest))]


def interrupt(name, folder, **keywords):
    with pytest.raises(Killed):
        fitted(name, backup_dir=folder, callbacks=[failing_in(1)], **keywords)


def resume(name, folder, **keywords):
    fitted(name, backup_dir=folder, callbacks=[failing_in(0)], **keywords)


@pytest.mark.parametrize("kind", ["arrays", "shuffled", "augmented"])
def test_other_rows_targets_or_weights_are_refused(kind, tmp_path):
    def given(x, y, weight):
        if kind == "arrays":
            return {"data": [x, y], "sample_weight": weight}
        return {"data": stream(x, y, weight, noise=0.02 * (kind == "augmented"))}

    interrupt("glvq", tmp_path, **given(ROWS, LABELS, ONES))
    for part, data in [
        ("rows", (RECOMBINED, LABELS, ONES)),
        ("rows", (ROWS[::2], LABELS[::2], ONES[::2])),
        ("targets", (ROWS, OTHER_LABELS, ONES)),
        ("weights", (ROWS, LABELS, 1.0 + (LABELS == "a"))),
    ]:
        with pytest.raises(ValueError, match=f"differs in: the data's {part}"):
            resume("glvq", tmp_path, **given(*data))
    resume("glvq", tmp_path, **given(ROWS, LABELS, ONES))


def test_one_changed_value_is_refused(tmp_path):
    interrupt("som", tmp_path, data=stream(ROWS, ONES))
    changed = ROWS.copy()
    changed[200, 1] += 1e-9
    with pytest.raises(ValueError, match="the data's rows"):
        resume("som", tmp_path, data=stream(changed, ONES))
    resume("som", tmp_path, data=[ROWS])


def test_a_random_part_of_an_endless_stream_resumes(tmp_path):
    endless = [tf.data.Dataset.from_tensor_slices(ROWS).shuffle(500).repeat().batch(8)]
    interrupt("som", tmp_path, data=endless, steps_per_epoch=3)
    with pytest.raises(ValueError, match="steps_per_epoch"):
        resume("som", tmp_path, data=endless, steps_per_epoch=4)
    resume("som", tmp_path, data=endless, steps_per_epoch=3)


def test_other_validation_data_is_refused(tmp_path):
    interrupt("glvq", tmp_path, validation_data=(ROWS, LABELS))
    with pytest.raises(ValueError, match="the validation data's targets"):
        resume("glvq", tmp_path, validation_data=(ROWS, OTHER_LABELS))
    with pytest.raises(ValueError, match="validation_data"):
        resume("glvq", tmp_path)


def test_texts_under_other_labels_are_refused(tmp_path):
    x, y = CASES["langid"][1]
    interrupt("langid", tmp_path, data=stream(x, y))
    with pytest.raises(ValueError, match="the data's targets"):
        resume("langid", tmp_path, data=stream(x, y[::-1]))
    resume("langid", tmp_path, data=stream(x, y))
