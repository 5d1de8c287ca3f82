"""The device that does the work, which decides how a graph is built."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import tensorflow as tf

_KEY = "tfsom.device"
LITERT, ONNX = "litert", "onnx"


class Device(NamedTuple):
    #: False in a user's graph, which may be exported, compiled by XLA or placed anywhere.
    known: bool = True
    gpu: bool = False
    #: Whether float32 products round their inputs to a 10-bit mantissa.
    tf32: bool = False
    #: LITERT or ONNX in a graph that is exported for them. Its weights are float32 constants.
    runtime: str = ""


CPU, UNKNOWN = Device(), Device(known=False)


def current() -> Device:
    """Where an op that is made now will run."""
    around = CPU if tf.executing_eagerly() else [UNKNOWN, *tf.compat.v1.get_collection(_KEY)][-1]
    if not (around.known and visible_gpus()):
        return around
    own = name()
    return named(own) if own else around


def name() -> str:
    """The full name of the current device. In a graph it is empty unless a scope has set it."""
    return tf.identity(0.0).device


def named(device: str) -> Device:
    if tf.DeviceSpec.from_string(device).device_type != "GPU":
        return CPU
    rounds = any(capability >= (8, 0) for capability in visible_gpus())
    return Device(True, True, rounds and tf.config.experimental.tensor_float_32_execution_enabled())


def build_for(device: Device) -> None:
    """Make `device` the current one of the graph that is being traced, and of those inside it."""
    tf.compat.v1.add_to_collection(_KEY, device)


@contextlib.contextmanager
def exporting(runtime: str) -> Iterator[None]:
    """Build the graph that is being traced for this runtime."""
    build_for(Device(known=False, runtime=runtime))
    yield
    # A converter would try to save the entry, and warn.
    tf.compat.v1.get_default_graph().clear_collection(_KEY)


def scope(device: str | None) -> Any:
    """`tf.device`, except that None keeps the scope around it."""
    return tf.device(device) if device else contextlib.nullcontext()


def cpu_scope() -> Any:
    """For work that a GPU would only slow down."""
    return scope("CPU:0" if current().gpu else None)


@functools.cache
def visible_gpus() -> tuple[tuple[int, int], ...]:
    """The compute capability of each GPU that TensorFlow may use."""
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    return tuple(own.get("compute_capability", (0, 0)) for own in details)
