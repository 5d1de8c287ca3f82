"""The three kinds of file that `export` writes."""

import os
import pathlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfsom.core import checks, files
from tfsom.core.data import tensors
from tfsom.core.devices import LITERT, ONNX

SAVED_MODEL = "tf_saved_model"
NAMES = {SAVED_MODEL: "a SavedModel", LITERT: "a LiteRT file", ONNX: "an ONNX file"}
OLDEST_OPSET = 13
MOST_LISTED = 20
ENDINGS = {".tflite": LITERT, ".onnx": ONNX}


def chosen(format: str | None, path: files.Path) -> str:
    """The format as given, or else by the ending of the path."""
    if format is None:
        return ENDINGS.get(os.path.splitext(path)[1], SAVED_MODEL)
    return checks.choice("format", format, NAMES)


def in_words(signature: Any) -> str:
    """Such as "x: float32 (rows, 4)"."""

    def described(spec: Any) -> str:
        name = getattr(spec, "name", None) or tensors.ROWS
        sides = ", ".join("rows" if side is None else str(side) for side in spec.shape or ())
        return f"{name}: {tf.as_dtype(spec.dtype or tf.float32).name} ({sides})"

    specs = keras.tree.flatten(signature)
    more = f" and {len(specs) - MOST_LISTED:,} more" if specs[MOST_LISTED:] else ""
    return "; ".join(map(described, specs[:MOST_LISTED])) + more


def write_saved_model(
    folder: pathlib.Path, model: keras.Model, serve: Callable[..., Any], signatures: Sequence[Any]
) -> None:
    """Its `serve` takes any of the `signatures`, and its serving signature is the first."""
    archive = keras.export.ExportArchive()
    archive.track(model)
    if len(signatures) == 1:
        archive.add_endpoint("serve", serve, signatures[0])
    else:
        either = tf.function(serve, autograph=False)
        for signature in signatures:
            either.get_concrete_function(*signature)
        archive.add_endpoint("serve", either)
    archive.write_out(str(folder), verbose=False)


def only_input(signature: Any) -> Any:
    """The rows' `TensorSpec`, or a dict of their columns', from what Keras takes for specs."""
    parts = list(signature) if isinstance(signature, list | tuple) else [signature]
    specs = keras.tree.flatten(parts)
    known = all(
        isinstance(own, tf.TensorSpec | keras.KerasTensor | keras.InputSpec) for own in specs
    )
    weighted = len(parts) == 1 and tensors.split_value_weight(parts[0])[1] is not None
    if len(parts) != 1 or weighted or not known or isinstance(parts[0], list | tuple):
        raise ValueError(
            "For LiteRT and ONNX, `input_signature` must hold one `tf.TensorSpec` for the rows, or "
            f"one dict of their columns. Only a SavedModel takes more, such as value weights. "
            f"Received: {signature}"
        )

    def as_spec(given: Any, name: str) -> tf.TensorSpec:
        return tf.TensorSpec(given.shape, given.dtype or tf.float32, given.name or name)

    if isinstance(parts[0], Mapping):
        names = tensors.input_names(list(map(str, parts[0])))
        return dict(zip(parts[0], map(as_spec, parts[0].values(), names), strict=True))
    return as_spec(parts[0], tensors.ROWS)


def as_litert(serve: Callable[[Any], Any], spec: Any) -> bytes:
    """Keras' exporter would allow TensorFlow's own ops, which the runtime does not have."""
    module = tf.Module()
    module.serve = tf.function(serve, input_signature=[spec], autograph=False)
    graph = module.serve.get_concrete_function()
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph], module)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    # Open limits and classes without prototypes rely on a true infinity.
    converter.canonicalizing_inf_as_min_max_float = False
    return converter.convert()


def as_onnx(serve: Callable[[Any], Any], spec: Any, opset_version: int | None = None) -> bytes:
    try:
        import onnx
        import tf2onnx
    except ImportError as error:
        raise ImportError(
            f"An ONNX export needs the converter tf2onnx, which cannot be imported: {error}. "
            'Run `pip install "tf2onnx>=1.17"`, or install tfsom with its `onnx` extra.'
        ) from error
    if opset_version is not None:
        checks.integer("opset_version", opset_version, OLDEST_OPSET)
    function = tf.function(serve, autograph=False)
    outputs = function.get_concrete_function(spec).structured_outputs

    def apart_from_outputs(own: tf.TensorSpec) -> tf.TensorSpec:
        name = f"{own.name}_input" if own.name in outputs else own.name
        return tf.TensorSpec(own.shape, own.dtype, name)

    # In ONNX, inputs and outputs share one set of names.
    spec = tf.nest.map_structure(apart_from_outputs, spec)
    function = tf.function(serve, autograph=False)
    model, _ = tf2onnx.convert.from_function(
        function, [spec], opset=opset_version, custom_op_handlers={"SelectV2": (_as_where, [])}
    )
    # The converter only logs an op that it cannot translate.
    onnx.checker.check_model(model)
    return model.SerializeToString()


def _as_where(_: Any, node: Any, *__: Any) -> Any:
    """The converter would make `tf.where` a sum of products, in which any NaN or ∞ gets through."""
    node.type = "Where"
    return node
