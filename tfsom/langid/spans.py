"""Where in a text each language is."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import graphs
from tfsom.core.checks import DataError
from tfsom.langid.documents import BLOCK_BYTES, Judge
from tfsom.langid.text import folding, prose, words

# Between two words: the end of a sentence, or else the spaces after the first word.
_BOUNDARIES = re.compile(rf"[{folding.STOPS}][^\w\s<&]*(?:\s+|$)"), re.compile(r"^[^\w\s<&]*\s*")
_UNREADABLE = re.compile(f"[{prose.MARKS}\ud800-\udfff]")


class Span(NamedTuple):
    """`text[start:end]` is in this `language`."""

    start: int
    end: int
    language: str


def find(text: str | bytes, judge: Judge, answers: np.ndarray) -> list[Span]:
    """Spans that cover the text. They count characters in a `str`, and bytes in `bytes`."""
    characters = text if isinstance(text, str) else text.decode(errors="surrogateescape")
    # Either way, what is replaced counted as one, and now takes one byte.
    data = _UNREADABLE.sub(" ", characters).encode()
    if len(data) > prose.MOST_DOCUMENT_BYTES:
        raise DataError(
            f"`spans` reads all of a text, which may have {prose.MOST_DOCUMENT_BYTES:,} bytes at "
            f"most. Received: {len(data):,}. Cut it into pieces, or use `shares`."
        )
    codes: list[str] = []
    edges, byte, character = [0], 0, 0
    for cut, answer in _changes(data, judge):
        if codes:
            byte, character = cut, character + len(data[byte:cut].decode())
            edges.append(character if isinstance(text, str) else byte)
        codes.append(str(answers[answer]))
    spans = map(Span, edges, [*edges[1:], len(text)], codes or [str(answers[-1])])
    return list(spans) if text else []


def _changes(data: bytes, judge: Judge) -> Iterator[tuple[int, int]]:
    """The byte at which each span starts, and its answer."""
    text, places = (part.numpy() for part in prose.located(tf.constant(data)))
    places = np.append(places, len(data))
    found = [np.zeros((3, 0), np.int64)]
    for offset, block in _blocks(text):
        found.append(_words(tf.constant([block]), judge).numpy() + np.c_[[offset, offset, 0]])
    starts, ends, answers = np.concatenate(found, axis=1)
    for word in np.flatnonzero(np.diff(answers, prepend=-1)).tolist():
        start = int(places[starts[word]])
        end = min(int(places[ends[word]]), start)
        gap = data[end:start].decode()
        match = next(filter(None, (pattern.search(gap) for pattern in _BOUNDARIES)))
        yield end + len(gap[: match.end()].encode()), answers[word]


def _blocks(text: bytes) -> Iterator[tuple[int, bytes]]:
    """Parts of bounded size with their offsets, cut at a line, a sentence or a word if possible."""
    start, size = 0, BLOCK_BYTES[1]
    while len(text) - start > size:
        cuts = (text.rfind(mark, start + size // 2, start + size) for mark in (b"\n", b". ", b" "))
        end = next((cut for cut in cuts if cut > 0), start + size)
        while text[end] & 0xC0 == 0x80:  # inside of a character
            end -= 1
        yield start, text[start:end]
        start = end
    yield start, text[start:]


@graphs.traced
def _words(texts: tf.Tensor, judge: Judge) -> tf.Tensor:
    """For each piece of one text: its first byte, the one after the word before, and its answer."""
    pieces = judge.reader.pieces(texts)
    starts, ends = words.offsets(texts, pieces.starts)
    return tf.stack([starts, ends, tf.cast(judge.answers(pieces, tf.size(texts)), tf.int32)])
