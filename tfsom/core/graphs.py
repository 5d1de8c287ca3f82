"""TensorFlow graphs that are traced once and serve every shape."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import checks, devices


@dataclasses.dataclass(eq=False)
class _Input:
    dtype: tf.DType
    rank: int


# One object for each kind, so that signatures compare by identity.
_input = functools.cache(_Input)


def traced(
    function: Callable[..., Any],
    *,
    differentiable: bool = True,
    executor: str = "",
    jit_compile: bool | None = None,
) -> Callable[..., Any]:
    """Run `function` as a graph, traced once for each device, and dtype and rank of its tensors.

    Arguments are positional. Tensors and NumPy values, also inside named tuples, are inputs of
    the graph; anything else is a hashable constant in it. A new model or a ragged last batch
    does not trace again.
    """

    @functools.cache
    def graph(signature: tuple[Any, ...], device: devices.Device) -> Any:
        def bound(*tensors: tf.Tensor) -> Any:
            devices.build_for(device)
            inputs = iter(tensors)
            return function(
                *map_tuples(lambda s: next(inputs) if isinstance(s, _Input) else s, signature)
            )

        bound.__name__ = function.__name__
        inputs = [s for s in tf.nest.flatten(signature) if isinstance(s, _Input)]
        specs = [tf.TensorSpec([None] * s.rank, s.dtype) for s in inputs]
        with tf.experimental.function_executor_type(executor):
            own = tf.function(bound, autograph=False, jit_compile=jit_compile)
            return own.get_concrete_function(*specs)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        checks.same_process()
        tensors = []

        def describe(value: Any) -> Any:
            if not isinstance(value := as_tensor(value), tf.Tensor):
                return value
            tensors.append(value)
            return _input(value.dtype, value.ndim)

        device = devices.current()
        if device.runtime:  # Its converter needs to see the shapes and the constants.
            return function(*map_tuples(as_tensor, arguments))
        concrete = graph(map_tuples(describe, arguments), device)
        if differentiable or device.gpu or not tf.executing_eagerly():
            return concrete(*tensors)
        # As one op, it would first fetch each tower's rows.
        if len({tensor.device for tensor in tensors}) > 1:
            return concrete(*tensors)
        return _run_as_op(concrete, tensors, executor)

    return call


def lean(function: Callable[..., Any]) -> Callable[..., Any]:
    """`traced` at a fraction of the cost of a call, for a pure function that needs no gradient."""
    return traced(function, differentiable=False)


def serial(function: Callable[..., Any]) -> Callable[..., Any]:
    """`lean` on the calling thread, for a loop of ops so small that waking another costs more."""
    return traced(function, differentiable=False, executor="SINGLE_THREADED_EXECUTOR")


def compiled_on_gpu(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a part of a graph: on a GPU one XLA program for each shape, and elsewhere as it is.

    Its arguments are as for `traced`. Uncompiled, its int32 ops would run on the host, which would
    wait for the GPU.
    """
    compiled = traced(function, jit_compile=True)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return (compiled if devices.current().gpu else function)(*arguments)

    return call


def _run_as_op(concrete: Any, tensors: list[tf.Tensor], executor: str) -> Any:
    """Skips `tf.function`'s check of each argument, which takes longer than a small graph."""
    results = tf.raw_ops.StatefulPartitionedCall(
        args=tensors + concrete.captured_inputs,
        Tout=[output.dtype for output in concrete.outputs],
        f=concrete,
        executor_type=executor,
    )
    return tf.nest.pack_sequence_as(concrete.structured_outputs, results)


def map_tuples(function: Callable[[Any], Any], values: Any) -> Any:
    """`tf.nest.map_structure` for tuples alone, at a tenth of the cost."""
    if not isinstance(values, tuple):
        return function(values)
    return getattr(values, "_make", tuple)([map_tuples(function, value) for value in values])


def leaves(values: Any) -> list[Any]:
    """`tf.nest.flatten` for tuples alone."""
    found: list[Any] = []
    map_tuples(found.append, values)
    return found


def as_tensor(value: Any) -> Any:
    """A NumPy value as a tensor; anything else as it is."""
    return tf.constant(value) if isinstance(value, np.ndarray | np.generic) else value


def read(weight: Any) -> tf.Tensor:
    """A Keras weight as it is now. The tensor shares its memory until the weight changes."""
    return tf.convert_to_tensor(weight.value)


def repeat(
    function: Callable[[tf.Tensor, Any], Any], state: Any, count: tf.Tensor, in_flight: int = 1
) -> Any:
    """Run `state = function(step, state)` for the steps from 0 to `count`.

    With more `in_flight`, work that the next step does not wait for may overlap with it.
    """

    def step(index: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        new = function(index, state)
        return index + 1, tf.nest.map_structure(_shaped_like, new, state)

    return tf.while_loop(lambda i, _: i < count, step, (0, state), parallel_iterations=in_flight)[1]


def _shaped_like(new: Any, old: Any) -> Any:
    if isinstance(new, tf.Tensor):
        new.set_shape(old.shape)
    return new
