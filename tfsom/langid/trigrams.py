"""How unusual a word's spelling is in its script, which tells text from random letters.

The network cannot: it only learns which language a word is nearest to, and in a script of a single
language nothing at all.

    surprisal of a letter = −log of the highest frequency in any language of the trigram around it
    excess of a word = Σ over its letters of (surprisal − the script's limit)

The limit lies a margin above the mean surprisal of held-out text, so real words are below 0.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import graphs
from tfsom.core.data.rows import Batch
from tfsom.core.layers import AddedWeights
from tfsom.langid.text import compiling, ngrams, prose, words
from tfsom.langid.text.words import SCRIPTS, Words

# The margin in nats is MARGIN + MORE_MARGIN / √languages of the script. The limit follows the most
# surprising of them, which among many is a margin in itself.
MARGIN, MORE_MARGIN = 0.7, 0.95
# No word alone, which may be a name or a code, makes a sentence garbage.
MOST_EXCESS = 25.0
# A mean surprisal is trusted from so many letters on, if they are such a share of a language's.
LEAST_LETTERS, LEAST_SHARE = 500, 0.05
# The rest of the table stays empty, so that a trigram that never occurs seldom meets another's.
FILLED_SHARE = 0.2
STEP = 0.25
CHUNK_WORDS = 2**16


class Trigrams(NamedTuple):
    surprisals: Any  # (slots,), by a hash of the trigram
    limits: Any  # (scripts,); 0 for those that are not checked

    @classmethod
    def empty(cls, buckets: int) -> "Trigrams":
        """One that objects to no word, of a size that suits a table of so many rows."""
        return cls(np.zeros(2 ** min(buckets.bit_length() + 1, 20)), np.zeros(SCRIPTS))

    def excess(self, found: Words, compiles: bool) -> tf.Tensor:
        """Each word's, (words,)."""
        limits = tf.cast(tf.gather(self.limits, found.scripts()), tf.float32)
        allowed = limits * tf.cast(found.ends - found.starts, tf.float32)
        return tf.minimum(self.surprisal(found, compiles) - allowed, MOST_EXCESS) * tf.sign(limits)

    def surprisal(self, found: Words, compiles: bool = False) -> tf.Tensor:
        """The sum over each word's letters, (words,)."""
        (values,) = compiling.along(_surprisals, compiles, found.spelled()[0], self.surprisals)
        # Several times as fast as a segment sum of single values.
        sums = tf.gather(tf.cumsum(values), tf.cumsum(found.ends - found.starts + 1) - 1)
        return tf.cast(sums - tf.pad(sums, [[1, 0]])[:-1], tf.float32)

    def admitting(self, samples: Iterable[Batch], least_letters: int = LEAST_LETTERS) -> "Trigrams":
        """With limits high enough for each language's weighted texts, which were not counted."""
        highest, languages = np.zeros((2, SCRIPTS))
        for texts, _, weight, _ in map(Batch.weighed, samples):
            sums, letters = (part.numpy() for part in _by_script(self, texts, weight))
            enough = letters >= max(least_letters, LEAST_SHARE * letters.sum())
            highest[enough] = np.maximum(highest[enough], sums[enough] / letters[enough])
            languages += enough
        limits = np.where(languages, highest + MARGIN + MORE_MARGIN / languages.clip(1) ** 0.5, 0)
        return self._replace(limits=np.maximum(self.limits, limits))


class TrigramWeights(AddedWeights):
    """Holds the `Trigrams` among a model's weights."""

    def __init__(self, buckets: int) -> None:
        super().__init__("trigrams", **Trigrams.empty(buckets)._asdict())


def count(languages: Iterable[Batch], buckets: int) -> Trigrams:
    """From each language's weighted words, and as yet without limits."""
    size = len(Trigrams.empty(buckets).surprisals)
    frequencies = np.zeros(size)
    for language in languages:
        for counts in _counts_by_script(language, size):
            frequencies = np.maximum(frequencies, counts / counts.sum())
    least = max(np.quantile(frequencies, 1 - FILLED_SHARE), frequencies[frequencies > 0].min())
    surprisals = -np.log(np.where(frequencies >= least, frequencies, least / 4))
    return Trigrams(np.round(surprisals / STEP) * STEP, np.zeros(SCRIPTS))


def _counts_by_script(language: Batch, size: int) -> list[np.ndarray]:
    """How much of one language falls into each slot, for each of its main scripts."""
    chunks = (_letters(own.x, own.weight, size) for own in language.split(CHUNK_WORDS))
    slots, scripts, shares = map(np.concatenate, zip(*chunks, strict=True))
    shares = shares / shares.sum()
    main = np.flatnonzero(np.bincount(scripts, shares) >= LEAST_SHARE / 2)
    return [np.bincount(slots, shares * (scripts == own), size) for own in main]


def _surprisals(letters: tf.Tensor, table: tf.Tensor) -> list[tf.Tensor]:
    return [tf.where(letters > 0, tf.gather(table, _slots(letters, tf.size(table))), 0)]


def _slots(letters: tf.Tensor, size: tf.Tensor | int) -> tf.Tensor:
    """Those of the trigrams around each of the `Words.spelled`."""
    padded, hashes = tf.pad(letters, [[1, 1]]), 1
    for part in (padded[:-2], letters, padded[2:]):
        hashes = (hashes + part) * ngrams.MULTIPLIER
    # The high bits of a product are the well-mixed ones.
    return tf.bitwise.right_shift(hashes, 12) & (size - 1)


@graphs.traced
def _letters(texts: tf.Tensor, weight: tf.Tensor, size: int) -> tuple[tf.Tensor, ...]:
    found, texts_of_words = words.split(texts)
    letters, owners = found.spelled()
    weight = tf.gather(tf.gather(weight, texts_of_words), owners) * tf.cast(letters > 0, tf.float64)
    return _slots(letters, size), tf.gather(found.scripts(), owners), weight


@graphs.traced
def _by_script(own: Trigrams, texts: tf.Tensor, weight: tf.Tensor) -> list[tf.Tensor]:
    """The summed surprisal and the number of letters, each (scripts,)."""
    found, owners = words.split(prose.sampled(texts))
    weight = tf.gather(tf.cast(weight, tf.float32), owners)
    return [
        tf.math.unsorted_segment_sum(weight * part, found.scripts(), SCRIPTS)
        for part in (own.surprisal(found), tf.cast(found.ends - found.starts, tf.float32))
    ]
