"""Calibrated probabilities from a text's summed log-probabilities S over its n pieces.

    p = familiar · softmax(a · n⁻ᵇ · S + log prior)
    familiar = sigmoid(c₀ + c₁ · log n + (c₂ + c₃ · log n) · max S / n)

Words of one text are not independent, which a and b make up for. The words of an unknown language
vote for many different ones, which lowers max S / n. What p leaves of 1 belongs to "und".
"""

import numpy as np
import sklearn
import tensorflow as tf

from tfsom.core import calibration
from tfsom.langid.scoring import Pieces

# a, b, and c₀ to c₃, for a model to which everything is familiar.
UNCALIBRATED = np.array([1, 0.3, 30, 0, 0, 0], np.float32)
# The prior of a language that a restriction leaves out, beside 1 for each chosen one. A word or
# two are often borrowed, and a sentence seldom, so it rises from the first value to the second.
LEFT_OUT_PRIORS = (1e-3, 0.03)
UNKNOWN_PRIOR = 0.02
# With fewer languages, the votes on foreign text scatter too little to tell.
LEAST_LANGUAGES_FOR_UNKNOWN = 10
CROPS = (1, 2, 4, 8, 10**9)


def probabilities(
    sums: tf.Tensor, counts: tf.Tensor, parameters: tf.Tensor, columns: tf.Tensor
) -> tf.Tensor:
    """p for the languages `columns`, (texts, columns); all 0 for a text without pieces."""
    a, b, *c = tf.unstack(parameters, len(UNCALIBRATED))
    pieces = tf.maximum(counts, 1)[:, None]
    log_count = tf.math.log(pieces)
    chosen = tf.scatter_nd(columns[:, None], tf.ones_like(columns, tf.float32), tf.shape(sums)[1:])
    prior = tf.clip_by_value(LEFT_OUT_PRIORS[0] * (pieces / 2) ** 4, *LEFT_OUT_PRIORS)
    logits = a * pieces**-b * sums + (1 - chosen) * tf.math.log(prior)
    best = tf.reduce_max(sums, axis=1, keepdims=True) / pieces
    familiar = tf.sigmoid(c[0] + c[1] * log_count + (c[2] + c[3] * log_count) * best)
    return tf.gather(tf.nn.softmax(logits), columns, axis=1) * (familiar * tf.sign(counts)[:, None])


def fit(pieces: Pieces, y: np.ndarray) -> np.ndarray:
    """The parameters, from texts of the languages `y`, whole and cropped to a few words."""
    logits, places, owners = (part.numpy() for part in pieces)
    if not len(owners):
        return UNCALIBRATED
    crops = _Crops(owners)
    labels = np.tile(y[crops.texts], len(CROPS))
    parameters = UNCALIBRATED.astype(np.float64)
    sums = crops.sums(logits[places])
    parameters[:2] = _temperatures(sums, crops.counts, labels)
    if logits.shape[1] >= LEAST_LANGUAGES_FOR_UNKNOWN:
        # Without its own language, a text stands in for one of a language that is not known.
        without = np.where(y[owners, None] == np.arange(logits.shape[1]), -np.inf, logits[places])
        parameters[2:] = _familiarity(sums, crops.sums(without), crops.counts)
    return parameters


class _Crops:
    """For each length in CROPS, a run of pieces from each text."""

    def __init__(self, owners: np.ndarray) -> None:
        self.texts, starts, lengths = np.unique(owners, return_index=True, return_counts=True)
        counts = np.minimum(np.array(CROPS)[:, None], lengths)
        self._starts = (starts + np.random.default_rng(0).integers(lengths - counts + 1)).ravel()
        self.counts = counts.ravel()

    def sums(self, logits: np.ndarray) -> np.ndarray:
        runs = tf.ragged.range(self._starts, self._starts + self.counts)
        chosen = Pieces(tf.constant(logits), runs.values, runs.value_rowids())
        return chosen.by_text(len(self.counts))[0].numpy()


def _temperatures(sums: np.ndarray, counts: np.ndarray, y: np.ndarray) -> np.ndarray:
    """a and b, by a line through the best sharpness for each range of lengths."""
    ranges = np.log2(counts).astype(int)
    # Two weak points on the uncalibrated line decide it where the texts cannot.
    points = [(0.0, 0.0, 1.0), (3.0, -3 * UNCALIBRATED[1], 1.0)]
    for own in (np.flatnonzero(ranges == number) for number in np.unique(ranges)):
        own = own[:: len(own) // 4000 + 1]
        sharpness = calibration.sharpness(sums[own], y[own], np.ones(len(own)))
        # Only mistakes show how sharp is too sharp.
        mistakes = np.sum(sums[own].argmax(axis=1) != y[own])
        points.append((np.log(counts[own]).mean(), np.log(sharpness), mistakes**0.5))
    lengths, logs, weights = np.transpose(points)
    slope, intercept = np.polyfit(lengths, logs, 1, w=weights)
    return np.array([np.exp(intercept), np.clip(-slope, 0, 1)])


def _familiarity(known: np.ndarray, unknown: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """c₀ to c₃, by logistic regression."""
    counts = np.tile(counts, 2)
    best, log_count = np.r_[known.max(axis=1), unknown.max(axis=1)] / counts, np.log(counts)
    is_known = np.arange(len(counts)) < len(known)
    regression = sklearn.linear_model.LogisticRegression(
        class_weight={True: 1, False: UNKNOWN_PRIOR}, solver="newton-cholesky"
    )
    regression.fit(np.c_[log_count, best, log_count * best], is_known)
    return np.r_[regression.intercept_, regression.coef_[0]]
