"""From documents, which may hold several languages, to probabilities and shares."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfsom.core import blocks
from tfsom.langid import calibration, segmentation
from tfsom.langid.scoring import Pieces, Reader, Scores
from tfsom.langid.text import prose

# Few texts need the search for changes of language: those that fit no one language well, and
# those whose words' mean log-probability is so low that a change could repay its cost.
LEAST_FIT, LEAST_MEAN = 0.9, -1.7
# A part's chance to be the main one goes with its size to this power: 0.97 for 70% beside 30%.
DOMINANCE = 4
USUAL_MEAN, NAME_WORDS = -1.0, 4
BLOCK_BYTES = 2**16, 2**18
# A text's rows of scores take about as much memory as so many of its bytes.
BYTES_A_TEXT = 32


class Judge(NamedTuple):
    """What the graphs need of a model."""

    reader: Reader
    calibration: tf.Tensor
    columns: tf.Tensor  # the languages that may be answered

    def probabilities(self, pieces: Pieces, texts: tf.Tensor) -> tf.Tensor:
        """That each language is a text's main one, (texts, columns)."""
        whole = pieces.by_text(texts)
        known = self._calibrated(whole)
        least = LEAST_MEAN * whole.weight - segmentation.WITHIN_COST
        is_mixed = tf.reduce_max(whole.logs, axis=1) < least
        is_mixed |= (calibration.is_known(whole, self.calibration) < LEAST_FIT) & (whole.weight > 1)
        places = tf.where(is_mixed)

        def by_parts() -> tf.Tensor:
            count = tf.size(places)
            scores, owners, _ = segmentation.parts(pieces.of_texts(is_mixed), count)
            chances = _fractions(_claims(scores) ** DOMINANCE, owners, count)[:, None]
            main = tf.math.unsorted_segment_sum(chances * self._calibrated(scores), owners, count)
            return tf.tensor_scatter_nd_update(known, places, main)

        return tf.cond(tf.size(places) > 0, by_parts, lambda: known)

    def shares(self, pieces: Pieces, texts: tf.Tensor) -> tf.Tensor:
        """The part of each text's letters that is in each language, (texts, columns)."""
        scores, owners, _ = segmentation.parts(pieces, texts)
        answers = tf.one_hot(choose(self._calibrated(scores)), tf.size(self.columns))
        shares = _fractions(scores.size, owners, texts)[:, None] * answers
        return tf.math.unsorted_segment_sum(shares, owners, texts)

    def answers(self, pieces: Pieces, texts: tf.Tensor) -> tf.Tensor:
        """The column of each piece's language, or the one past the last for "und"."""
        scores, _, of_pieces = segmentation.parts(pieces, texts)
        return tf.gather(choose(self._calibrated(scores)), of_pieces)

    def in_blocks(self, method: Callable[..., tf.Tensor], texts: tf.Tensor) -> tf.Tensor:
        """`probabilities` or `shares` of documents, in blocks. Most text ops use one core each."""
        sizes = tf.minimum(tf.strings.length(texts), prose.MOST_BYTES) + BYTES_A_TEXT
        ends = tf.cumsum(tf.cast(sizes, tf.int64))
        total = tf.reduce_sum(ends[-1:])
        size = tf.clip_by_value(total // blocks.BLOCKS_IN_FLIGHT + 1, *BLOCK_BYTES)
        edges = tf.searchsorted(ends, tf.range(total // size + 2) * size, side="right")

        def block(start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
            own = texts[edges[start] : edges[stop]]
            pieces = self.reader.pieces(prose.sampled(own))
            return tf.reshape(method(self, pieces, tf.size(own)), [-1])

        joined = blocks.map_blocks(block, tf.size(edges) - 1, 1, tf.float32)
        return tf.reshape(joined, [tf.size(texts), tf.size(self.columns)])

    def _calibrated(self, scores: Scores) -> tf.Tensor:
        return calibration.probabilities(scores, self.calibration, self.columns)


def choose(known: tf.Tensor) -> tf.Tensor:
    """The likeliest column, or the one past the last for "und"."""
    rest = 1 - tf.reduce_sum(known, axis=-1, keepdims=True)
    return tf.argmax(tf.concat([known, rest], axis=-1), axis=-1)


def _claims(parts: Scores) -> tf.Tensor:
    """The sizes, but less for a few words that hardly fit a language: those are mostly names."""
    misfit = tf.nn.relu(USUAL_MEAN - parts.best_mean())
    return parts.size * tf.exp(-misfit * (NAME_WORDS / tf.maximum(parts.weight, NAME_WORDS)) ** 2)


def _fractions(values: tf.Tensor, owners: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    return values / tf.gather(tf.math.unsorted_segment_sum(values, owners, count), owners)
