"""What keeps `partial_fit` from forgetting a class while the rows of others arrive."""

from typing import NamedTuple

import numpy as np

from tfsom.core.data.rows import Batch, concatenate
from tfsom.core.search import host

# Beyond the weight of so many rows, earlier ones fade, so that prototypes follow a drift.
MOST_MASS = 200
# Rows are made up if the classes that a call lacks have this share of all rows so far.
LEAST_ABSENT = 0.3
MOST_MADE_UP = 4


class Summary(NamedTuple):
    """Of the scaled rows around each prototype, as in MacQueen's running k-means."""

    mass: np.ndarray  # (prototypes,)
    mean: np.ndarray  # (prototypes, features)
    variance: np.ndarray  # (prototypes, features)

    def after(self, rows: Batch, prototype_classes: np.ndarray) -> "Summary":
        mass, mean, variance = (own.copy() for own in self)
        for label in np.unique(rows.y):
            own, (x, _, weight, _) = (
                np.flatnonzero(prototype_classes == label),
                rows.take(np.flatnonzero(rows.y == label)),
            )
            members = (host.nearest(x, mean[own], 1) == np.arange(len(own))).T * weight
            new = members.sum(axis=1)
            old = np.minimum(mass[own], MOST_MASS * weight.mean())
            total = np.maximum(old + new, 1e-300)[:, None]
            square = (old[:, None] * (variance[own] + mean[own] ** 2) + members @ x**2) / total
            moved = (old[:, None] * mean[own] + members @ x) / total
            mean[own[new > 0]], variance[own[new > 0]] = (
                moved[new > 0],
                (square - moved**2).clip(0)[new > 0],
            )
            mass[own] += new
        return Summary(mass, mean, variance)

    def rehearsed(
        self, rows: Batch, prototype_classes: np.ndarray, rng: np.random.Generator
    ) -> Batch:
        """The rows, and normal ones around the prototypes of the classes that they lack."""
        absent = self.mass * ~np.isin(prototype_classes, rows.y)
        if (share := absent.sum() / self.mass.sum()) < LEAST_ABSENT:
            return rows
        count = round(len(rows.x) * min(share / (1 - share), MOST_MADE_UP))
        chosen = rng.choice(len(absent), count, p=absent / absent.sum())
        x = rng.normal(self.mean[chosen], np.sqrt(self.variance[chosen])).astype(rows.x.dtype)
        made_up = Batch(
            x, prototype_classes[chosen].astype(rows.y.dtype), np.full(count, rows.weight.mean())
        )
        return concatenate([rows, made_up])
