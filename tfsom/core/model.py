"""What every tfsom model shares: reading data, fitting and evaluating."""

import dataclasses
import functools
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import keras
import numpy as np

from tfsom.core import checks, files, labels
from tfsom.core.base import BaseModel, Shape
from tfsom.core.data import sampling
from tfsom.core.data.features import Features
from tfsom.core.data.read import read
from tfsom.core.data.rows import Rows
from tfsom.core.distribute import replicas, shards, workers
from tfsom.core.progress import RowCounter
from tfsom.core.training.backup import Backup
from tfsom.core.training.callbacks import sets_rate
from tfsom.core.training.loop import Loop
from tfsom.core.training.trainer import FitArguments, Logs, Request, Trainer


class Model(BaseModel):
    """A Keras model that learns by sums over rows, and needs no `compile`.

    A subclass also supplies its `_trainer`.
    """

    default_epochs: ClassVar[int]
    labelled: ClassVar[bool] = False

    def __init__(self, arguments: dict[str, Any]) -> None:
        super().__init__(arguments)
        self._one_fit_at_a_time = threading.RLock()

    def _trainer(self, request: Request) -> Trainer:
        raise NotImplementedError

    def _own_device(self) -> Any:
        """The scope of the first tower of the strategy that the model was made under."""
        return replicas.Towers(self.distribute_strategy).scope()

    def _rows(self, *parts: Any, **keywords: Any) -> Rows:
        """What a user passed as rows; the arguments are those of `read`."""
        return read(*parts, **keywords)

    def fit(
        self,
        x: Any,
        y: Any = None,
        *,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        batch_size: int | None = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        value_weight: Any = None,
        validation_data: Any = None,
        validation_split: float = 0.0,
        shuffle: bool = True,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        backup_dir: files.Path | None = None,
        verbose: int | str = "auto",
    ) -> keras.callbacks.History:
        """Train afresh, or from a backup. Bad data raises `DataError`, and changes nothing.

        Args:
            x: a table, or an array, list or memmap of rows, which may be images; or a `PyDataset`
                or `tf.data.Dataset` of `x`, `(x, y)` or `(x, y, weight)`, batched or not.
            y: a target for each row; ignored by models that need none.
            epochs: how many; 0 gives the starting weights.
            steps_per_epoch: batches of a dataset in an epoch. An endless dataset needs it.
            batch_size: the rows of a mini-batch step. Where a model only sums, it bounds memory
                use and changes no result.
            sample_weight: a weight of 0 or more for each row.
            class_weight: for a classifier, in place of its option of that name.
            value_weight: for a Euclidean map, a weight for each value of `x`, such as 1 / σ².
            validation_data: `x`, `(x, y)`, `(x, y, weight)` or a dataset, measured in full after
                each epoch and logged with the prefix `val_`.
            validation_split: as in Keras, this share at the end of `x` is the validation data.
            shuffle: False is refused where a model must take its rows in random order.
            callbacks: Keras callbacks.
            backup_dir: a folder for the state after each epoch. If the fit is killed, the same
                call goes on from there. The backup is deleted when the fit ends.
            verbose: 0 for silence, 1 for a progress bar, 2 for a line each epoch.
        """
        arguments = FitArguments(
            epochs,
            steps_per_epoch,
            batch_size,
            sample_weight,
            validation_data,
            callbacks,
            backup_dir,
            verbose,
            validation_split,
            shuffle,
            class_weight,
            value_weight,
        )
        return self._fit(x, y, arguments, self._trainer)

    def _partial_fit(self, x: Any, y: Any, classes: Any, keywords: dict[str, Any]) -> Any:
        arguments = FitArguments.of(keywords, epochs=1, verbose=0)
        return self._fit(x, y, arguments, self._trainer, partial=True, classes=classes)

    def _fit(
        self,
        x: Any,
        y: Any,
        arguments: FitArguments,
        make_trainer: Callable[[Request], Trainer],
        *,
        partial: bool = False,
        classes: Any = None,
    ) -> keras.callbacks.History:
        strategy, folder = self.distribute_strategy, arguments.backup_dir
        checks.same_process()
        with self._one_fit_at_a_time, self._own_device(), workers.together(strategy):
            request = self._request(x, y, arguments, partial, classes)
            backup = None if folder is None else Backup(folder, strategy)
            if backup and backup.facts:
                request = dataclasses.replace(request, seed=backup.facts["seed"])
                self.options = backup.continued(self.options)
            trainer, validation = make_trainer(request), request.validation
            if trainer.takes_steps and not arguments.shuffle:
                raise ValueError(
                    "This model learns by steps on rows in random order, since sorted rows would "
                    "spoil it. Leave out `shuffle=False`; a `seed` makes the fit repeatable."
                )
            if backup:
                data = {"data": request.rows} | (
                    {"validation data": validation} if validation else {}
                )
                backup.check(self._identity(request, trainer, arguments), data)
            commit = functools.partial(self._commit, Shape(request.rows.features, trainer.layout))
            history = self._train(Loop(self, commit, trainer, request, backup), arguments)
            for remark in self._remarks() if arguments.verbosity else []:
                print(remark)
            return history

    def _remarks(self) -> list[str]:
        """What a user should know of the fit."""
        return []

    def _train(self, loop: Loop, arguments: FitArguments) -> keras.callbacks.History:
        """If the fit fails or is interrupted, the model keeps its last finished epoch.

        Without one, or if the data is bad, it stays as it was.
        """
        was_built, earlier = self.built, self.snapshot() if self._fitted else None
        shape, history = self._shape, self.history
        try:
            return loop.run(arguments)
        except BaseException as error:
            if loop.finished is not None and not isinstance(error, checks.DataError):
                loop.end_on(loop.finished)
            elif earlier is not None:
                self._commit(shape, earlier, history)
            elif was_built:
                self._shape, self._fitted, self.history = shape, False, history
            else:
                self._unbuild()
            raise
        finally:
            self.optimizer = None

    def _request(
        self, x: Any, y: Any, arguments: FitArguments, partial: bool, classes: Any
    ) -> Request:
        strategy, given = self.distribute_strategy, arguments.epochs is not None
        epochs = checks.integer("epochs", arguments.epochs, 0) if given else self.default_epochs
        earlier = self.snapshot() if partial and self._fitted else None
        expected = self._expected(self._shape.features)
        rows = self._rows(
            x,
            y,
            arguments.sample_weight,
            value_weight=arguments.value_weight,
            expected=dataclasses.replace(
                expected, fitting=True, afresh=not earlier, strategy=strategy
            ),
            labelled=self.labelled,
            batch_size=arguments.batch_size,
            steps_per_epoch=arguments.steps_per_epoch,
            epochs=epochs,
        )
        validation = arguments.validation_data
        if arguments.validation_split and validation is None:
            rows, validation = rows.split(arguments.validation_split)
        if arguments.class_weight is not None and not hasattr(self.options, "class_weight"):
            raise ValueError(
                f"A {type(self).__name__} takes no `class_weight`. Use `sample_weight`."
            )
        rows = self._shared(rows, arguments.verbosity)
        return Request(
            rows=rows,
            validation=self._validation_rows(validation, rows.features, arguments.verbosity),
            epochs=epochs,
            epochs_given=given,
            batch_size=arguments.batch_size,
            seed=int(workers.from_chief(strategy, str(checks.some_seed(self.seed)))),
            partial=partial,
            classes=classes,
            strategy=strategy,
            layout=self._shape.layout,
            earlier=earlier,
            class_weight=labels.check_class_weight(arguments.class_weight),
            sets_rate=sets_rate(arguments.callbacks),
        )

    def _shared(self, rows: Rows, verbosity: int) -> Rows:
        rows.counter = RowCounter(verbosity) if verbosity and not rows.count else None
        return shards.agree_on(self.distribute_strategy, rows)

    def _identity(
        self, request: Request, trainer: Trainer, arguments: FitArguments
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
            "class_weight of fit": request.class_weight,
        }
        return {"model": type(self).__name__} | options | data | layout | fit

    def evaluate(
        self,
        x: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        value_weight: Any = None,
        batch_size: int | None = None,
        return_dict: bool = False,
        verbose: int | str = 0,
    ) -> list[float] | Logs:
        """`loss` and the model's other measures over all rows: a list, as in Keras, or a dict."""
        with self._own_device():
            own = self.snapshot()
            logs = own.measure(
                self._read(x, y, sample_weight, batch_size, self.labelled, value_weight)
            )
        if verbose:
            print(" - ".join(f"{name}: {value:.4g}" for name, value in logs.items()))
        return logs if return_dict else list(logs.values())

    def _validation_rows(self, data: Any, features: Features, verbosity: int) -> Rows | None:
        if data is None:
            return None
        parts = keras.utils.unpack_x_y_sample_weight(data) if isinstance(data, tuple) else (data,)
        try:
            rows = self._rows(*parts, expected=self._expected(features), labelled=self.labelled)
            rows = self._shared(rows, verbosity)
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
        value_weight: Any = None,
    ) -> Rows:
        """Rows for the `snapshot` that this thread has just taken."""
        return self._rows(
            x,
            y,
            sample_weight,
            value_weight=value_weight,
            expected=self._expected(self._this_thread.features),
            labelled=labelled,
            batch_size=batch_size,
        )

    def _by_rows(
        self,
        function: Callable[..., Any],
        x: Any,
        batch_size: int | None = None,
        width: int = 1,
        value_weight: Any = None,
    ) -> np.ndarray:
        """`function` of each block of `x`, joined. It works with `width` values for each row.

        If the rows have value weights, those are its second argument.
        """
        rows = self._read(x, batch_size=batch_size, value_weight=value_weight)
        result, done = np.zeros(0), 0
        for block in rows.blocks(width):
            with self._own_device():
                part = np.asarray(function(block.x, *[block.value_weight] * rows.has_value_weights))
            shape = max(rows.count, done + len(part)), *part.shape[1:]
            what = f"A result of {' × '.join(f'{side:,}' for side in shape)}"
            checks.room_for(what, part.itemsize * math.prod(shape), "Ask for fewer rows at a time.")
            # It grows in place, where joining the parts would take the memory twice.
            result = result if done else np.empty(shape, part.dtype)
            result.resize(shape, refcheck=False)
            result[done : done + len(part)] = part
            done += len(part)
        return result[:done]
