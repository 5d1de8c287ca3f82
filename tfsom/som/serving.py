"""What an exported map computes."""

from typing import NamedTuple

import numpy as np
import scipy.spatial.distance
import tensorflow as tf

from tfsom.core import graphs, labels
from tfsom.core.export import float64, portable
from tfsom.core.search.distances import NO_UNIT
from tfsom.som.analysis.annotations import Annotations, Groups
from tfsom.som.parameters import Parameters
from tfsom.som.space import Space, weighted

LEAST_SHORTLIST = 3
# Units whose squared distance is under this share of their squared length may swap places in a
# float32 product.
RESOLUTION = 1e-4
# Bounds the work of finding such units in a huge map.
MOST_TERMS = 2**26
# A Manhattan search takes the units in so many strips, one after the other, to save memory.
STRIPS = 16


def annotated(outputs: dict[str, tf.Tensor], notes: Annotations) -> dict[str, tf.Tensor]:
    """With each row's `cluster`, `label` and `anomaly`, where the map has them."""
    outputs = dict(outputs)
    for name, grid in {"cluster": notes.clusters, "label": notes.labels}.items():
        if grid is not None:
            numbers, names = Groups.of(grid)
            of_units = labels.with_blank(names, wide=True)[np.r_[NO_UNIT, numbers]]
            outputs[name] = float64.gather(of_units, outputs["unit"] + 1)
    if notes.threshold is not None:
        outputs["anomaly"] = outputs["distance"] > notes.threshold
    return outputs


class Search(NamedTuple):
    """A product draws up a shortlist of units, and subtraction finds the best of them."""

    w: tf.Tensor  # the scaled units
    space: Space
    shortlist: int
    notes: Annotations

    def outputs(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        z = self.space.scaled(x)
        listed = tf.transpose(tf.math.top_k(-self._scores(*weighted(z, None)), self.shortlist)[1])
        squared = self.space.squared(x, tf.gather(self.w, listed))
        best = tf.argmin(squared, axis=0, output_type=tf.int32)
        unit = tf.reduce_sum(tf.where(tf.range(self.shortlist)[:, None] == best, listed, 0), axis=0)
        found = self.space.usable(z) & tf.reduce_all(squared < np.inf, axis=0)
        found &= ~portable.has_infinity(x)
        outputs = {
            "unit": tf.cast(tf.where(found, unit, NO_UNIT), tf.int64),
            "distance": tf.where(found, tf.sqrt(tf.reduce_min(squared, axis=0)), np.nan),
        }
        return annotated(outputs, self.notes)

    def _scores(self, z: tf.Tensor, v: tf.Tensor) -> tf.Tensor:
        metric, share, units = self.space.metric, self.space.share, self.w.shape[0]
        if metric.by_product:
            return metric.scores(tf.concat([z, v], axis=1), self.w, share, complete=False)
        size = -(-units // STRIPS)
        strips = (self.w[start : start + size] for start in range(0, units, size))
        return tf.concat([metric.table(z, v, strip, share) for strip in strips], axis=1)


def as_portable(own: Parameters) -> portable.Portable:
    space, codebook = own.space, own.codebook.numpy()
    factor = np.ones(codebook.shape[1]) if space.origin is None else space.factor
    directional, rng = space.metric.directional, np.random.default_rng(0)
    # Only directions depend on where the origin lies.
    origin = np.asarray(own.scaling.mean) if directional else np.median(codebook, axis=0)
    limits = space.limits and space.limits.shifted(origin)
    centred = Space(space.metric, space.share, 0 * origin, factor, limits)
    centred = graphs.map_tuples(graphs.as_tensor, centred)
    moved = tf.constant(codebook - origin)
    chosen = rng.integers(len(codebook), size=portable.EXAMPLES)
    shortlist = _shortlist(centred.embed(moved).numpy(), chosen) if space.metric.by_product else 1

    # Rows lie about this far from their units.
    distance = float(-own.sensitivity) ** -0.5
    length = np.sqrt(2 * distance) if directional else distance
    noise = rng.normal(size=(len(chosen), len(origin))) * length / len(origin) ** 0.5
    return portable.Portable(
        Search.outputs,
        Search(centred.scaled(moved), centred, shortlist, own.annotations),
        origin,
        examples=codebook[chosen] + noise / np.where(factor > 0, factor, np.inf),
        checked="distance",
        scale=distance,
        remedy="Fit a smaller map, or one with `standardize=True`",
    )


def _shortlist(w: np.ndarray, chosen: np.ndarray) -> int:
    """Enough to hold all units that a product cannot tell from any of the `chosen`."""
    chosen = chosen[: MOST_TERMS // w.size + 1]
    apart = scipy.spatial.distance.cdist(w[chosen], w, "sqeuclidean")
    alike = apart <= RESOLUTION * np.vecdot(w[chosen], w[chosen])[:, None]
    return min(LEAST_SHORTLIST - 1 + int(alike.sum(axis=1).max()), len(w))
