"""Exported files, run by the runtimes that serve them."""

import numpy as np
import onnxruntime
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter


class LiteRT:
    name = "model.tflite"

    def __init__(self, path):
        self._run = Interpreter(str(path)).get_signature_runner()
        self.inputs = {name: own["dtype"] for name, own in self._run.get_input_details().items()}

    def run(self, inputs):
        return self._run(**inputs)


class Onnx:
    name = "model.onnx"

    def __init__(self, path):
        self._session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        types = {own.name: own.type[7:-1] for own in self._session.get_inputs()}
        self.inputs = {
            name: np.dtype("f4" if own == "float" else own) for name, own in types.items()
        }

    def run(self, inputs):
        names = [own.name for own in self._session.get_outputs()]
        return dict(zip(names, self._session.run(names, inputs), strict=True))


class SavedModel:
    name = "model"

    def __init__(self, path):
        self._loaded = tf.saved_model.load(path)
        self._run = self._loaded.signatures["serving_default"]
        specs = self._run.structured_input_signature[1]
        self.inputs = {name: own.dtype.as_numpy_dtype for name, own in specs.items()}

    def run(self, inputs):
        return self._run(**{name: tf.constant(own) for name, own in inputs.items()})


RUNTIMES = {"litert": LiteRT, "onnx": Onnx, "tf_saved_model": SavedModel}


class Served:
    """Takes rows or a dict of inputs, in the types that the file asks for, and gives arrays."""

    def __init__(self, model, format, folder, **options):
        self.path = folder / RUNTIMES[format].name
        model.export(self.path, format, verbose=False, **options)
        self._runtime = RUNTIMES[format](self.path)
        self.inputs = self._runtime.inputs

    def __call__(self, x):
        given = x if isinstance(x, dict) else {"x": x}
        inputs = {name: np.array(given[name], dtype) for name, dtype in self.inputs.items()}
        return {name: _plain(own) for name, own in self._runtime.run(inputs).items()}


def _plain(values):
    values = np.asarray(values)
    if values.dtype.kind not in "OS":
        return values
    return np.array([own.decode() if isinstance(own, bytes) else own for own in values], str)
