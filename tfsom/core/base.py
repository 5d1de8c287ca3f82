"""A Keras model whose parameters change in one step, and its files."""

import dataclasses
import itertools
import math
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np
import scipy.sparse
import tensorflow as tf

from tfsom.core import checks, devices, files, garbage_collection, graphs, saving
from tfsom.core.data import tables, tensors
from tfsom.core.data.features import Expected, Features
from tfsom.core.data.matrices import as_matrix
from tfsom.core.data.values import unmasked
from tfsom.core.distribute import workers
from tfsom.core.export import formats, portable
from tfsom.core.layers import SavedValue


@dataclasses.dataclass(frozen=True)
class Shape:
    """What a first fit fixes: the features, and a trainer's `layout`."""

    features: Features | None
    layout: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def sizes(self) -> Any:
        """What decides the shapes of the weights."""
        layout = {name: np.asarray(own).tolist() for name, own in self.layout.items()}
        return self.features and self.features.width, layout


class BaseModel(keras.Model):
    """Keras' variables hold the parameters. Methods read them all at once, by `snapshot`.

    A subclass supplies `_add_weights` and `_holders`. Its parameters are a named tuple with the
    methods `outputs(x)`, in TensorFlow ops, and `measure(rows)`.
    """

    #: A dataclass of the constructor's arguments, which checks them.
    options_type: ClassVar[Any]
    built: bool

    def __init__(self, arguments: dict[str, Any]) -> None:
        """`arguments` are the `locals()` of the subclass's constructor, with any `unknown` ones."""
        valid = [field.name for field in dataclasses.fields(self.options_type)]
        given = arguments | arguments["unknown"]
        if unknown := [name for name in arguments["unknown"] if name not in valid]:
            raise TypeError(
                f"{type(self).__name__} has no option {', '.join(map(repr, unknown))}. "
                f"Its options are: {', '.join(valid)}, seed, name."
            )
        self._start_keras(given["name"])
        self.options = self.options_type(**{name: given[name] for name in valid if name in given})
        self.seed = None if given["seed"] is None else checks.integer("seed", given["seed"], 0)
        self.optimizer = None  # Keras' callbacks read it.
        self.history: Any = None
        self._parameter_lock, self._shape, self._fitted = threading.RLock(), Shape(None), False
        self._this_thread = threading.local()

    def _start_keras(self, name: str | None) -> None:
        before = set(vars(self))
        # Without `autocast=False`, Keras would round float64 input to float32 before `call`.
        # A global policy of mixed precision would round the weights too.
        super().__init__(name=name, autocast=False, dtype="float32")
        self._keras_attributes = frozenset(vars(self)) - before

    def _add_weights(self, width: int, **layout: Any) -> None:
        """Create the weights for rows of `width` features and the trainer's `layout`."""
        raise NotImplementedError

    def _holders(self) -> Any:
        """The parameters, with a variable or a `SavedValue` for each that training sets."""
        raise NotImplementedError

    @property
    def features(self) -> Features:
        """The `width` of the rows that the model was fitted on, and their `names`."""
        with self._parameter_lock:
            if not self._fitted or self._shape.features is None:
                raise checks.NotFittedError(
                    f"This {type(self).__name__} is not fitted. Call `fit`."
                )
            return self._shape.features

    def _expected(self, features: Features | None) -> Expected:
        """How to read data that has these features."""
        return Expected(features)

    def snapshot(self) -> Any:
        """All parameters at one moment, as a named tuple that no later fit changes."""

        def read(holder: Any) -> Any:
            if isinstance(holder, keras.Variable):
                return graphs.read(holder)
            return holder.value if isinstance(holder, SavedValue) else holder

        checks.same_process()
        with self._parameter_lock:
            # Rows are read to suit this snapshot, even if another thread's fit finds other levels.
            self._this_thread.features = self.features
            return graphs.map_tuples(read, self._holders())

    def _commit(self, shape: Shape, parameters: Any, history: Any) -> None:
        with self._parameter_lock:
            self._build_for(shape)
            pairs = zip(*map(graphs.leaves, (self._holders(), parameters)), strict=True)
            for holder, value in pairs:
                if isinstance(holder, keras.Variable):
                    holder.value.assign(graphs.as_tensor(value))
                elif isinstance(holder, SavedValue):
                    holder.value = value
            self._fitted, self.history = True, history

    def _build_for(self, shape: Shape) -> None:
        checks.same_process()
        if self.built and shape is not self._shape and shape.sizes() != self._shape.sizes():
            self._unbuild()
        self._shape = shape
        if self.built or shape.features is None:
            return
        before = set(vars(self))
        # TensorFlow would make, and keep, new kernels for the variables of each model's name.
        names = keras.name_scope(self.name, caller=self), tf.name_scope("")
        with self.distribute_strategy.scope(), names[0], names[1]:
            self._add_weights(shape.features.width, **shape.layout)
        self._keras_attributes |= frozenset(vars(self)) - before
        self.built = True
        garbage_collection.expect(8 * sum(math.prod(weight.shape) for weight in self.weights))

    def _unbuild(self) -> None:
        """Be as new: for weights of other shapes, or after a first fit that failed."""
        # Keras cannot forget a layer, so its part of the model is made anew.
        with self._parameter_lock, self.distribute_strategy.scope():
            self._shape, self._fitted, name = Shape(None), False, self.name
            if self.built:
                for attribute in self._keras_attributes:
                    self.__dict__.pop(attribute, None)
                blank = vars(keras.Model.__new__(type(self)))
                self.__dict__.update({key: own for key, own in blank.items() if not callable(own)})
                self._start_keras(name)
            self.history = None

    def build(self, input_shape: Sequence[int | None]) -> None:
        """Create empty weights for rows of shape (None, features), for `load_weights` to fill."""
        if not self.built:
            self._build_for(Shape(Features(checks.integer("features", input_shape[-1]))))

    def __call__(self, x: Any, **keywords: Any) -> Any:
        # Keras would otherwise build the model here, and answer from empty weights.
        features = self.features
        checks.same_process()
        return super().__call__(self._for_graph(x, self._expected(features)), **keywords)

    def _for_graph(self, x: Any, expected: Expected) -> Any:
        """Rows as something that Keras can make tensors of."""
        if isinstance(x, tf.SparseTensor) or scipy.sparse.issparse(x):
            raise checks.DataError(
                "A model's graph takes dense rows. Give sparse ones to a map's `predict` or "
                "`anomaly_score`."
            )
        return as_matrix(x, expected)[0] if _needs_python(x) else unmasked(x)

    def call(self, x: Any) -> dict[str, tf.Tensor]:
        """The graph interface: named outputs for a batch, or for a dict of its columns."""
        return self.snapshot().outputs(tensors.as_matrix(x, self._expected(self.features))[0])

    def summary(self, *_: Any, print_fn: Callable[[str], Any] | None = None, **__: Any) -> None:
        """Print the weights, and how each column is read. Keras' other arguments are unused."""
        (print_fn or print)(f'Model: "{self.name}"')
        for table in self._tables():
            columns = itertools.zip_longest(*table, fillvalue="")
            widths = [max(map(len, column)) for column in columns]
            for line in [(), *table]:
                (print_fn or print)("  ".join(map(str.ljust, line, widths)).rstrip())

    def _tables(self) -> list[list[tuple[str, ...]]]:
        """Those of `summary`, as lines of cells."""
        sizes = [math.prod(own.shape) for own in self.weights]
        lines = [
            (own.path.removeprefix(f"{self.name}/"), str(tuple(own.shape)), own.dtype, f"{size:,}")
            for own, size in zip(self.weights, sizes, strict=True)
        ]
        total = ("Total", "", "", f"{sum(sizes):,}") if self.built else ("None before `fit`",)
        return [[("Weight", "Shape", "Type", "Values"), *lines, total]]

    def get_weights(self) -> list[np.ndarray]:
        with self._parameter_lock:
            return super().get_weights()

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        with self._parameter_lock:
            values = [layer for layer in self.layers if isinstance(layer, SavedValue)]
            outdated = values and not all(map(np.array_equal, weights, self.get_weights()))
            super().set_weights(weights)
            for own in values if outdated else []:
                own.value = own.empty
            self._fitted = self.built

    def load_weights(self, filepath: files.Path, **keywords: Any) -> None:
        if not self.built:
            raise checks.NotFittedError("Weights need a shape first: call `build` or `fit`.")
        with files.local_copy(filepath) as local, self._parameter_lock:
            super().load_weights(local, **keywords)
        self._fitted = self.built

    def save(self, filepath: files.Path, overwrite: bool = True) -> None:
        """Write a `.keras` file for `tfsom.load`. A failed save leaves an earlier file whole."""
        _ = self.features
        if self._writes(filepath, ".keras", overwrite):
            with files.replacing(filepath) as draft, self._parameter_lock:
                super().save(draft)

    def save_weights(self, filepath: files.Path, overwrite: bool = True) -> None:
        """Write a `.weights.h5` file. A failed save leaves an earlier file whole."""
        if self._writes(filepath, ".weights.h5", overwrite):
            with self._parameter_lock:
                super().save_weights(buffer := saving.WeightsBuffer())
            with files.replacing(filepath) as draft:
                draft.write_bytes(buffer.getbuffer())

    def export(
        self,
        filepath: files.Path,
        format: str | None = None,
        *,
        input_signature: Any = None,
        by_name: bool = False,
        opset_version: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        """Write the model for serving. A failed export leaves an earlier file whole.

        Args:
            filepath: the file or, for a SavedModel, the folder.
            format: "tf_saved_model", "litert" or "onnx". By default a path that ends in `.tflite`
                or `.onnx` gets that format, and any other a SavedModel.
            input_signature: what it takes, as a list of `tf.TensorSpec`s. By default float32 rows,
                or float64 ones if a column lies too far from 0 for float32. A model that reads
                text or times takes a dict of columns.
            by_name: take one input for each column of the table that the model was fitted on.
            opset_version: of an ONNX file; by default its converter's.
            verbose: print what the file takes; True by default.
        """
        format, _ = formats.chosen(format, filepath), self.features
        if by_name and input_signature:
            raise ValueError("Give `by_name` or `input_signature`, and not both.")
        if opset_version is not None and format != devices.ONNX:
            raise ValueError(f"`opset_version` is for ONNX, but the format is {format!r}.")
        if not self._writes(filepath, ".tflite" * (format == devices.LITERT), overwrite=True):
            return
        with self._parameter_lock:
            signatures = [input_signature] if input_signature else self._signatures(format, by_name)
            if format == formats.SAVED_MODEL:
                with files.replacing(filepath) as draft:
                    formats.write_saved_model(draft, self, self._served, signatures)
            else:
                content = self._converted(format, signatures[0], opset_version)
                with files.replacing(filepath) as draft:
                    draft.write_bytes(content)
        if verbose or verbose is None:
            inputs = formats.in_words(signatures[0])
            print(f"Saved {formats.NAMES[format]} at {filepath}. It takes {inputs}.")

    def _signatures(self, format: str, by_name: bool) -> list[Any]:
        """What an export takes by default, and what else a SavedModel's `serve` takes."""
        features = self.features
        if format == formats.SAVED_MODEL and (by_name or features.encoding):
            dtypes = [tf.float64]
        else:
            dtypes = [tf.float64, tf.int64] * self._needs_float64() + [tf.float32]
        return [[tensors.signature(features, dtype, by_name)] for dtype in dtypes]

    def _converted(self, format: str, signature: Any, opset_version: int | None) -> bytes:
        """The content of a LiteRT or an ONNX file."""
        model, expected = self._portable(), self._expected(self.features)
        spec = formats.only_input(signature)
        portable.check(model, expected, format, self.snapshot().outputs)
        serve = portable.function(model, expected, format)
        if format == devices.LITERT:
            return formats.as_litert(serve, spec)
        return formats.as_onnx(serve, spec, opset_version)

    def _served(self, x: Any) -> dict[str, tf.Tensor]:
        """The outputs of a SavedModel."""
        return self(x)

    def _portable(self) -> portable.Portable:
        """The model as LiteRT and ONNX can run it."""
        raise ValueError(
            f"A {type(self).__name__} cannot be exported for LiteRT or ONNX, whose files take only "
            "numbers. Export a SavedModel."
        )

    def _needs_float64(self) -> bool:
        """Whether float32 rows would blur a feature."""
        return False

    def _writes(self, path: files.Path, ending: str, overwrite: bool) -> bool:
        """Whether this worker writes the file, if the path will do."""
        if not os.fspath(path).endswith(ending):
            raise ValueError(f"The file name must end in {ending}. Received: {path}")
        if not overwrite and files.exists(path):
            raise FileExistsError(f"{path} exists, and `overwrite` is False.")
        return workers.is_chief(self.distribute_strategy)

    def compile(self, *arguments: Any, **keywords: Any) -> None:
        """Not needed. The model has its own loss and way to train, so it refuses any argument."""
        if arguments or keywords:
            name, known = type(self).__name__, vars(self.options)
            steps = [f"`{key}`" for key in known if "learning_rate" in key or key == "optimizer"]
            advice = f"Give {' or '.join(steps)} to {name}(…)" if steps else "It needs no optimizer"
            raise ValueError(
                f"A {name} has its own loss and way to train, which `compile` cannot change. "
                f"{advice}; `evaluate` gives its measures, and a callback can log others."
            )

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """A file may hold the arguments of a `compile`, which had no effect."""

    def train_on_batch(self, *arguments: Any, **keywords: Any) -> None:
        raise NotImplementedError("Use `fit` or, to learn batch by batch, `partial_fit`.")

    def test_on_batch(self, *arguments: Any, **keywords: Any) -> None:
        raise NotImplementedError("Use `evaluate`.")

    def get_config(self) -> dict[str, Any]:
        options = {
            name: value.tolist() if isinstance(value, np.ndarray) else value
            for name, value in vars(self.options).items()
        }
        shared = {"seed": self.seed, "name": self.name, "format_version": saving.FORMAT_VERSION}
        return options | shared

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**saving.check_version(config))

    def get_build_config(self) -> dict[str, Any] | None:
        return self._shape.features.to_config() if self._shape.features else None

    def build_from_config(self, config: dict[str, Any]) -> None:
        self._build_for(Shape(*Features.from_config(config)))
        # Keras calls a model that is part of another before it loads the weights.
        self._fitted = True


def _needs_python(x: Any) -> bool:
    """Whether rows are neither tensors nor arrays of numbers."""
    if isinstance(x, Mapping):
        return not any(
            tf.is_tensor(own) or isinstance(own, keras.KerasTensor) for own in x.values()
        )
    is_raw = isinstance(x, np.ndarray) and x.dtype.kind in "OUST"
    return is_raw or isinstance(x, list) or tables.is_table(x)
