"""Calibrated probabilities from a text's summed log-probabilities S over its n words.

    p = spelled · familiar · softmax(a · n⁻ᵇ · S + log prior)
    familiar = sigmoid(c₀ + c₁ · log n + (c₂ + c₃ · log n) · max S / n)
    spelled ∝ sigmoid(5 − 0.45 · excess of surprisal)

Words of one text are not independent, which a and b make up for. The words of an unknown language
vote for many different ones, which lowers max S / n. What p leaves of 1 belongs to "und".
"""

import numpy as np
import sklearn
import tensorflow as tf

from tfsom.core import calibration
from tfsom.langid.scoring import Pieces, Scores

# a, b, and c₀ to c₃, for a model to which everything is familiar.
UNCALIBRATED = np.array([1, 0.3, 30, 0, 0, 0], np.float32)
# The prior of a language that a restriction leaves out, beside 1 for each chosen one. A word or
# two are often borrowed, and a sentence seldom, so it rises from the first value to the second.
LEFT_OUT_PRIORS = (1e-3, 0.03)
UNKNOWN_PRIOR = 0.02
# With fewer languages, the votes on foreign text scatter too little to tell.
LEAST_LANGUAGES_FOR_UNKNOWN = 10
# Beyond this, more words of one text say no more about whether its language is known.
MOST_INDEPENDENT_WORDS = 64
MOST_WORDS = 20_000
CROPS = (1, 2, 4, 8, MOST_INDEPENDENT_WORDS)
# The odds against garbage before a text is read, and how much a nat of excess surprisal moves them.
GARBAGE_LOG_ODDS, EXCESS_WEIGHT = 5.0, 0.45


def probabilities(scores: Scores, parameters: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """p for the languages `columns`, (rows, columns); all 0 where half or more is unreadable."""
    a, b, (sums, words) = parameters[0], parameters[1], _at_least_a_word(scores)
    chosen = tf.scatter_nd(columns[:, None], tf.ones_like(columns, tf.float32), tf.shape(sums)[1:])
    prior = tf.clip_by_value(LEFT_OUT_PRIORS[0] * (words / 2) ** 4, *LEFT_OUT_PRIORS)
    logits = a * words**-b * sums + (1 - chosen) * tf.math.log(prior)
    known = tf.gather(tf.nn.softmax(logits), columns, axis=1)
    return known * is_known(scores, parameters)[:, None]


def is_known(scores: Scores, parameters: tf.Tensor) -> tf.Tensor:
    """spelled · familiar: the probability that each row is in some known language, (rows,)."""
    c = tf.unstack(parameters, len(UNCALIBRATED))[2:]
    log_count = tf.math.log(tf.clip_by_value(scores.weight, 1, MOST_INDEPENDENT_WORDS))
    best = scores.best_mean()
    familiar = tf.sigmoid(c[0] + c[1] * log_count + (c[2] + c[3] * log_count) * best)
    spelled = tf.sigmoid(GARBAGE_LOG_ODDS - EXCESS_WEIGHT * scores.excess)
    # 1 for an excess of 0, which a model without trigrams gives to every text.
    spelled = tf.minimum(spelled / tf.sigmoid(GARBAGE_LOG_ODDS), 1)
    return tf.where(2 * scores.unreadable < scores.size, spelled * familiar, 0)


def fit(pieces: Pieces, y: np.ndarray) -> np.ndarray:
    """The parameters, from texts of the languages `y`, whole and cropped to a few words."""
    readable = pieces.scores().weight.numpy()[pieces.places.numpy()] > 0
    places, owners = pieces.places.numpy()[readable], pieces.owners.numpy()[readable]
    if not len(owners):
        return UNCALIBRATED
    logits, amounts = (tf.gather(own, places) for own in (pieces.logits, pieces.amounts))
    each = pieces._replace(logits=logits, amounts=amounts)
    scores = each.scores()
    # A query or a title has long words, which the network knows less well than "the" and "of".
    crops = _Crops(owners, scores.size.numpy())
    labels = np.tile(y[crops.texts], len(CROPS))
    parameters = UNCALIBRATED.astype(np.float64)
    parameters[:2] = _temperatures(*crops.sums(scores), labels)
    if scores.logs.shape[1] >= LEAST_LANGUAGES_FOR_UNKNOWN:
        crops = _Crops(owners, np.ones(len(owners)))
        known, counts = crops.sums(scores)
        # Without its own language, a text stands in for one of a language that is not known.
        others = logits + tf.one_hot(y[owners], logits.shape[1], -np.inf, 0.0)
        unknown = crops.sums(each._replace(logits=others).scores())[0]
        parameters[2:] = _familiarity(known, unknown, counts)
    return parameters


def of_distinct_words(pieces: Pieces, y: np.ndarray) -> float:
    """The best factor for the network's logits, if each word of a language counts once."""
    pairs = np.unique(np.c_[pieces.places.numpy(), y[pieces.owners.numpy()]], axis=0)
    places, codes = pairs[:: len(pairs) // MOST_WORDS + 1].T
    return calibration.sharpness(pieces.logits.numpy()[places], codes, np.ones(len(codes)))


def _at_least_a_word(scores: Scores) -> tuple[tf.Tensor, tf.Tensor]:
    """S and n, (rows, 1). A lone kana is all that its text has, and so counts as a word."""
    weight = scores.weight[:, None]
    return scores.logs / tf.clip_by_value(weight, 1e-6, 1), tf.maximum(weight, 1)


class _Crops:
    """For each length in CROPS, a run from each text, around a piece drawn by its size."""

    def __init__(self, owners: np.ndarray, sizes: np.ndarray) -> None:
        self.texts, starts, lengths = np.unique(owners, return_index=True, return_counts=True)
        counts = np.minimum(np.array(CROPS)[:, None], lengths)
        edges = np.r_[0, np.cumsum(sizes, dtype=float)]
        marks = np.random.default_rng(0).uniform(
            edges[starts], edges[starts + lengths], counts.shape
        )
        middles = np.searchsorted(edges, marks, side="right") - 1
        starts = np.clip(middles - counts // 2, starts, starts + lengths - counts)
        self._runs = tf.ragged.range(starts.ravel(), (starts + counts).ravel())

    def sums(self, scores: Scores) -> tuple[np.ndarray, np.ndarray]:
        """S and n of each crop."""
        runs = self._runs
        sums, words = _at_least_a_word(
            scores.summed(runs.values, runs.value_rowids(), runs.nrows())
        )
        return sums.numpy(), words.numpy()[:, 0]


def _temperatures(sums: np.ndarray, counts: np.ndarray, y: np.ndarray) -> np.ndarray:
    """a and b, by a line through the best sharpness for each range of lengths."""
    ranges = np.log2(counts).astype(int)
    # Two weak points on the uncalibrated line decide it where the texts cannot.
    points = [(0.0, 0.0, 1.0), (3.0, -3 * float(UNCALIBRATED[1]), 1.0)]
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
