"""A model as a float32 graph without loops, which LiteRT and ONNX Runtime can run.

The graph subtracts an origin from each row first, so that float32 spends no digits on an offset.
It then runs the model's usual functions, on parameters that were moved by the same origin.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import devices, graphs
from tfsom.core.checks import DataError
from tfsom.core.data import matrices, tensors
from tfsom.core.data.features import CATEGORY, LEFT_OUT, TIME, Expected
from tfsom.core.data.values import float_type
from tfsom.core.export import float64
from tfsom.core.limits import Limits
from tfsom.core.scaling import Scaling

EXAMPLES = 256
# An export is refused if rounding changes an answer by more than this share of its scale.
TOLERANCE = 0.01
# Beyond 10 to this power and its inverse, squares may leave the range of float32.
MOST_EXPONENT = 15


class Portable(NamedTuple):
    """`outputs(parameters, x − origin)` are the model's outputs for x."""

    outputs: Callable[[Any, tf.Tensor], dict[str, tf.Tensor]]
    #: Its tensors become float32, and its NumPy arrays stay as they are.
    parameters: Any
    origin: np.ndarray
    #: Rows like those that the model will meet, on which the graph is checked.
    examples: np.ndarray
    #: The output to check, and the size of its values or of their differences.
    checked: str
    scale: Any
    #: What to do if float32 is too coarse.
    remedy: str


def examples(scaling: Scaling, limits: Limits) -> np.ndarray:
    """Random rows around the mean of the training rows."""
    noise = np.random.default_rng(0).normal(size=(EXAMPLES, len(scaling.mean)))
    return np.asarray(limits.fill) + np.asarray(scaling.scale) * noise


def needs_float64(model: Portable, limits: Limits, expected: Expected) -> bool:
    """Whether float32 rows would blur a feature that has a say."""
    assert expected.features
    ignored = matrices.ignored_features(expected.features, expected)
    values = model.examples[:, np.asarray(limits.low < limits.high) & ~ignored]
    return float64.is_needed(values[0], (values - values[0]).std(axis=0))


def has_infinity(x: tf.Tensor) -> tf.Tensor:
    """Which rows `predict` would refuse. A served model has no way to raise an error."""
    return tf.reduce_any(tf.abs(x) == np.inf, axis=1)


def function(model: Portable, expected: Expected, runtime: str) -> Callable[[Any], Any]:
    """To be traced for rows, or for a dict of their columns."""

    def constant(value: Any) -> Any:
        if isinstance(value, tf.Tensor):
            with np.errstate(over="ignore"):
                array = value.numpy()
                return tf.constant(np.float32(array) if value.dtype.is_floating else array)
        return value

    def serve(x: Any) -> dict[str, tf.Tensor]:
        assert expected.features
        with devices.exporting(runtime):
            x = float64.minus(_as_matrix(x, expected), model.origin)
            if expected.ignored:
                x = tf.where(matrices.ignored_features(expected.features, expected), np.nan, x)
            return model.outputs(graphs.map_tuples(constant, model.parameters), x)

    return serve


def check(model: Portable, expected: Expected, runtime: str, exact: Callable[[Any], Any]) -> None:
    """Refuse a model whose float32 graph strays from its `exact` outputs."""
    rows = tf.constant(model.examples)
    wanted = np.asarray(exact(rows)[model.checked])
    # On a GPU, products may have fewer digits than they will have in the runtime.
    with tf.device("CPU:0"), np.errstate(all="ignore"):
        graph = tf.function(function(model, expected, runtime), autograph=False)
        found = graph.get_concrete_function(rows)(rows)
        errors = np.abs(np.asarray(found[model.checked]) - wanted) / model.scale
    errors = np.where(np.isnan(wanted), 0, np.where(np.isnan(errors), np.inf, errors))
    if (worst := errors.max()) > TOLERANCE:
        effect = f"change its `{model.checked}` by {worst:.1%} of the usual size"
        effect = effect if worst < 1 else "ruin its answers"
        sizes = np.abs(model.examples).max(axis=0)
        extreme = (np.abs(np.log10(sizes[sizes > 0])) > MOST_EXPONENT).any()
        remedy = "Fit it on columns whose values are nearer to 1" if extreme else model.remedy
        raise ValueError(
            f"This model cannot be exported as {runtime!r}, which computes in float32: that would "
            f"{effect}. {remedy}, or export a SavedModel."
        )


def _as_matrix(x: Any, expected: Expected) -> tf.Tensor:
    """As `tensors.as_matrix`, for numbers alone."""
    features = expected.features
    assert features
    if not isinstance(x, Mapping):
        return tensors.as_matrix(x, Expected(features))[0]
    parts = []
    given = tensors.named_columns(x, expected)
    for (name, values), column in zip(given.items(), features.columns, strict=True):
        if column.kind in (CATEGORY, TIME):
            raise DataError(
                f"Column {name!r} is a {column.kind}, but LiteRT and ONNX files take only numbers. "
                "Export a SavedModel, or serve the rows of `model.encode(table)` with "
                f"`input_signature=[tf.TensorSpec([None, {features.width}], tf.float64)]`."
            )
        if column.kind != LEFT_OUT:
            parts.append(None if values is None else tensors.as_column(column, values, name))
    there = [part for part in parts if part is not None]
    dtype = float_type(*(part.dtype.as_numpy_dtype for part in there))
    # A column that is absent has weight 0, so any values can stand in for it.
    return float64.concat([tf.cast(there[0] if own is None else own, dtype) for own in parts])
