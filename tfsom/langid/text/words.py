"""From strings to folded words, in TensorFlow ops. Words stay code points: strings are slow."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.langid.text import folding

# Of a longer text only so much is judged, which bounds time and memory.
MOST_BYTES = 10_000
# A URL ends at a space or where text of a script without spaces goes on, unless that is its path.
_UNSPACED = r"\x{e00}-\x{eff}\x{3040}-\x{9fff}\x{ac00}-\x{d7af}"
_BREAKS = r"\s\x{a0}\x{3000}-\x{303f}\x{ff01}-\x{ff0f}\x{ff1a}-\x{ff1f}"
_REST = rf"(?:[/=][{_UNSPACED}]+|[^{_BREAKS}{_UNSPACED}])*"
_NAME = r"[\w.+%\x{c0}-\x{24f}-]+"
ADDRESS = (
    rf"(?i)(?:[a-z]+://|\bwww\.|(?:mailto:)?{_NAME}@[\w-]+\.|{_NAME}\.[a-z]{{2,3}}/"
    rf"|{_NAME}\.(?:com|org|net|edu|gov|io)\b){_REST}"
    # With any other ending it may be a slip for ". ", unless it is all of the text.
    rf"|^\s*{_NAME}\.[a-z]{{2,3}}\s*$"
)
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

    def strings(self) -> tf.Tensor:
        """The words as strings, (words,)."""
        spelled = tf.gather(self.letters, tf.ragged.range(self.starts, self.ends))
        return tf.strings.unicode_encode(spelled, "UTF-8")


def beginnings(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.substr(texts, 0, MOST_BYTES)


def split(texts: tf.Tensor) -> tuple[Words, tf.Tensor]:
    """The words of `texts` (texts,), and the number of the text that each is from.

    URLs and e-mail addresses are left out. Anything but a letter ends a word, and so do bytes that
    are not UTF-8.
    """
    texts = tf.add(tf.strings.regex_replace(texts, ADDRESS, " "), " ")
    text_edges, points = tf.raw_ops.UnicodeDecode(
        input=texts, input_encoding="UTF-8", Tsplits=tf.int32
    )
    points = tf.minimum(points, folding.LAST_CODE)
    codes, edges = folding.table()
    point_edges, folded = ranges(tf.gather(edges[:-1], points), tf.gather(edges[1:], points))
    letters = tf.concat([[0], tf.gather(codes, folded)], axis=0)

    inside = letters > 0
    changes = tf.cast(tf.where(inside[1:] != inside[:-1]), tf.int32) + 1
    starts, ends = tf.unstack(tf.reshape(changes, [-1, 2]), axis=1)
    owners = tf.searchsorted(tf.gather(point_edges, text_edges[1:]), starts)
    return Words(letters, starts, ends, _hashes(letters, starts, ends)), owners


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
