"""Fits of a map by the batch algorithm."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from tfsom.core import graphs, replicas, sampling, search, training
from tfsom.core.checks import DataError
from tfsom.core.features import float_type
from tfsom.core.rows import Batch
from tfsom.som import batch, medians, schedules, shortcuts
from tfsom.som.subspace import Subspace
from tfsom.som.trainer import PREVIEW_ROWS, MapTrainer

if TYPE_CHECKING:
    from tfsom.som.model import SelfOrganizingMap


class BatchTrainer(MapTrainer):
    """Runs the schedule on all rows if the map is `exact`, and else on samples of them."""

    def __init__(self, som: "SelfOrganizingMap", request: training.Request) -> None:
        super().__init__(som, request)
        units, features = self.grid.units, request.rows.features.width
        if self.options.metric == "manhattan":
            if units * features > medians.MOST_VALUES:
                raise DataError(
                    f"A Manhattan map may have {medians.MOST_VALUES:,} units × features. Received: "
                    f"{units:,} × {features:,}. Use fewer, or `algorithm='online'`."
                )
            sample = self.deck.deal(PREVIEW_ROWS).data.x.astype(np.float64)
            self.view = self.view._replace(bins=medians.Bins.of(sample, units))
        self.subspace = None
        if not self.gaps and self.options.metric != "manhattan":
            self.subspace = Subspace(self.components, self.grid, float_type(self.held.data.x.dtype))
        self.radii, self.rates = schedules.schedule(self.options, self.epoch_count)
        widths = self.neighborhood.width(self.radii)
        self.strides = list(map(shortcuts.stride, widths))
        self.sizes = shortcuts.sample_sizes(widths, units, len(self.deck), features)
        # Rows that fit go to the device once, and not in every epoch.
        fits = request.rows is self.held and self.held.data.x.size <= sampling.HELD_VALUES
        self.resident = self._sample(len(self.deck)) if self.options.exact and fits else None
        weight = self.deck.rows.data.weight
        self.mean_weight = 1.0 if weight is None else float(weight.mean())

    def resume(self, epoch: int, state: list[np.ndarray]) -> None:
        if self.options.exact:
            self.request.rows.skip(epoch)

    def _train(self, epoch: int) -> tuple[float, float]:
        radius, rate, rows = self.radii[epoch], self.rates[epoch], self.request.rows
        if self.options.exact:
            self._update(self._smoothed(self.resident or rows.epoch(), radius), rate)
            return radius, rate
        size, stride = min(self.sizes[epoch], len(self.deck)), self.strides[epoch]
        sample = self.deck.deal_batches(size, start=self.sizes[:epoch].sum())
        stands_for = 1 if size == len(self.deck) else self.mean_weight * len(self.deck) / size
        self._update(self._smoothed(sample, radius, stride, dealt=size), rate, stands_for)
        if epoch + 1 == self.epoch_count and not self.holds_all:
            self._update(self._smoothed(rows.batches(), radius, stride), 1.0)
        return radius, rate

    def _searched(self, codebook: tf.Tensor) -> tuple[tf.Tensor, shortcuts.View]:
        embedded, view = super()._searched(codebook)
        projection, searched = self.subspace.choose(embedded) if self.subspace else (None, embedded)
        return searched, view._replace(projection=projection)

    def _smoothed(
        self, batches: Iterable[Batch], radius: float, stride: int = 1, dealt: int = 0
    ) -> tf.Tensor:
        """The batches are so many rows `dealt` from the held ones, or else the request's rows."""
        strategy, codebook = self.som.distribute_strategy, self._codebook()
        towers = replicas.Towers.reading(strategy, self.held if dealt else self.request.rows)
        if self.options.exact:
            sums = replicas.sum_over(towers, shortcuts.exact_sums, batches, codebook, self.view)
        else:
            searched, view = self._searched(codebook)
            if stride > 1:
                searched = tf.gather(searched, self.grid.every(stride))
            if not self.gaps:
                find = search.quickest(dealt or len(self.deck), *searched.shape)
                view = view._replace(find=find)
            sums = replicas.sum_over(towers, shortcuts.sums, batches, searched, view)
        return batch.smooth(sums, self.neighborhood.factors(self.grid, radius, stride))

    def _update(self, smoothed: tf.Tensor, rate: float, stands_for: float = 1) -> None:
        """Each summed row `stands_for` so much of the data's weight."""
        numbers = np.array([rate, stands_for], float)
        self._assign(*_moved(self._codebook(), smoothed, numbers, self.view))

    def _assign(self, codebook: tf.Tensor, mass: tf.Tensor) -> None:
        graphs.write(self.som.codebook, codebook)
        graphs.write(self.som.mass, mass)


class ContinuingTrainer(BatchTrainer):
    """`partial_fit`: each unit becomes the mean of its new rows and of those that it had."""

    def start(self) -> None:
        super().start()
        self.earlier = self._codebook(), graphs.read(self.som.mass)

    def state(self) -> list[np.ndarray]:
        return [part.numpy() for part in self.earlier]

    def resume(self, epoch: int, state: list[np.ndarray]) -> None:
        self.earlier = tf.constant(state[0]), tf.constant(state[1])

    def _train(self, epoch: int) -> tuple[float, float]:
        radius = self.options.final_radius
        smoothed = self._smoothed(self.request.rows.batches(), radius)
        codebook, mass, rate = _merged(
            *self.earlier, smoothed, np.float64(self.mean_weight), self.view
        )
        self._assign(codebook, mass)
        return radius, rate


def _targets(
    codebook: tf.Tensor, smoothed: tf.Tensor, view: shortcuts.View
) -> tuple[tf.Tensor, ...]:
    if view.bins:
        return view.bins.medians(smoothed)
    return batch.means(smoothed, tf.shape(codebook)[1])


@graphs.lean
def _moved(
    codebook: tf.Tensor, smoothed: tf.Tensor, numbers: tf.Tensor, view: shortcuts.View
) -> tuple[tf.Tensor, tf.Tensor]:
    """The new codebook, and the weight of all rows near each unit."""
    target, weight = _targets(codebook, smoothed, view)
    rate, stands_for = tf.unstack(numbers, 2)
    moved = batch.blend(codebook, target, weight, rate, view.space)
    return moved, stands_for * tf.reduce_mean(weight, axis=1)


@graphs.lean
def _merged(
    codebook: tf.Tensor,
    mass: tf.Tensor,
    smoothed: tf.Tensor,
    least: tf.Tensor,
    view: shortcuts.View,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The new codebook and mass, and the mean rate."""
    target, weight = _targets(codebook, smoothed, view)
    # A unit without rows counts as having one, or it would jump to any new row, however far.
    rate = weight / (weight + tf.maximum(mass, least)[:, None])
    moved = batch.blend(codebook, target, weight, rate, view.space)
    return moved, mass + tf.reduce_mean(weight, axis=1), tf.reduce_mean(rate)
