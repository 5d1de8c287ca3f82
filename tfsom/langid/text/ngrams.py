"""Words as rows of an embedding table: hashed character n-grams, the word and its script."""

from typing import NamedTuple

import tensorflow as tf

from tfsom.langid.text import compiling
from tfsom.langid.text.words import Words

MULTIPLIER = 0x2C9277B5


class Grams(NamedTuple):
    """Table rows for words. The last row of the table is zero, and stands for no n-gram."""

    of_letters: tuple[tf.Tensor, ...]  # for each n, (letters,): the n-gram that starts at each
    owners: tf.Tensor  # (letters,): the word of each letter, in order
    of_words: tf.Tensor  # (2, words): the whole word, and its script
    scale: tf.Tensor  # (words, 1): 1 / √(letters + 1)

    def embed(self, table: tf.Tensor, compiles: bool = False) -> tf.Tensor:
        """The scaled sum of each word's rows, (words, dimensions)."""
        count, letters = tf.shape(self.scale)[0], tf.size(self.owners)

        def plain() -> tf.Tensor:
            sums = (
                tf.sparse.segment_sum(table, own, self.owners, count) for own in self.of_letters
            )
            return tf.add_n(list(sums))

        def compiled() -> tf.Tensor:
            rows = map(compiling.pad, self.of_letters)
            sums = compiling.compiled(_sum_rows)(table, compiling.pad(self.owners, -1), *rows)
            return sums[:count]

        sums = tf.cond(letters < compiling.LEAST_VALUES, plain, compiled) if compiles else plain()
        own = (tf.gather(table, column) for column in tf.unstack(self.of_words))
        return tf.add_n([sums, *own]) * self.scale

    def thinned(self, dropout: float, none: int, seed: tf.Tensor) -> tuple["Grams", tf.Tensor]:
        """With a random share of the rows set to `none`, and as places in the distinct rows."""
        rows = self._flat()
        kept = tf.random.stateless_uniform(tf.shape(rows), seed) >= dropout
        touched, places = tf.unique(tf.where(kept, rows, none))
        *of_letters, of_words = tf.split(places, [*map(tf.size, self.of_letters), -1])
        return Grams(
            tuple(of_letters),
            self.owners,
            tf.reshape(of_words, [2, -1]),
            self.scale / (1 - dropout),
        ), touched

    def gradient(self, of_words: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        """The gradient for a table of `rows` rows, given that for the result of `embed`."""
        owners = [self.owners] * len(self.of_letters) + [tf.range(tf.shape(of_words)[0])] * 2
        parts = tf.gather(of_words * self.scale, tf.concat(owners, axis=0))
        return tf.math.unsorted_segment_sum(parts, self._flat(), rows)

    def _flat(self) -> tf.Tensor:
        return tf.concat([*self.of_letters, tf.reshape(self.of_words, [-1])], axis=0)


def _sum_rows(table: tf.Tensor, owners: tf.Tensor, *rows: tf.Tensor) -> tf.Tensor:
    by_letter = tf.add_n([tf.gather(table, column) for column in rows])
    return tf.math.unsorted_segment_sum(by_letter, owners, tf.size(owners) // 2)


def grams(words: Words, longest: int, buckets: int, compiles: bool = False) -> Grams:
    """The 1- to `longest`-grams of each word, with a mark at its start and end."""
    none, (letters, owners) = buckets - 1, words.spelled()
    return Grams(
        tuple(compiling.along(_rows, compiles, letters, longest, none)),
        owners,
        tf.stack([tf.cast(words.keys % none, tf.int32), words.scripts() % none]),
        tf.math.rsqrt(tf.cast(words.ends - words.starts + 1, tf.float32))[:, None],
    )


def _rows(letters: tf.Tensor, longest: int, none: int) -> list[tf.Tensor]:
    padded = tf.pad(letters, [[0, longest]])
    hashes, columns = tf.ones_like(letters), []
    # A lone mark is no n-gram, and none goes on past the mark at the word's end.
    valid = letters > 0
    for offset in range(longest):
        following = padded[offset : offset - longest]
        hashes = (hashes + following) * MULTIPLIER
        columns.append(tf.where(valid, hashes % none, none))
        valid = valid & (following > 0) if offset else tf.ones_like(valid)
    return columns
