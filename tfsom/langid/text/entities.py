"""HTML's character references, such as `&eacute;` and `&#945;`, as the characters they name."""

import html
import html.entities

import numpy as np
import tensorflow as tf

from tfsom.langid.text import folding

# A text that was escaped twice has `&amp;eacute;`.
_REFERENCE = r"&(?:amp;)*(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});"
# HTML reads the numbers of control characters as in Windows-1252.
_NAMES = [name for name in html.entities.html5 if name.endswith(";")] + [
    f"#{number};" for number in range(0x80, 0xA0)
]
_CODES = np.array([ord(html.unescape(f"&{name}")[0]) for name in _NAMES], np.int32)
# UTF-8 never has this byte.
_SEPARATOR = b"\xff"
_DIGITS = 7


def decode(texts: tf.Tensor) -> tf.Tensor:
    """Texts (texts,) of the same lengths in bytes: `folding.FILLER` makes up the difference."""
    marked = tf.strings.regex_replace(texts, _REFERENCE, _SEPARATOR + rb"\0" + _SEPARATOR)
    cells, parts, _ = tf.raw_ops.StringSplitV2(input=marked, sep=_SEPARATOR)
    parts, places = tf.unique(parts)
    chosen = tf.where(tf.strings.regex_full_match(parts, _REFERENCE))
    parts = tf.tensor_scatter_nd_update(parts, chosen, _characters(tf.gather_nd(parts, chosen)))
    return tf.strings.unsorted_segment_join(tf.gather(parts, places), cells[:, 0], tf.size(texts))


def _characters(references: tf.Tensor) -> tf.Tensor:
    names = tf.strings.regex_replace(references, "^&(?:amp;)*(.+;)", r"\1")
    places = tf.unique(tf.concat([_NAMES, names], axis=0))[1][len(_NAMES) :]
    is_named, is_number = places < len(_NAMES), tf.strings.regex_full_match(names, "#.*")
    codes = tf.where(is_named, tf.gather(_CODES, places % len(_NAMES)), _numbers(names))
    characters = tf.raw_ops.UnicodeEncode(
        input_values=codes,
        input_splits=tf.range(tf.size(codes) + 1),
        output_encoding="UTF-8",
        replacement_char=ord(" "),
    )
    lacking = tf.strings.length(references) - tf.strings.length(characters)
    filler = tf.strings.regex_replace(references, ".", folding.FILLER)
    filled = tf.add(characters, tf.strings.substr(filler, tf.zeros_like(lacking), lacking))
    # "Tom&Jerry;" is no reference.
    return tf.where(is_named | is_number, filled, references)


def _numbers(names: tf.Tensor) -> tf.Tensor:
    """The values of those that are like `#945;` or `#x3b1;`."""
    names = tf.strings.lower(names)
    base = tf.where(tf.strings.regex_full_match(names, "#x.*"), 16, 10)
    spelled = tf.strings.regex_replace(names, "[^0-9a-f]", "")
    padded = tf.strings.substr(tf.add("0" * _DIGITS, spelled), -_DIGITS, _DIGITS)
    codes = tf.cast(tf.io.decode_raw(padded, tf.uint8, fixed_length=_DIGITS), tf.int32)
    digits = codes - tf.where(codes > ord("9"), ord("a") - 10, ord("0"))
    return tf.reduce_sum(digits * base[:, None] ** np.arange(_DIGITS, dtype=np.int32)[::-1], axis=1)
