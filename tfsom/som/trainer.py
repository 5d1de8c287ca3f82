"""One fit of a map by the batch algorithm."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from tfsom.core import graphs, replicas, sampling, training
from tfsom.core.features import float_type
from tfsom.core.rows import ArrayRows, Batch
from tfsom.som import batch, quality, schedules, shortcuts, starts, subspace

if TYPE_CHECKING:
    from tfsom.som.model import SelfOrganizingMap

PREVIEW_ROWS = 20_000
SENSITIVITY_ROWS = 2000


class BatchTrainer(training.Trainer):
    """Runs the schedule on all rows if the map is `exact`, and else on samples of them."""

    def __init__(self, som: "SelfOrganizingMap", request: training.Request) -> None:
        rows, rng = request.rows, request.rng
        self.som, self.rows, self.grid, self.exact = som, rows, som.grid, som.options.exact
        # A generator of its own, so that a stream gives the same map as an array of its rows.
        held, self.holds_all = sampling.hold(rows, 4 * self.grid.units, rng.spawn(1)[0])
        self.deck = sampling.Deck(held, rng)
        components = subspace.principal_components(self.deck)
        self.first = starts.first_weights(som.options.init, self.grid, self.deck, components, rng)
        self.variance = float(np.sum(components.deviations**2))
        self.subspace = subspace.Subspace(components, self.grid, float_type(held.data.x.dtype))

        self.radii, self.rates = schedules.schedule(som.options, request.epochs)
        self.widths = self.radii * som.options.std_coeff
        features = rows.features.width
        self.sizes = shortcuts.sample_sizes(self.widths, self.grid.units, len(self.deck), features)
        self.probe = self._sample(shortcuts.probe_size(self.grid.units, features))
        # Rows that fit go to the device once, and not in every epoch.
        fits = held is rows and held.data.x.size <= sampling.HELD_VALUES
        self.resident = self._sample(len(self.deck)) if self.exact and fits else None

    def preview(self) -> ArrayRows:
        return self.deck.deal(PREVIEW_ROWS)

    def start(self) -> None:
        self.som.codebook.assign(self.first)
        if not len(self.radii):
            self._set_sensitivity(self._errors(self._sample(SENSITIVITY_ROWS)))

    def run_epoch(self, epoch: int) -> training.Logs:
        width, rate, last = self.widths[epoch], self.rates[epoch], epoch + 1 == len(self.radii)
        if self.exact:
            self._update(self.resident or self.rows.epoch(), width, rate)
        else:
            sample = self.deck.deal(self.sizes[epoch], start=self.sizes[:epoch].sum())
            self._update(sample.batches(), width, rate)
            if last and not self.holds_all:
                self._update(self.rows.batches(), width, 1.0)
        errors = self._errors(self.probe)
        # Every epoch sets it, for checkpoints; the last one takes more care.
        self._set_sensitivity(self._errors(self._sample(SENSITIVITY_ROWS)) if last else errors)
        return quality.as_logs(errors) | {
            "radius": float(self.radii[epoch]),
            "learning_rate": float(rate),
        }

    def _update(self, batches: Iterable[Batch], width: float, rate: float) -> None:
        strategy, codebook = self.som.distribute_strategy, self._codebook()
        stride = 1 if self.exact else shortcuts.stride(width)
        if self.exact:
            sums = replicas.sum_over(strategy, batch.exact_sums, batches, codebook)
        else:
            projection, searched = self.subspace.choose(codebook)
            if stride > 1:
                searched = tf.gather(searched, self.grid.every(stride))
            sums = replicas.sum_over(strategy, shortcuts.sums, batches, searched, projection)
        neighborhood = self.grid.neighborhood(width, stride)
        self.som.codebook.value.assign(
            batch.update(codebook, *sums, *neighborhood, np.float64(rate))
        )

    def _codebook(self) -> tf.Tensor:
        # Read anew each time: a callback may have set the weights.
        return self.som.codebook.value.read_value()

    def _sample(self, rows: int) -> list[Batch]:
        batches = self.deck.deal(rows).batches()
        return [part._replace(x=graphs.as_tensor(part.x)) for part in batches]

    def _errors(self, sample: list[Batch]) -> quality.Errors:
        codebook = self._codebook()
        view = min(2, self.grid.units), *self.subspace.choose(codebook)
        return quality.errors(sample, self.grid, lambda x: shortcuts.match(x, codebook, *view))

    def _set_sensitivity(self, errors: quality.Errors) -> None:
        # Rows that lie on their units give no scale, and the data's own spread stands in.
        squared = errors.squared if errors.squared > 1e-14 * self.variance else self.variance
        chosen = -1 / squared if squared > 1e-300 else -1.0
        self.som.sensitivity.value.assign(self.som.options.output_sensitivity or chosen)
