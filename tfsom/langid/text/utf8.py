"""UTF-8 by arithmetic on all bytes at once, which compiles where ICU's decoder does not."""

import tensorflow as tf


def code_points(data: tf.Tensor, last: int, filler: int) -> tf.Tensor:
    """For each byte the code point that starts there, or `filler` inside of a character.

    It is 0 where no valid character starts, and `last` for every code point beyond that.
    """
    padded = tf.pad(data, [[1, 3]])
    before, first, second, third, fourth = (
        tf.cast(padded[start : start - 4 or None], tf.int32) for start in range(5)
    )
    second, third, fourth = second ^ 0x80, third ^ 0x80, fourth ^ 0x80
    of_two = (first - 0xC0) * 64 + second
    of_three = (of_two - 0x800) * 64 + third
    of_four = (of_three - 0x10000) * 64 + fourth
    has_two, has_three = first < 0xE0, first < 0xF0
    points = tf.where(has_two, of_two, tf.where(has_three, of_three, of_four))
    rest = second | tf.where(has_two, 0, third | tf.where(has_three, 0, fourth))
    # A character must not take more bytes than it needs.
    least = tf.where(has_two, 0x80, tf.where(has_three, 0x800, 0x10000))
    points = tf.where((rest < 64) & (points >= least), tf.minimum(points, last), 0)
    inside = tf.where(before < 0x80, 0, filler)
    return tf.where(first < 0x80, first, tf.where(first < 0xC0, inside, points))
