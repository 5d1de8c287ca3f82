"""How much each word counts, so that a text weighs the same in every script.

The values follow from translations of one text (FLORES): for each English word, Chinese has about
1.6 characters, Japanese 0.8 and 1.5 kana, Tibetan 1.7 syllables, and Thai 5.5 letters.
"""

import numpy as np
import tensorflow as tf

from tfsom.langid.text.words import SCRIPTS, Words

# ICU's numbers.
HAN, HIRAGANA, KATAKANA, KHMER, LAO, BURMESE, THAI, TIBETAN = 17, 20, 22, 23, 24, 28, 38, 39
# In some scripts what stands alone is a syllable, and in some a whole phrase.
_OF_A_SYLLABLE = {HAN: 0.55, HIRAGANA: 0.5, KATAKANA: 0.2, TIBETAN: 0.6}
_OF_A_LETTER = {KHMER: 1 / 6, LAO: 1 / 5.5, BURMESE: 1 / 6.5, THAI: 1 / 5.5}
# Hiragana spell endings and particles: they say much about the language, and little else.
_SIZES = {HAN: 3, HIRAGANA: 1.25, KATAKANA: 1, TIBETAN: 3}

_SYLLABLE_WEIGHTS, _LETTER_WEIGHTS, _SYLLABLE_SIZES = (
    np.array([own.get(script, 0) for script in range(SCRIPTS)], np.float32)
    for own in (_OF_A_SYLLABLE, _OF_A_LETTER, _SIZES)
)


def writing_systems(letters: tf.Tensor) -> tf.Tensor:
    """ICU's number for each letter's script, with kana as Han, since Japanese mixes them."""
    scripts = tf.strings.unicode_script(letters)
    return tf.where((scripts == HIRAGANA) | (scripts == KATAKANA), HAN, scripts)


def weigh(words: Words) -> tuple[tf.Tensor, tf.Tensor]:
    """Each word's weight as evidence, in words, and its size as a part of the text, in letters."""
    scripts, letters = words.scripts(), tf.cast(words.ends - words.starts, tf.float32)
    syllable = tf.gather(_SYLLABLE_WEIGHTS, scripts)
    phrase = tf.maximum(letters * tf.gather(_LETTER_WEIGHTS, scripts), 1)
    return (
        tf.where(syllable > 0, syllable, phrase),
        tf.where(syllable > 0, tf.gather(_SYLLABLE_SIZES, scripts), letters),
    )
