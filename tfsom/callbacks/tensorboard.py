"""The TensorBoard callback of all models."""

import os
import re
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from tensorboard.plugins import projector

from tfsom.callbacks.pictures import pictures
from tfsom.core import checks, files
from tfsom.core.training.callbacks import WritesFiles
from tfsom.som.model import SelfOrganizingMap

STATISTICS = ("mean", "std", "min", "max")
HISTOGRAM_BINS = 30


class TensorBoard(WritesFiles):
    """Writes a fit to `log_dir`, for `tensorboard --logdir`.

    Each epoch gives every logged value, and for each weight array its mean, standard deviation,
    minimum, maximum and histogram. The model's pictures are drawn when the fit ends.

    Args:
        log_dir: the folder of this run.
        pictures_every: also draw the pictures every so many epochs.
    """

    def __init__(
        self, log_dir: str | os.PathLike[str], *, pictures_every: int | None = None
    ) -> None:
        super().__init__()
        self.log_dir = os.fspath(log_dir)
        if pictures_every is not None:
            checks.integer("pictures_every", pictures_every)
        self.pictures_every = pictures_every

    def on_train_begin(self, logs: dict[str, float] | None = None) -> None:
        self._writer = tf.summary.create_file_writer(self.log_dir, max_queue=1000)
        self._epoch, self._drawn = 0, False

    def on_epoch_end(self, epoch: int, logs: dict[str, float] | None = None) -> None:
        scalars = dict(logs or {})
        with self._writer.as_default(epoch):
            for name, values in self._weights().items():
                scalars |= {f"{name}/{key}": getattr(values, key)() for key in STATISTICS}
                _write(f"{name}/histogram", _histogram(values), "histograms")
            for name, value in scalars.items():
                _write(name, np.float32(value), "scalars")
        self._epoch = epoch
        self._drawn = bool(self.pictures_every and (epoch + 1) % self.pictures_every == 0)
        if self._drawn:
            self._draw()
        self._writer.flush()

    def on_train_end(self, logs: dict[str, float] | None = None) -> None:
        if not self._drawn:
            self._draw()
        self._writer.close()
        if isinstance(self.model, SelfOrganizingMap):
            _project(self.model, self.log_dir)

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
