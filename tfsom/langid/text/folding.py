"""Unicode and case folding as a table, since TensorFlow has no normalization op."""

import functools
import unicodedata

import numpy as np

# The planes beyond hold rare Han characters, tags and private use. They all count as spaces.
LAST_CODE = 0x1FFFF
# These shape or decorate a word, and do not end it: soft hyphen, tatweel, joiners, direction marks,
# byte-order mark, variation selectors, and the voicing marks of kana.
IGNORED = frozenset(
    [0xAD, 0x640, 0x200D, 0x200E, 0x200F, 0x2060, 0xFEFF, *range(0xFE00, 0xFE10), 0x3099, 0x309A]
)
# Unicode calls these letters: two apostrophes, the information emoji and the kana length mark.
NOT_LETTERS = frozenset([0x2BB, 0x2BC, 0x2139, 0x30FC])
# Kana and Han have no spaces between words, so each character stands as a word.
STAND_ALONE = range(0x3040, 0xA000)
# Two control characters: one only takes up room, and one stands for a letter that was garbled.
FILLER, SUBSTITUTE = "\x7f", "\x1a"
# These end a sentence or a line, and fold to STOP.
STOPS, STOP = "\n.!?…։؟۔।॥།።။។。！？｡", -1


def fold(character: str) -> list[int]:
    """The code points of the decomposed, case-folded character, with 0 for the end of a word."""
    if character == SUBSTITUTE:
        return [0, ord(character), 0]
    if character in STOPS:
        return [0, STOP, 0]
    if not _is_letter(character):
        return [] if ord(character) in IGNORED or character == FILLER else [0]
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    if folded != character:
        return [code for part in folded for code in fold(part)]
    return [0, ord(character), 0] if ord(character) in STAND_ALONE else [ord(character)]


@functools.cache
def table() -> tuple[np.ndarray, np.ndarray]:
    """`codes` and `edges`, such that code point c folds to codes[edges[c] : edges[c + 1]]."""
    folded = [fold(chr(code)) for code in range(LAST_CODE + 1)]
    codes = np.array([code for codes in folded for code in codes], np.int32)
    return codes, np.cumsum([0, *map(len, folded)], dtype=np.int32)


def _is_letter(character: str) -> bool:
    code, category = ord(character), unicodedata.category(character)
    special = code in IGNORED or code in NOT_LETTERS
    return (category[0] == "L" or category in ("Mn", "Mc")) and not special
