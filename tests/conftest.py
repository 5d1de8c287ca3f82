import hypothesis
import numpy as np
import pytest
import tensorflow as tf

import tfsom
from tfsom.core import devices

# Devices are fixed once TensorFlow has run an op, so this cannot wait for a fixture.
tf.config.set_visible_devices([], "GPU")
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 3
)
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def towers():
    devices = tf.config.list_logical_devices("CPU")
    # Collective ops, the default, allow only one number of devices in a process.
    reductions = {2: None, 3: tf.distribute.ReductionToOneDevice()}
    return {n: tf.distribute.MirroredStrategy(devices[:n], how) for n, how in reductions.items()}


@pytest.fixture
def x(rng):
    """Three clusters, sorted by cluster."""
    centres = np.array([[0, 0, 0], [6, 0, 2], [0, 7, -3]])
    return np.repeat(centres, 67, axis=0) + rng.normal(size=(201, 3))


@pytest.fixture
def som(x):
    model = tfsom.SelfOrganizingMap(4, 5, seed=0)
    model.fit(x, epochs=5, verbose=0)
    return model


@pytest.fixture
def pretended_gpus(monkeypatch):
    """Work on CPU:1 and CPU:2 takes the path of a GPU without TF32."""
    named = devices.named
    monkeypatch.setattr(devices, "visible_gpus", lambda: ((7, 0),) * 2)
    monkeypatch.setattr(
        devices, "named", lambda name: named(name if name.endswith("CPU:0") else "GPU:0")
    )


@pytest.fixture
def tf32_products(pretended_gpus, monkeypatch):
    """The test runs as on a recent GPU, which rounds the inputs of float32 products."""
    matmul, rounded = tf.matmul, []

    def tf32_matmul(a, b, **options):
        if a.dtype == tf.float32:
            rounded.append(True)
            a, b = (tf.bitcast(tf.bitcast(m, tf.int32) & -0x2000, tf.float32) for m in (a, b))
        return matmul(a, b, **options)

    monkeypatch.setattr(tf, "matmul", tf32_matmul)
    monkeypatch.setattr(devices, "visible_gpus", lambda: ((9, 0),) * 2)
    with tf.device("CPU:1"):
        yield rounded
