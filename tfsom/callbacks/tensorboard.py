"""The TensorBoard callback of all models."""

import os
import re
import reprlib
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from tensorboard.plugins import projector

from tfsom.callbacks.map_tab import MapTab
from tfsom.callbacks.pictures import pictures
from tfsom.core import checks, files
from tfsom.core.model import Model
from tfsom.core.training.callbacks import WritesFiles
from tfsom.explorer.summary import MOST_UNITS
from tfsom.som.model import SelfOrganizingMap

STATISTICS = ("mean", "std", "min", "max")
HISTOGRAM_BINS = 30
CHOSEN = ("m", "n", "hidden_units", "prototypes_per_class", "C")


class TensorBoard(WritesFiles):
    """Writes a fit to `log_dir`, for `tensorboard --logdir`.

    Each epoch gives every logged value, and for each weight array its mean, standard deviation,
    minimum, maximum and histogram. The model's pictures are drawn when the fit ends, and its
    options and final scores go to HParams. A map also fills the Map tab.

    Args:
        log_dir: the folder of this run.
        pictures_every: also draw the pictures every so many epochs.
        rows: let the Map tab show each unit's most typical and oddest training rows.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str],
        *,
        pictures_every: int | None = None,
        rows: bool = False,
    ) -> None:
        super().__init__()
        self.log_dir = os.fspath(log_dir)
        if pictures_every is not None:
            checks.integer("pictures_every", pictures_every)
        self.pictures_every, self.rows = pictures_every, checks.flag("rows", rows)

    def on_train_begin(self, logs: dict[str, float] | None = None) -> None:
        self._writer = tf.summary.create_file_writer(self.log_dir, max_queue=1000)
        self._validation: Any = None
        self._epoch, self._drawn, self._map = 0, False, None
        if isinstance(self.model, SelfOrganizingMap) and self.model.grid.units <= MOST_UNITS:
            self._map = MapTab(self.params["epochs"], self.rows)

    def on_epoch_end(self, epoch: int, logs: dict[str, float] | None = None) -> None:
        scalars = dict(logs or {})
        with self._writer.as_default(epoch):
            for name, values in self._weights().items():
                scalars |= {f"{name}/{key}": getattr(values, key)() for key in STATISTICS}
                _write(f"{name}/histogram", _histogram(values), "histograms")
            for name, value in scalars.items():
                _write(name, np.float32(value), "scalars")
            if self._map:
                self._map.write_epoch(self.model, self.params["preview"], epoch)
        self._write_validation(epoch, logs or {})
        self._epoch = epoch
        self._drawn = bool(self.pictures_every and (epoch + 1) % self.pictures_every == 0)
        if self._drawn:
            self._draw()
        self._writer.flush()

    def on_train_end(self, logs: dict[str, float] | None = None) -> None:
        if not self._drawn:
            self._draw()
        with self._writer.as_default(self._epoch):
            self._write_hparams(logs or {})
            if self._map:
                self._map.write_end(self.model, self.params["preview"], self._epoch)
        for writer in filter(None, [self._writer, self._validation]):
            writer.close()
        if isinstance(self.model, SelfOrganizingMap):
            _project(self.model, self.log_dir)

    def _write_validation(self, epoch: int, logs: dict[str, float]) -> None:
        """Under the training tags, in a run of their own: so Keras puts both in one chart."""
        if scores := {name[4:]: value for name, value in logs.items() if name.startswith("val_")}:
            folder = tf.io.gfile.join(self.log_dir, "validation")
            self._validation = self._validation or tf.summary.create_file_writer(folder)
            with self._validation.as_default(epoch):
                for name, value in scores.items():
                    _write(name, np.float32(value), "scalars")
            self._validation.flush()

    def _write_hparams(self, logs: dict[str, float]) -> None:
        # Imported late, since few programs need it.
        from tensorboard.plugins.hparams import api

        api.hparams(_options(self.model), trial_id=self.log_dir)
        for name, value in logs.items():
            _write(f"final/{name}", np.float32(value), "scalars")

    def _weights(self) -> dict[str, np.ndarray]:
        """The model's arrays, named by their path inside it, so that runs share their charts."""
        weights = (
            w for w in self.model.weights if w.ndim and keras.backend.is_float_dtype(w.dtype)
        )
        named = {w.path.removeprefix(f"{self.model.name}/"): w.numpy() for w in weights}
        return {
            name: own
            for name, own in named.items()
            if not re.search("limits/|confidence/|extrapolation/", name)
        }

    def _draw(self) -> None:
        # The `fit` of a stock Keras model offers no rows.
        if "preview" not in self.params:
            return
        with self._writer.as_default(self._epoch):
            for name, draw in pictures(self.model, self.params["preview"]()).items():
                tf.summary.image(name, _render(draw)[None])


def _options(model: keras.Model) -> dict[str, bool | float | str]:
    """With the sizes that the fit chose. What is neither text nor a number becomes short text."""
    own = model.get_config() if isinstance(model, Model) else {}
    own |= {name: getattr(model, name) for name in CHOSEN if name in own and hasattr(model, name)}
    plain = {
        name: value if isinstance(value, bool | int | float | str) else reprlib.repr(value)
        for name, value in own.items()
        if name not in ("name", "format_version")
    }
    # These may hold training rows.
    given = {
        name: "given"
        for name in ("init", "initialize_by")
        if not isinstance(own.get(name, ""), str)
    }
    return {"model": type(model).__name__} | plain | given


def _project(som: SelfOrganizingMap, log_dir: str) -> None:
    """Give TensorBoard's projector the scaled codebook, with each unit's place on the grid."""
    own = som.snapshot()
    points, units = own.space.scaled(own.codebook).numpy(), np.arange(som.grid.units)
    # Centred, since the projector holds float32.
    points = np.float32(points if own.space.metric.directional else points - points.mean(axis=0))
    config = projector.ProjectorConfig()
    paths = {"tensor_path": "codebook.tsv", "metadata_path": "units.tsv"}
    config.embeddings.add(tensor_name="codebook", tensor_shape=points.shape, **paths)
    with files.replacing(tf.io.gfile.join(log_dir, paths["tensor_path"])) as draft:
        np.savetxt(draft, points, "%.6g", "\t")
    with files.replacing(tf.io.gfile.join(log_dir, paths["metadata_path"])) as draft:
        places = np.c_[units, *np.divmod(units, som.n)]
        np.savetxt(draft, places, "%d", "\t", header="unit\trow\tcolumn", comments="")
    projector.visualize_embeddings(log_dir, config)


def _write(tag: str, value: np.ndarray | np.generic, plugin: str) -> None:
    """As `tf.summary.scalar` and `histogram`, whose buckets take 30 times the weights' memory."""
    metadata = tf.compat.v1.SummaryMetadata(plugin_data={"plugin_name": plugin})
    tf.summary.write(tag, value, metadata=metadata)


def _histogram(values: np.ndarray) -> np.ndarray:
    """Rows of (left edge, right edge, count)."""
    values = values[np.isfinite(values)].astype(np.float64)
    # Counted from the minimum, or NumPy finds no room for the bins at a large offset.
    low = values.min() if values.size else 0.0
    counts, edges = np.histogram(values - low, HISTOGRAM_BINS)
    return np.stack([low + edges[:-1], low + edges[1:], counts], axis=1)


def _render(draw: Callable[[Axes], object]) -> np.ndarray:
    """RGBA pixels of one picture, without pyplot and so without a screen."""
    figure = Figure(figsize=(5.6, 4.6), dpi=100, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    draw(figure.subplots())
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())
