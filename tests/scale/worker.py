"""One worker's part in `test_workers.py`: `python -m tests.scale.worker JOB FOLDER`."""

import os
import pathlib
import signal
import sys

import keras
import numpy as np
import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()

import tfsom  # noqa: E402
from tests.cases import CASES, ROWS, fitted, flat_weights  # noqa: E402
from tfsom.core import replicas, sampling  # noqa: E402
from tfsom.elm import trainer  # noqa: E402

job, folder = sys.argv[1], pathlib.Path(sys.argv[2])
number = strategy.cluster_resolver.task_id
own_folder = folder / f"worker{number}"
results = {}


def run(key, name, **keywords):
    with strategy.scope():
        model = fitted(name, **keywords)
    results[key] = flat_weights(model)
    return model


def shard(name):
    """Sorted rows, cut unevenly, so that one worker lacks a class."""
    cut = len(CASES[name][1][0]) // 4
    return [np.split(part, [cut])[number] for part in CASES[name][1]]


def files():
    paths = tf.data.Dataset.list_files(str(folder / "*.bin"), shuffle=False).shard(2, number)
    return [
        tf.data.FixedLengthRecordDataset(paths, 24).map(
            lambda r: tf.reshape(tf.io.decode_raw(r, "float64"), [3])
        )
    ]


def every_model():
    for name in CASES:
        run(f"sharded {name}", name, data=shard(name))
    for name in ("som", "glvq", "elm"):
        run(f"shared {name}", name)
    shuffled = tf.data.Dataset.from_tensor_slices(CASES["elm"][1]).shuffle(201, seed=number)
    run("shuffled elm", "elm", data=[shuffled])

    writers = [tfsom.TensorBoard(own_folder), keras.callbacks.CSVLogger(own_folder / "log.csv")]
    som = run(
        "unseeded", "som", seed=None, data=files(), validation_data=files()[0], callbacks=writers
    )
    som.save(own_folder / "som.keras")
    results["validation"] = som.history.history["val_loss"]

    # From here on no worker can hold its rows, so they are summed where they are.
    hold, sizes, exchange = sampling.hold, [], replicas._sum_over_workers
    sampling.hold = lambda rows, _, rng, *more: hold(rows, 20, rng, 0)
    trainer.LEAVE_ONE_OUT_VALUES = 0
    for name in ("elm", "auto elm"):
        run(f"streamed {name}", name, data=shard(name))
    with strategy.scope():
        elm = tfsom.ELMRegressor(10, C=None, seed=0)
        elm.fit(*shard("auto elm"), verbose=0)
        results["streamed pinv"] = elm.beta
        som = tfsom.SelfOrganizingMap(4, 5, exact=True, init=ROWS[::10][:20])
    replicas._sum_over_workers = lambda s, part: sizes.append(np.size(part)) or exchange(s, part)
    som.fit(*files(), epochs=4, verbose=0)
    results["streamed som"], results["sizes"] = som.output_weights, sizes


def killed_once():
    def die(epoch, logs):
        if epoch == 2 and number == 1 and job == "kill":
            os.kill(os.getpid(), signal.SIGKILL)

    killer = keras.callbacks.LambdaCallback(on_epoch_begin=die)
    options = {"data": files(), "callbacks": [killer], "backup_dir": own_folder / "backup"}
    epochs = []
    options["callbacks"].append(
        keras.callbacks.LambdaCallback(on_epoch_end=lambda e, _: epochs.append(e))
    )
    run("som", "som", **options)
    results["epochs"] = epochs


every_model() if job == "fit" else killed_once()
np.savez(folder / f"results{number}.npz", **results)
