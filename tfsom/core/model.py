"""What every tfsom model shares: fitting, evaluating, saving and exporting."""

import contextlib
import dataclasses
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import checks, files, garbage, inputs, sampling, saving, shards, training, workers
from tfsom.core.backup import Backup
from tfsom.core.features import Features, as_matrix, as_tensor_matrix, unmasked
from tfsom.core.findings import Findings
from tfsom.core.progress import RowCounter
from tfsom.core.rows import Rows


class Model(keras.Model):
    """A Keras model that learns by sums over rows, and needs no `compile`.

    A subclass supplies its maths: `_add_weights`, `_trainer`, `_measure` and `_outputs`.
    """

    default_epochs: ClassVar[int]
    labelled: ClassVar[bool] = False

    def __init__(self, options: Any, *, seed: int | None, name: str | None, **unknown: Any) -> None:
        """`options` is a dataclass of the subclass's constructor arguments."""
        if unknown:
            valid = [field.name for field in dataclasses.fields(options)] + ["seed", "name"]
            raise TypeError(
                f"{type(self).__name__} has no option {', '.join(map(repr, unknown))}. "
                f"Its options are: {', '.join(valid)}."
            )
        # Without `autocast=False`, Keras would round float64 input to float32 before `call`.
        # A global policy of mixed precision would round the weights too.
        super().__init__(name=name, autocast=False, dtype="float32")
        self.options = options
        self.seed = None if seed is None else checks.integer("seed", seed, minimum=0)
        self.optimizer = None  # Keras' callbacks read it.
        self._features: Features | None = None
        self._layout: Mapping[str, Any] = {}
        self._fitted = False
        self.history: Any = None

    def _add_weights(self, width: int, **layout: Any) -> None:
        """Create the weights for rows of `width` features and the trainer's `layout`."""
        raise NotImplementedError

    def _trainer(self, request: training.Request) -> training.Trainer:
        """Prepare a fit, without changing the model."""
        raise NotImplementedError

    def _measure(self, rows: Rows) -> training.Logs:
        """`loss` and the model's other measures, over all rows."""
        raise NotImplementedError

    def _outputs(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        """The named outputs for x (rows, features), in TensorFlow ops."""
        raise NotImplementedError

    def _rows(self, *parts: Any, **keywords: Any) -> Rows:
        """What a user passed as rows; the arguments are those of `inputs.read`."""
        return inputs.read(*parts, **keywords)

    @property
    def features(self) -> Features:
        """The `width` of the rows that the model was fitted on, and their column `names`."""
        return self._fitted_features()

    def fit(
        self,
        x: Any,
        y: Any = None,
        *,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        batch_size: int | None = None,
        sample_weight: Any = None,
        validation_data: Any = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        backup_dir: files.Path | None = None,
        verbose: int | str = "auto",
    ) -> keras.callbacks.History:
        """Train afresh, or from a backup. Bad data raises `DataError`, and changes nothing.

        Args:
            x: an array, list, DataFrame, dict of columns or memmap of shape (rows, features), or
                a `tf.data.Dataset` of `x`, `(x, y)` or `(x, y, weight)`, batched or not.
            y: a target for each row; ignored by models that need none.
            epochs: how many; 0 gives the starting weights.
            steps_per_epoch: batches of a dataset in an epoch. An endless dataset needs it.
            batch_size: the rows of a mini-batch step. Where a model only sums, it bounds memory
                use and changes no result.
            sample_weight: a weight of 0 or more for each row.
            validation_data: `x`, `(x, y)`, `(x, y, weight)` or a dataset, measured in full after
                each epoch and logged with the prefix `val_`.
            callbacks: Keras callbacks.
            backup_dir: a folder for the state after each epoch. If the fit is killed, the same
                call goes on from there. The backup is deleted when the fit ends.
            verbose: 0 for silence, 1 for a progress bar, 2 for a line each epoch.
        """
        arguments = training.FitArguments(
            epochs,
            steps_per_epoch,
            batch_size,
            sample_weight,
            validation_data,
            callbacks,
            backup_dir,
            verbose,
        )
        return self._fit(x, y, arguments, self._trainer)

    def _partial_fit(self, x: Any, y: Any, classes: Any, keywords: dict[str, Any]) -> Any:
        arguments = training.FitArguments.of(keywords, epochs=1, verbose=0)
        return self._fit(x, y, arguments, self._trainer, partial=True, classes=classes)

    def _fit(
        self,
        x: Any,
        y: Any,
        arguments: training.FitArguments,
        make_trainer: Callable[[training.Request], training.Trainer],
        *,
        partial: bool = False,
        classes: Any = None,
    ) -> keras.callbacks.History:
        strategy, folder = self.distribute_strategy, arguments.backup_dir
        with workers.together(strategy):
            request = self._request(x, y, arguments, partial, classes)
            backup = None if folder is None else Backup(folder, strategy)
            if backup and backup.facts:
                request = dataclasses.replace(request, seed=backup.facts["seed"])
            trainer, validation = make_trainer(request), request.validation
            if backup:
                data = {"data": request.rows} | (
                    {"validation data": validation} if validation else {}
                )
                backup.check(self._identity(request, trainer, arguments), data)
            loop = training.Loop(self, trainer, request, backup)
            validate = None if validation is None else lambda: self._measure(validation)
            with self._changing(loop):
                trainer.start()
                return loop.run(validate, arguments)

    def _request(
        self, x: Any, y: Any, arguments: training.FitArguments, partial: bool, classes: Any
    ) -> training.Request:
        strategy, given = self.distribute_strategy, arguments.epochs is not None
        epochs = checks.integer("epochs", arguments.epochs, 0) if given else self.default_epochs
        rows = self._rows(
            x,
            y,
            arguments.sample_weight,
            expected=self._features and dataclasses.replace(self._features, exact=True),
            labelled=self.labelled,
            batch_size=arguments.batch_size,
            steps_per_epoch=arguments.steps_per_epoch,
            epochs=epochs,
        )
        rows = self._shared(rows, arguments.verbosity)
        validation = self._validation_rows(arguments, rows.features)
        seed = int(workers.from_chief(strategy, str(checks.some_seed(self.seed))))
        resumes = partial and self._fitted
        return training.Request(
            rows, validation, epochs, given, arguments.batch_size, seed, partial, resumes, classes
        )

    def _shared(self, rows: Rows, verbosity: int) -> Rows:
        rows.counter = RowCounter(verbosity) if verbosity and not rows.count else None
        return shards.agree_on(self.distribute_strategy, rows)

    @contextlib.contextmanager
    def _changing(self, loop: training.Loop) -> Iterator[None]:
        """If the fit fails or is interrupted, the model keeps its last finished epoch.

        Without one, or if the data is bad, it stays as it was.
        """
        restore, history = (self._restorer() if self._fitted else None), self.history
        shape = self._features, self._layout
        self._build_for(loop.request.rows.features, loop.trainer.layout)
        try:
            self._fitted = True
            yield
        except BaseException as error:
            if loop.finished is not None and not isinstance(error, checks.DataError):
                self.set_weights([weight.numpy() for weight in loop.finished])
                loop.trainer.calibrate()
            else:
                self._fitted, self.history = False, history
                if restore:
                    self._features, self._layout = shape
                    restore()
            raise
        finally:
            self.optimizer = None

    def _identity(
        self, request: training.Request, trainer: training.Trainer, arguments: training.FitArguments
    ) -> dict[str, Any]:
        """What must be the same, besides the data, for a fit to take up a backup."""
        options = self.get_config()
        del options["name"], options["format_version"]
        layout = {name: np.asarray(value, str).tolist() for name, value in trainer.layout.items()}
        data = {
            "features": repr(request.rows.features),
            "validation_data": bool(request.validation),
        }
        fit = {
            "epochs": request.epochs,
            "batch_size": request.batch_size,
            "steps_per_epoch": arguments.steps_per_epoch,
            "partial": request.partial,
        }
        return {"model": type(self).__name__} | options | data | layout | fit

    def _restorer(self) -> Callable[[], None]:
        """A function that makes the model again what it is now."""
        weights, findings = self.get_weights(), [(own, own.kept()) for own in self._findings()]

        def restore() -> None:
            self.set_weights(weights)
            for own, values in findings:
                own.keep(*values)

        return restore

    def _findings(self) -> list[Findings]:
        return [layer for layer in self.layers if isinstance(layer, Findings)]

    def evaluate(
        self,
        x: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        batch_size: int | None = None,
        return_dict: bool = False,
        verbose: int | str = 0,
    ) -> list[float] | training.Logs:
        """`loss` and the model's other measures over all rows: a list, as in Keras, or a dict."""
        logs = self._measure(self._read(x, y, sample_weight, batch_size, self.labelled))
        if verbose:
            print(" - ".join(f"{name}: {value:.4g}" for name, value in logs.items()))
        return logs if return_dict else list(logs.values())

    def _validation_rows(self, arguments: training.FitArguments, features: Features) -> Rows | None:
        if (data := arguments.validation_data) is None:
            return None
        parts = keras.utils.unpack_x_y_sample_weight(data) if isinstance(data, tuple) else (data,)
        try:
            rows = self._rows(*parts, expected=features, labelled=self.labelled)
            rows = self._shared(rows, arguments.verbosity)
            for _ in rows.pieces():
                pass
        except checks.DataError as error:
            raise checks.DataError(f"In `validation_data`: {error}") from error
        # All workers must log the same values, or they would stop at different epochs.
        return sampling.hold(rows, 1, np.random.default_rng(0))[0] if rows.shared_by else rows

    def _read(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        batch_size: int | None = None,
        labelled: bool = False,
    ) -> Rows:
        """Rows for the fitted model."""
        expected = self._fitted_features()
        return self._rows(
            x, y, sample_weight, expected=expected, labelled=labelled, batch_size=batch_size
        )

    def _by_rows(
        self, function: Callable[[Any], Any], x: Any, batch_size: int | None = None, width: int = 1
    ) -> np.ndarray:
        """`function` of each block of `x`, joined. It works with `width` values for each row."""
        rows, result, done = self._read(x, batch_size=batch_size), np.zeros(0), 0
        for block in rows.blocks(width):
            part = np.asarray(function(block.x))
            shape = max(rows.count, done + len(part)), *part.shape[1:]
            what = f"A result of {' × '.join(f'{side:,}' for side in shape)}"
            checks.room_for(what, part.itemsize * math.prod(shape), "Ask for fewer rows at a time.")
            # It grows in place, where joining the parts would take the memory twice.
            result = result if done else np.empty(shape, part.dtype)
            result.resize(shape, refcheck=False)
            result[done : done + len(part)] = part
            done += len(part)
        return result[:done]

    def _fitted_features(self) -> Features:
        if not self._fitted or self._features is None:
            raise checks.NotFittedError(f"This {type(self).__name__} is not fitted. Call `fit`.")
        return self._features

    def _build_for(self, features: Features, layout: Mapping[str, Any]) -> None:
        self._layout = layout
        if not self.built:
            self.build((None, features.width))
        self._features = features

    def build(self, input_shape: Sequence[int | None]) -> None:
        """Create empty weights for rows of shape (None, features), for `load_weights` to fill."""
        checks.same_process()
        self._features = Features(checks.integer("features", input_shape[-1]))
        with self.distribute_strategy.scope():
            self._add_weights(self._features.width, **self._layout)
        garbage.expect(8 * sum(math.prod(weight.shape) for weight in self.weights))

    def __call__(self, x: Any, **keywords: Any) -> Any:
        # Keras would otherwise build the model here, and answer from empty weights.
        features = self._fitted_features()
        checks.same_process()
        if isinstance(x, list) or hasattr(x, "columns"):
            x = as_matrix(x, features)[0]
        return super().__call__(unmasked(x), **keywords)

    def call(self, x: Any) -> dict[str, tf.Tensor]:
        """The graph interface: named outputs for a batch, or for a dict of its columns."""
        return self._outputs(as_tensor_matrix(x, self._features)[0])

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        findings = self._findings()
        outdated = findings and not all(map(np.array_equal, weights, self.get_weights()))
        super().set_weights(weights)
        for own in findings if outdated else []:
            own.clear()
        self._fitted = self.built

    def load_weights(self, filepath: files.Path, **keywords: Any) -> None:
        if not self.built:
            raise checks.NotFittedError("Weights need a shape first: call `build` or `fit`.")
        with files.local_copy(filepath) as local:
            super().load_weights(local, **keywords)
        self._fitted = self.built

    def save(self, filepath: files.Path, overwrite: bool = True) -> None:
        """Write a `.keras` file for `tfsom.load`. A failed save leaves an earlier file whole."""
        self._fitted_features()
        if self._writes(filepath, ".keras", overwrite):
            with files.replacing(filepath) as draft:
                super().save(draft)

    def save_weights(self, filepath: files.Path, overwrite: bool = True) -> None:
        """Write a `.weights.h5` file. A failed save leaves an earlier file whole."""
        if self._writes(filepath, ".weights.h5", overwrite):
            super().save_weights(buffer := saving.WeightsBuffer())
            with files.replacing(filepath) as draft:
                draft.write_bytes(buffer.getbuffer())

    def export(
        self,
        filepath: files.Path,
        format: str = "tf_saved_model",
        *,
        input_signature: Any = None,
        verbose: bool | None = None,
        **keywords: Any,
    ) -> None:
        """Write a SavedModel whose `serve` takes float32 rows, or the given `input_signature`."""
        checks.choice("format", format, ["tf_saved_model"])
        signature = input_signature or [tf.TensorSpec([None, self._fitted_features().width])]
        if self._writes(filepath, "", overwrite=True):
            with files.replacing(filepath) as draft:
                super().export(str(draft), input_signature=signature, verbose=False, **keywords)
            if verbose or verbose is None:
                print(f"Saved a SavedModel at {filepath}. Its `serve` takes {signature}.")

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
        if self._features is None:
            return None
        names = self._features.names
        return {"width": self._features.width, "names": list(names) if names else None}

    def build_from_config(self, config: dict[str, Any]) -> None:
        layout = dict(config)
        width, names = layout.pop("width"), layout.pop("names")
        self._build_for(Features(width, tuple(names) if names else None), layout)
        # Keras calls a model that is part of another before it loads the weights.
        self._fitted = True
