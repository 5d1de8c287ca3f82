"""From strings to folded words, in TensorFlow ops. Words stay code points: strings are slow."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.langid.text import compiling, folding, utf8

# More than ICU has numbers for.
SCRIPTS = 256
# Odd, so that it has an inverse modulo 2⁶⁴.
BASE = 0x5851F42D4C957F2D


class Words(NamedTuple):
    """Word k is letters[starts[k] : ends[k]], and has a 0 on either side."""

    letters: tf.Tensor  # (letters,) int32 code points
    starts: tf.Tensor  # (words,) int32
    ends: tf.Tensor  # (words,) int32
    keys: tf.Tensor  # (words,) int64 hashes of the whole words

    def distinct(self) -> tuple["Words", tf.Tensor]:
        """Each word once, and the place of every word among those."""
        keys, places = tf.unique(self.keys)
        first = tf.math.unsorted_segment_min(tf.range(tf.size(places)), places, tf.size(keys))
        starts, ends = tf.gather(self.starts, first), tf.gather(self.ends, first)
        return Words(self.letters, starts, ends, keys), places

    def scripts(self) -> tf.Tensor:
        """ICU's number for the script of each word's first letter."""
        return tf.strings.unicode_script(tf.gather(self.letters, self.starts))

    def spelled(self) -> tuple[tf.Tensor, tf.Tensor]:
        """The words' letters in a row, with a 0 before each word, and the word of each."""
        letters = tf.gather(self.letters, ranges(self.starts - 1, self.ends)[1])
        return letters, tf.cumsum(tf.cast(letters == 0, tf.int32)) - 1

    def strings(self) -> tf.Tensor:
        """The words as strings, (words,)."""
        spelled = tf.gather(self.letters, tf.ragged.range(self.starts, self.ends))
        return tf.strings.unicode_encode(spelled, "UTF-8")


def split(texts: tf.Tensor, compiles: bool = False) -> tuple[Words, tf.Tensor]:
    """The words of `texts` (texts,), and the number of the text that each is from.

    Anything but a letter ends a word, and so do bytes that are not UTF-8.
    """
    letters, edges = _fold(texts, compiles)
    inside = letters > 0
    changes = tf.cast(tf.where(inside[1:] != inside[:-1]), tf.int32) + 1
    starts, ends = tf.unstack(tf.reshape(changes, [-1, 2]), axis=1)
    owners = tf.searchsorted(tf.gather(edges, tf.cumsum(tf.strings.length(texts) + 1)), starts)
    return Words(letters, starts, ends, _hashes(letters, starts, ends)), owners


def offsets(texts: tf.Tensor, starts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """For the words at `starts` in one text: their first bytes, and where the word before ends."""
    letters, edges = _fold(texts, False)
    places = tf.cast(tf.where(letters > 0)[:, 0], tf.int32)
    before = tf.gather(tf.pad(places, [[1, 0]]), tf.searchsorted(places, starts))
    # A character's first byte has all of its letters, so the edges of the others equal the next.
    after = tf.gather(edges, tf.searchsorted(edges, before))
    first, last = (tf.searchsorted(edges, own, side="right") - 1 for own in (starts - 1, after))
    return first, last


def _fold(texts: tf.Tensor, compiles: bool) -> tuple[tf.Tensor, tf.Tensor]:
    """The texts' folded letters, and for each of their bytes how many come from those before."""
    data = tf.io.decode_raw(tf.strings.reduce_join(tf.add(texts, " ")), tf.uint8)
    codes, edges = map(tf.constant, folding.table())
    edges, places = ranges(*compiling.along(_look_up, compiles, data, edges))
    return tf.concat([[0], *compiling.along(_gather, compiles, places, codes)], axis=0), edges


def _look_up(data: tf.Tensor, edges: tf.Tensor) -> list[tf.Tensor]:
    points = utf8.code_points(data, folding.LAST_CODE, ord(folding.FILLER))
    return [tf.gather(edges, points), tf.gather(edges, points + 1)]


def _gather(places: tf.Tensor, values: tf.Tensor) -> list[tf.Tensor]:
    return [tf.gather(values, places)]


def ranges(starts: tf.Tensor, ends: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The edges and the values of `tf.ragged.range`, without its checks."""
    return tf.raw_ops.RaggedRange(starts=starts, limits=ends, deltas=1, Tsplits=tf.int32)


def _hashes(letters: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """Σ_k letters[start + k] · BASE^(k + 1) modulo 2⁶⁴, from one running sum for all words."""
    powers, inverses = (_powers(base, tf.size(letters)) for base in (BASE, pow(BASE, -1, 2**64)))
    sums = tf.cumsum(tf.cast(letters, tf.int64) * powers)
    return (tf.gather(sums, ends) - tf.gather(sums, starts - 1)) * tf.gather(inverses, starts - 1)


def _powers(base: int, count: tf.Tensor) -> tf.Tensor:
    """base¹ to base^count modulo 2⁶⁴, as an outer product, since a long `cumprod` is slow."""
    low = np.cumprod(np.full(1024, base, np.uint64)).view(np.int64)
    high = tf.math.cumprod(tf.fill([count // 1024 + 1], low[-1]), exclusive=True)
    return tf.reshape(high[:, None] * low, [-1])[:count]
