"""Fits every model on one device of a kind and on all of them, and compares with the first CPU.

It is a script, since the other tests hide the GPUs.
"""

import sys

import numpy as np
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

kind, names = sys.argv[1], sys.argv[2:]
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

import tfsom  # noqa: E402
from tests.cases import CASES, fitted  # noqa: E402

every = [device.name for device in tf.config.list_logical_devices(kind)]
on_cpu = tf.distribute.OneDeviceStrategy("CPU:0")
strategies = tf.distribute.OneDeviceStrategy(every[-1]), tf.distribute.MirroredStrategy(every)
many = np.random.default_rng(0).normal(size=(100_000, 34)).astype(np.float32)


def results(strategy, name):
    with strategy.scope():
        if name in CASES:
            return fitted(name).evaluate(*CASES[name][1])[0]
        som = tfsom.SelfOrganizingMap(30, 30, seed=0)
    som.fit(many, verbose=0)
    with on_cpu.scope():
        copy = tfsom.SelfOrganizingMap(30, 30, init=som.output_weights)
    copy.fit(many, epochs=0, verbose=0)
    assert_array_equal(som.predict(many), copy.predict(many))
    return som.evaluate(many)[0]


for name in names or [*CASES, "large som"]:
    expected = results(on_cpu, name)
    for strategy in strategies:
        assert_allclose(results(strategy, name), expected, rtol=0.02, err_msg=name)
    print(f"{name}: the same on {every}")
