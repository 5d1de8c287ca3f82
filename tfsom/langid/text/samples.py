"""Evenly spread samples of long texts, which bound the time and memory that each takes."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

SAMPLES = 64
# Steps of the golden ratio never fall in with the period of a table or a bilingual text.
_PHASES = np.arange(SAMPLES) * (5**0.5 - 1) / 2 % 1


def shorten(texts: tf.Tensor, most_bytes: int) -> tf.Tensor:
    """Each text or, if it is longer than `most_bytes`, a line from each of 64 equal parts."""
    size = most_bytes // SAMPLES - 1

    def sample(long: tf.Tensor) -> tf.Tensor:
        part = tf.cast(tf.strings.length(long), tf.float64)[:, None] / SAMPLES
        starts = tf.cast(part * np.arange(SAMPLES) + (part - size) * _PHASES, tf.int32)
        lines = tf.strings.substr(long[:, None], starts, tf.fill(tf.shape(starts), size))
        # Without the characters and the words that the cuts have split.
        lines = tf.strings.unicode_transcode(lines, "UTF-8", "UTF-8", errors="ignore")
        for end in (r"^\S{0,24}\s", r"\s\S{0,24}$"):
            lines = tf.strings.regex_replace(lines, end, "", replace_global=False)
        return tf.strings.reduce_join(lines, axis=1, separator="\n")

    return change_where(tf.strings.length(texts) > most_bytes, sample, texts)


def change_where(
    chosen: tf.Tensor, function: Callable[[tf.Tensor], tf.Tensor], rows: tf.Tensor
) -> tf.Tensor:
    """`rows`, with `function` of the chosen ones in their places. It runs only if there is one."""
    places = tf.where(chosen)

    def changed() -> tf.Tensor:
        return tf.tensor_scatter_nd_update(rows, places, function(tf.gather_nd(rows, places)))

    return tf.ensure_shape(tf.cond(tf.size(places) > 0, changed, lambda: rows), rows.shape)
