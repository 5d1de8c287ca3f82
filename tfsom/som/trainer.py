"""What every fit of a map needs: its rows, its space, its start, and errors to log."""

from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from tfsom.core import checks, graphs, replicas, sampling, scaling, training
from tfsom.core.checks import DataError
from tfsom.core.features import in_order_of
from tfsom.core.rows import ArrayRows, Batch
from tfsom.som import quality, shortcuts, starts, subspace
from tfsom.som.neighborhoods import Neighborhood
from tfsom.som.space import Space

if TYPE_CHECKING:
    from tfsom.som.model import SelfOrganizingMap

PREVIEW_ROWS = 20_000
SENSITIVITY_ROWS = 2000


class MapTrainer(training.Trainer):
    """A subclass moves the codebook in `_train`."""

    def __init__(self, som: "SelfOrganizingMap", request: training.Request) -> None:
        self.som, self.request, self.grid, self.options = som, request, som.grid, som.options
        self.epoch_count = self.epochs or request.epochs
        self.neighborhood = Neighborhood(self.options.neighborhood, self.options.std_coeff)
        rows, rng = request.rows, request.rng
        what = f"Training {self.grid.units:,} units of {rows.features.width:,} features"
        checks.room_for(what, 32.0 * self.grid.units * rows.features.width, "Use a smaller map.")
        # A generator of its own, so that a stream gives the same map as an array of its rows.
        held, self.holds_all = sampling.hold(rows, 4 * self.grid.units, rng.spawn(1)[0])
        self.gaps = rows.has_gaps
        weights = self.options.weights_of(rows.features)
        self.held = self._usable(held, weights)
        self.deck = sampling.Deck(self.held, rng)
        self.scaling = som.scaling.read() if request.resumes else self._scaling()
        used = self.scaling if self.options.standardize else None
        self.space = Space.of(self.options.metric, rows.features.width, used, weights)

        self.sample = self._filled(self.deck.deal(subspace.SAMPLE_ROWS).data)
        embedded = self.space.embed(tf.constant(self.sample.x)).numpy()
        self.components = subspace.principal_components(embedded, self.sample.weight)
        self.variance = float(np.sum(self.components.deviations**2))
        self.first = som.output_weights if request.resumes else self._first_weights()
        self.view = shortcuts.View(self.space, self.gaps, None)
        self.probe = self._sample(shortcuts.probe_size(self.grid.units, rows.features.width))

    def _train(self, epoch: int) -> tuple[float, float]:
        """Run one epoch, and return its radius and its learning rate."""
        raise NotImplementedError

    def preview(self) -> ArrayRows:
        return self.deck.deal(PREVIEW_ROWS)

    def start(self) -> None:
        self.som.notes.clear()
        if not self.request.resumes:
            self.som.scaling.write(self.scaling)
            self.som.codebook.assign(self.first)
            self.som.mass.assign(np.zeros(self.grid.units))

    def run_epoch(self, epoch: int) -> training.Logs:
        radius, rate = self._train(epoch)
        schedule = {"radius": float(radius), "learning_rate": float(rate)}
        return quality.as_logs(self._errors(self.probe)) | schedule

    def calibrate(self) -> None:
        if not self.request.resumes:
            chosen = self.options.output_sensitivity or self._sensitivity()
            graphs.write(self.som.sensitivity, np.float64(chosen))

    def _usable(self, rows: ArrayRows, weights: np.ndarray | None) -> ArrayRows:
        """Without the rows that have nothing to measure."""
        needs_direction = self.options.metric == "cosine" and not self.options.standardize
        if not (self.gaps or needs_direction):
            return rows
        usable, observed = [], np.zeros(rows.features.width, bool)
        for x, _, weight in rows.pieces():
            there = x == x if weight is None else (x == x) & (weight > 0)[:, None]
            observed |= there.any(axis=0)
            there = there & (x != 0) if needs_direction else there
            usable.append((there if weights is None else there[:, weights > 0]).any(axis=1))
        if not observed.all() and not self.request.resumes:
            raise DataError(
                f"The data has no value in {rows.features.label(int(observed.argmin()))}."
            )
        kept = np.concatenate(usable)
        if not kept.any():
            raise quality.nothing_to_measure()
        return rows.where(kept)

    def _scaling(self) -> scaling.Scaling:
        if not self.options.standardize:
            return scaling.Scaling.identity(self.held.features.width)
        towers = replicas.Towers(self.som.distribute_strategy)
        return scaling.moments(towers, self.held.batches(), gaps=self.gaps).scaling()

    def _filled(self, sample: Batch) -> Batch:
        """In float64, with each feature's mean in its gaps. It only guides the start."""
        x = sample.x.astype(np.float64)
        if self.gaps:
            means = np.ma.masked_invalid(x).mean(axis=0).filled(np.nan)
            for feature in np.flatnonzero(np.isnan(means)):
                means[feature] = np.nan_to_num(np.fmax.reduce(self.held.data.x[:, feature]))
            x = np.where(np.isnan(x), means, x)
        return sample._replace(x=x)

    def _first_weights(self) -> np.ndarray:
        init, rng, components = self.options.init, self.request.rng, self.components
        if not isinstance(init, str):
            first = in_order_of(self.held.features, "init", init)
        elif init == "pca":
            first = starts.principal_plane(components, self.grid, self.space, self.sample.x)
        elif init == "sample":
            x = self._filled(self.deck.deal(self.grid.units).data).x
            first = np.resize(rng.permutation(x), (self.grid.units, x.shape[1]))
        else:
            x = self.sample.x
            first = rng.uniform(x.min(axis=0), x.max(axis=0), (self.grid.units, x.shape[1]))
        return self.space.normalized(tf.constant(first)).numpy()

    def _codebook(self) -> tf.Tensor:
        # Read anew each time: a callback may have set the weights.
        return graphs.read(self.som.codebook)

    def _searched(self, codebook: tf.Tensor) -> tuple[tf.Tensor, shortcuts.View]:
        """The codebook as the quick search meets it, and the view that goes with that."""
        # For the cosine, the codebook has length 1 already.
        return self.space.scaled(codebook), self.view

    def _sample(self, rows: int) -> list[Batch]:
        batches = self.deck.deal(rows).batches()
        return [part._replace(x=graphs.as_tensor(part.x)) for part in batches]

    def _errors(self, sample: list[Batch]) -> quality.Errors:
        codebook = self._codebook()
        how = min(2, self.grid.units), *self._searched(codebook)
        return quality.errors(sample, self.grid, lambda x: shortcuts.match(x, codebook, *how))

    def _sensitivity(self) -> float:
        """−1 over the mean squared distance from a row to its BMU."""
        squared = self._errors(self._sample(SENSITIVITY_ROWS)).squared
        # Rows that lie on their units give no scale, and the data's own spread stands in.
        squared = squared if squared > 1e-14 * self.variance else self.variance
        return -1 / squared if squared > 1e-300 else -1.0
