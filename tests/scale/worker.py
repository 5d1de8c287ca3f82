"""One worker's part in `test_workers.py`: `python -m tests.scale.worker JOB FOLDER`."""

import itertools
import json
import os
import pathlib
import signal
import sys

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()

import tfsom  # noqa: E402
from tests.cases import CASES, ROWS, TARGETS, fitted, flat_weights  # noqa: E402
from tfsom.core.data import sampling  # noqa: E402
from tfsom.core.data.read import read  # noqa: E402
from tfsom.core.distribute import replicas, shards  # noqa: E402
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


def regressor(*data, **keywords):
    with strategy.scope():
        elm = tfsom.ELMRegressor(10, C=None, standardize=True, seed=0)
    elm.fit(*data, verbose=0, **keywords)
    return elm


def unequal_data():
    table = pd.DataFrame({"level": CASES["glvq"][1][1], "x": ROWS[:, 0]})
    own = table[67:] if number else table[:67]
    results["levels"] = regressor(own, own.x).features.names
    results["same rows, other targets"] = regressor(ROWS, TARGETS + 10 * number).intercept
    weight = np.full(len(ROWS[1::2]), 3.0) if number else None
    halves = ROWS[number::2], TARGETS[number::2]
    results["weights on one worker"] = regressor(*halves, sample_weight=weight).beta

    def held(x, limit):
        rows = shards.agree_on(strategy, read(x[:, None]))
        return sampling.hold(rows, limit, np.random.default_rng(0), 0)[0].data.x.ravel()

    results["uneven sample"] = held(np.split(np.arange(100.0), [90])[number], 100)
    results["alternate sample"] = held(np.arange(4000.0)[number::2], 200)


def failures():
    def fail(*_):
        if number == 0:
            raise OSError("no space left")

    table = pd.DataFrame({"a": TARGETS, "b": -TARGETS})
    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=fail)]
    calls = [
        lambda: regressor(np.where(number, np.inf, ROWS), TARGETS),
        lambda: regressor(ROWS, table[["b", "a"] if number else ["a", "b"]]),
        lambda: run("never", "minibatch glvq", callbacks=callbacks),
    ]
    errors = []
    for call in calls:
        try:
            call()
        except (ValueError, OSError, RuntimeError) as error:
            errors.append([isinstance(error, tfsom.DataError), str(error)])
    (folder / f"errors{number}.json").write_text(json.dumps(errors))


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
    som.save_weights(own_folder / "som.weights.h5")
    results["validation"] = som.history.history["val_loss"]

    unequal_data()
    failures()

    # From here on no worker can hold its rows, so they are summed where they are.
    hold, sizes, exchange = sampling.hold, [], replicas._all_reduced
    sampling.hold = lambda rows, _, rng, *more: hold(rows, 20, rng, 0)
    trainer.LEAVE_ONE_OUT_VALUES = 0
    for name in ("elm", "auto elm"):
        run(f"streamed {name}", name, data=shard(name))
    results["streamed pinv"] = regressor(*shard("auto elm")).beta
    passes = itertools.count()

    def same_order_only_at_first():
        order = np.roll(np.arange(len(ROWS)), 50 * number * min(next(passes), 1))
        yield ROWS[order], TARGETS[order]

    specs = tf.TensorSpec([None, 3], tf.float64), tf.TensorSpec([None], tf.float64)
    stream = tf.data.Dataset.from_generator(same_order_only_at_first, output_signature=specs)
    results["reordered pinv"] = regressor(stream).beta
    # All copies of a row fall to one worker, and the other has none.
    copies = tf.data.Dataset.from_tensor_slices((np.ones((3000, 1)), np.full(3000, 7.0)))
    results["copies"] = regressor(copies).predict([[1]])
    with strategy.scope():
        som = tfsom.SelfOrganizingMap(4, 5, exact=True, init=ROWS[::10][:20])

    def counted(towers, totals):
        if not towers.alone:
            sizes.extend(map(np.size, tf.nest.flatten(totals)))
        return exchange(towers, totals)

    replicas._all_reduced = counted
    som.fit(*files(), epochs=4, verbose=0)
    results["streamed som"], results["sizes"] = som.output_weights, [n for n in sizes if n > 1]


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
