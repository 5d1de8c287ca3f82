"""Less work for as good a map: which rows and units each epoch needs."""

import numpy as np

from tfsom.som.options import Options
from tfsom.som.training import schedules
from tfsom.som.training.epoch import Plan, Step

ROWS_PER_NEIGHBORHOOD = 50
# The epochs that settle the map decide its last digits, and so need more, and the last one most.
SETTLING_FACTOR, LAST_FACTOR = 2, 4
LEAST_ROWS = 256
# Of 30 epochs, none takes more than this share of the rows, or than so many for each unit;
# a large map takes one for each.
MOST_SHARE, MOST_PER_UNIT = 0.15, 3


class Course:
    """The schedule of a batch map, and each epoch's rows among `count` in random order.

    A unit averages the rows of about 4π width² units, so 50 · units / (4π width²) rows give its
    target well. An epoch that takes fewer makes up for it with those of earlier epochs, whose mass
    the units retain. So does one whose learning rate has fallen.
    """

    def __init__(
        self, options: Options, epochs: int, count: int, features: int, weight: np.ndarray | None
    ) -> None:
        self.grid, (self.radii, self.rates) = options.grid, schedules.schedule(options, epochs)
        widths, units = options.neighborhood_function.width(self.radii), self.grid.units
        areas = np.maximum(4 * np.pi * widths**2, 1)
        needed = ROWS_PER_NEIGHBORHOOD * units / areas
        needed[widths == widths[-1:]] *= SETTLING_FACTOR
        self.total_weight = count if weight is None else float(weight.sum())
        # Where a few rows have most of the weight, a small sample would hold little else.
        uneven = weight is not None and 4 / np.square(weight / self.total_weight).sum() < count
        self.sizes = np.full(epochs, count)
        if epochs and not options.exact:
            self.sizes = _sizes(needed, areas, count, units, features, uneven)
        self.takes_all = bool((self.sizes == count).all())
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.probe_size = probe_size(int(np.median(self.sizes)) if epochs else 0, units)
        # While the Gaussian is wide the codebook is smooth, and every so many units will do.
        self.strides = np.maximum(0 if options.exact else widths // 1.5, np.ones(epochs)).astype(
            int
        )
        steps: tuple[np.ndarray | float, ...] = self.rates, 1, 0
        if not self.takes_all:
            rates = np.minimum(self.sizes / np.minimum(needed, count), self.rates)
            retained = 1 - np.minimum(rates / self.rates[0], 1)
            retained[-1] = 0
            # Masses are in the weight of all rows, however many stand for them.
            behind = self.sizes.astype(float)
            for number in range(1, epochs):
                behind[number] += retained[number] * behind[number - 1]
            narrowing = np.minimum(areas / np.roll(areas, 1), 1)
            steps = self.rates[0], self.total_weight / behind, (1 - self.sizes / behind) * narrowing
        self._steps = np.stack(np.broadcast_arrays(self.radii, *steps), axis=1)

    def step(self, epoch: int) -> Step:
        return Step(*self._steps[epoch])

    def logs(self, epoch: int) -> dict[str, float]:
        return {"radius": float(self.radii[epoch]), "learning_rate": float(self.rates[epoch])}

    def plan(self, first: int, starts: np.ndarray, dtype: np.dtype) -> Plan:
        """For the epochs from `first` on, whose rows begin at `starts`."""
        own = slice(first, first + len(starts))
        strides, which = np.unique(self.strides[own], return_inverse=True)
        searched = [self.grid.every(stride) for stride in strides.tolist()]
        edges = np.cumsum([0, *map(len, searched)])
        ranges = np.stack(
            [starts, starts + self.sizes[own], edges[which], edges[which + 1]], axis=1
        )
        numbers = ranges.astype(np.int32), np.concatenate(searched).astype(np.int32)
        return Plan(self._steps[own].astype(dtype), *numbers)


def probe_size(epoch_rows: int, units: int) -> int:
    """How many rows measure the errors after each epoch: few enough to cost little."""
    return max(min(epoch_rows // 16, 2**20 // units, 2000), LEAST_ROWS)


def _sizes(
    needed: np.ndarray, areas: np.ndarray, count: int, units: int, features: int, uneven: bool
) -> np.ndarray:
    cheap = np.clip(500_000 / features, 2000, 10_000)
    # With fewer, rare clusters are lost. A wide Gaussian or a small map has no units for them.
    rare = min(max(count / 50, min(count / 20, cheap)), 50 * units)
    least = np.maximum(rare * np.minimum(4 * np.pi / areas, 1), cheap if uneven else LEAST_ROWS)
    most = min(MOST_SHARE * count, MOST_PER_UNIT * units, max(units, 10_000))
    most *= max(30 / len(needed), 1) ** 2
    sizes = np.maximum(np.minimum(needed, most), least)
    sizes[-1] = max(LAST_FACTOR * needed[-1], 3 * rare, cheap)
    return np.ceil(np.minimum(sizes, count)).astype(int)
