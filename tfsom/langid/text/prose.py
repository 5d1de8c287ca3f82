"""From documents to their prose, in TensorFlow ops."""

import functools
from collections.abc import Iterable

import tensorflow as tf

from tfsom.core import graphs
from tfsom.langid.text import entities, markup, mojibake, samples
from tfsom.langid.text.markup import Rule

# Each stage costs more for a byte than the one before, and so takes samples of a shorter text.
MOST_DOCUMENT_BYTES, MOST_INLINE_BYTES, MOST_BYTES = 2**24, 2**15, 10_000
# No sample should be spent on a table of numbers, or on padding. An `&` starts an entity.
_NO_LETTERS = Rule(r"[\x00-%'-@\[-`{-~]{16,}", "\n")
# These enclose a match, in a text that has none of its own.
MARKS = "\x01\x02"


@graphs.traced
def whole(texts: tf.Tensor) -> tf.Tensor:
    """All of the prose of each text, (texts,)."""

    def extract(texts: tf.Tensor) -> tf.Tensor:
        return _decoded(_apply(markup.BLOCKS + markup.INLINE, _valid(texts)))

    return samples.change_where(_has(markup.HINT, texts), extract, texts)


@graphs.traced
def sampled(texts: tf.Tensor) -> tf.Tensor:
    """The prose by which each text is judged: at most `MOST_BYTES`, with mojibake marked."""

    def extract(texts: tf.Tensor) -> tf.Tensor:
        texts = _apply(markup.BLOCKS, _valid(samples.shorten(texts, MOST_DOCUMENT_BYTES)))
        condense = functools.partial(_apply, [_NO_LETTERS])
        texts = samples.change_where(_is_long(texts), condense, texts)
        texts = _apply(markup.INLINE, samples.shorten(texts, MOST_INLINE_BYTES))
        texts = _decoded(samples.shorten(texts, MOST_BYTES))
        mark = functools.partial(_apply, mojibake.RULES)
        return samples.change_where(_has(mojibake.HINT, texts), mark, texts)

    # Most sentences have nothing to take out, which one pass tells.
    hint = f"{markup.HINT}|{mojibake.HINT}"
    is_long = _is_long(texts)
    return samples.change_where(is_long | _has(hint, tf.where(is_long, "", texts)), extract, texts)


@graphs.traced
def located(text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """All that `sampled` draws from in one text, and the place in `text` of each of its bytes.

    The text must be valid UTF-8, without the `MARKS`.
    """
    texts, places = text[None], tf.range(tf.strings.length(text))
    texts, places = _follow(markup.BLOCKS + markup.INLINE, texts, places)
    texts, places = _follow(mojibake.RULES, _decoded(texts), places)
    return texts[0], places


def _follow(
    rules: Iterable[Rule], texts: tf.Tensor, places: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """`_apply` for one text, with the `places` of the bytes that are left."""
    for rule in rules:
        marked = _apply([rule._replace(replacement="{}\\0{}".format(*MARKS))], texts)
        places = _surviving(tf.io.decode_raw(marked[0], tf.uint8), places)
        texts = _apply([rule], texts)
    return texts, places


@graphs.traced
def _surviving(marked: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """The `places` of the bytes outside of the matches, and of the first in each."""
    opens, closes = (marked == ord(mark) for mark in MARKS)
    depth = tf.cumsum(tf.cast(opens, tf.int8) - tf.cast(closes, tf.int8))
    stays = (depth == 0) | tf.concat([[False], opens], axis=0)[:-1]
    return places[stays[~(opens | closes)]]


def _apply(rules: Iterable[Rule], texts: tf.Tensor) -> tf.Tensor:
    for pattern, replacement, only_with in rules:
        changed = tf.strings.regex_replace(texts, pattern, replacement)
        texts = tf.where(_has(only_with, texts), changed, texts) if only_with else changed
    return texts


def _decoded(texts: tf.Tensor) -> tf.Tensor:
    return samples.change_where(_has("&", texts), entities.decode, texts)


def _valid(texts: tf.Tensor) -> tf.Tensor:
    """With a space for what is not UTF-8, at which a pattern would stop."""

    def mend(texts: tf.Tensor) -> tf.Tensor:
        return tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8", replacement_char=ord(" "))

    return samples.change_where(~tf.strings.regex_full_match(texts, "(?s).*"), mend, texts)


def _is_long(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(texts) > MOST_BYTES


def _has(pattern: str, texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_full_match(texts, rf"\C*(?:{pattern})\C*")
