"""Words as rows of an embedding table: hashed character n-grams, the word and its script."""

from typing import NamedTuple

import tensorflow as tf

from tfsom.langid.text.words import Words, ranges

MULTIPLIER = 0x2C9277B5
# From so many letters on, XLA's lookups repay their compilation: they wait for memory in parallel.
COMPILED_LETTERS = 2**14


class Grams(NamedTuple):
    """Table rows for words. The last row of the table is zero, and stands for no n-gram."""

    of_letters: tf.Tensor  # (longest, letters): the n-grams that start at each letter
    owners: tf.Tensor  # (letters,): the word of each letter, in order
    of_words: tf.Tensor  # (2, words): the whole word, and its script
    scale: tf.Tensor  # (words, 1): 1 / √(letters + 1)

    def embed(self, table: tf.Tensor, compiles: bool = False) -> tf.Tensor:
        """The scaled sum of each word's rows, (words, dimensions)."""
        count, letters = tf.shape(self.scale)[0], tf.size(self.owners)

        def plain() -> tf.Tensor:
            columns = tf.unstack(self.of_letters)
            return tf.add_n([tf.sparse.segment_sum(table, c, self.owners, count) for c in columns])

        def compiled() -> tf.Tensor:
            # XLA compiles for each shape, so sizes are rounded up to a power of two.
            power = tf.floor(tf.math.log(tf.cast(letters, tf.float32)) / 0.6931 + 1)
            size = tf.cast(2**power, tf.int32)
            rows = tf.pad(self.of_letters, [[0, 0], [0, size - letters]])
            owners = tf.pad(self.owners, [[0, size - letters]], constant_values=-1)
            return _sum_rows(table, rows, owners)[:count]

        sums = tf.cond(letters < COMPILED_LETTERS, plain, compiled) if compiles else plain()
        own = (tf.gather(table, column) for column in tf.unstack(self.of_words))
        return tf.add_n([sums, *own]) * self.scale

    def thinned(self, dropout: float, none: int, seed: tf.Tensor) -> tuple["Grams", tf.Tensor]:
        """With a random share of the rows set to `none`, and as places in the distinct rows."""
        rows = self._flat()
        kept = tf.random.stateless_uniform(tf.shape(rows), seed) >= dropout
        touched, places = tf.unique(tf.where(kept, rows, none))
        of_letters, of_words = tf.split(places, [tf.size(self.of_letters), -1])
        return Grams(
            tf.reshape(of_letters, [self.of_letters.shape[0], -1]),
            self.owners,
            tf.reshape(of_words, [2, -1]),
            self.scale / (1 - dropout),
        ), touched

    def gradient(self, of_words: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        """The gradient for a table of `rows` rows, given that for the result of `embed`."""
        owners = [self.owners] * self.of_letters.shape[0] + [tf.range(tf.shape(of_words)[0])] * 2
        parts = tf.gather(of_words * self.scale, tf.concat(owners, axis=0))
        return tf.math.unsorted_segment_sum(parts, self._flat(), rows)

    def _flat(self) -> tf.Tensor:
        return tf.concat([tf.reshape(part, [-1]) for part in (self.of_letters, self.of_words)], 0)


@tf.function(jit_compile=True, autograph=False)
def _sum_rows(table: tf.Tensor, rows: tf.Tensor, owners: tf.Tensor) -> tf.Tensor:
    by_letter = tf.add_n([tf.gather(table, column) for column in tf.unstack(rows)])
    return tf.math.unsorted_segment_sum(by_letter, owners, tf.size(owners) // 2)


def grams(words: Words, longest: int, buckets: int) -> Grams:
    """The 1- to `longest`-grams of each word, with a mark at its start and end."""
    none = buckets - 1
    letters = tf.gather(words.letters, ranges(words.starts - 1, words.ends)[1])
    padded = tf.pad(letters, [[0, longest]])
    hashes, columns = tf.ones_like(letters), []
    # A lone mark is no n-gram, and none goes on past the mark at the word's end.
    valid = letters > 0
    for offset in range(longest):
        following = padded[offset : offset - longest]
        hashes = (hashes + following) * MULTIPLIER
        columns.append(tf.where(valid, hashes % none, none))
        valid = valid & (following > 0) if offset else tf.ones_like(valid)
    return Grams(
        tf.stack(columns),
        tf.cumsum(tf.cast(letters == 0, tf.int32)) - 1,
        tf.stack([tf.cast(words.keys % none, tf.int32), words.scripts() % none]),
        tf.math.rsqrt(tf.cast(words.ends - words.starts + 1, tf.float32))[:, None],
    )
