"""All that training needs of a corpus: each language's words with their counts, and a few texts."""

import collections
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse
import tensorflow as tf

from tfsom.core import graphs, labels
from tfsom.core.checks import DataError
from tfsom.core.data.rows import Batch
from tfsom.langid.text import prose, words
from tfsom.langid.text.words import SCRIPTS

UNDETERMINED = "und"
# A language's rarest words are dropped beyond this, which bounds memory.
MOST_WORDS = 2**19
# Words are drawn by count to this power, so that rare ones are learned too.
FLATTENING = 0.65
KEPT_TEXTS = 200
HELD_OUT_EVERY = 10
# A script is known if it makes this share of some language's letters.
LEAST_SCRIPT_SHARE = 0.02
CHUNK_BYTES = 2**21


def as_codes(y: np.ndarray | None) -> np.ndarray:
    """Labels as text."""
    return labels.as_labels(y).astype(str)


class Language:
    """The counts of one language's pieces: its words, or else its whole texts."""

    def __init__(self) -> None:
        self.counts: dict[bytes, float] = {}
        self.letters_by_script = np.zeros(SCRIPTS)
        self.texts = 0
        self.trained_on: list[bytes] = []
        self.held_out: list[bytes] = []

    def add(self, texts: np.ndarray, weight: np.ndarray, by_words: bool, holds_out: bool) -> None:
        numbers = self.texts + np.arange(len(texts))
        self.texts += len(texts)
        # A long text is too much to lose, and only samples of it would be judged.
        short = np.fromiter(map(len, texts), int) <= prose.MOST_BYTES
        held = np.flatnonzero((numbers % HELD_OUT_EVERY == HELD_OUT_EVERY - 1) & short)
        held = held[: holds_out * (KEPT_TEXTS - len(self.held_out))]
        self.held_out += texts[held].tolist()
        texts, weight = np.delete(texts, held), np.delete(weight, held)
        self.trained_on += [
            text[: prose.MOST_BYTES] for text in texts[: KEPT_TEXTS - len(self.trained_on)]
        ]
        for chunk, shares in _chunks(texts, weight):
            chunk = prose.whole(chunk).numpy()
            strings, counts, by_script, has_words = (t.numpy() for t in _count(chunk, shares))
            self.letters_by_script += by_script
            pieces = (strings, counts) if by_words else (chunk[has_words], shares[has_words])
            for piece, count in zip(*(part.tolist() for part in pieces), strict=True):
                self.counts[piece] = self.counts.get(piece, 0) + count
            if len(self.counts) > 2 * MOST_WORDS:
                self.counts = dict(collections.Counter(self.counts).most_common(MOST_WORDS))

    def pieces(self) -> np.ndarray:
        return np.array(list(self.counts), object)

    def flattened(self) -> np.ndarray:
        """The weight by which each piece is drawn."""
        return np.fromiter(self.counts.values(), float) ** FLATTENING

    def scripts(self) -> np.ndarray:
        """Which scripts the language is written in, (SCRIPTS,)."""
        return self.letters_by_script > LEAST_SCRIPT_SHARE * self.letters_by_script.sum()


def gather(batches: Iterable[Batch], by_words: bool, holds_out: bool) -> dict[str, Language]:
    """Read a corpus once. With `holds_out`, up to a tenth of each language is left uncounted."""
    languages: dict[str, Language] = collections.defaultdict(Language)
    for x, y, weight, _ in map(Batch.weighed, batches):
        codes = as_codes(y)
        for code in np.unique(codes).tolist():
            own = (codes == code) & (weight > 0)
            languages[code].add(x[own], weight[own], by_words, holds_out)
    for code, language in languages.items():
        if not language.counts:
            raise DataError(f"The language {code!r} has no words to train on.")
    if UNDETERMINED in languages:
        raise DataError(f"{UNDETERMINED!r} is the answer for no language, and cannot be a label.")
    return dict(sorted(languages.items()))


def kept_texts(languages: dict[str, Language], held_out: bool, most: int = KEPT_TEXTS) -> Batch:
    """Up to `most` texts of each language, with their labels."""
    kept = [(own.held_out if held_out else own.trained_on)[:most] for own in languages.values()]
    texts = np.array(list(itertools.chain(*kept)), object)
    return Batch(texts, np.repeat(list(languages), list(map(len, kept))))


def sample(batches: Iterable[Batch]) -> Batch:
    """The first texts of each language, with their labels."""
    languages: dict[str, Language] = collections.defaultdict(Language)
    for x, y, _, _ in batches:
        codes = as_codes(y)
        for code in np.setdiff1d(codes, [UNDETERMINED]).tolist():
            kept = languages[code].held_out
            kept += x[codes == code][: KEPT_TEXTS - len(kept)].tolist()
    return kept_texts(languages, held_out=True)


class PieceTable(NamedTuple):
    """From edges[k] to edges[k + 1], `columns` are piece k's languages, `values` their shares."""

    texts: tf.Tensor
    edges: tf.Tensor
    columns: tf.Tensor
    values: tf.Tensor
    factors: tf.Tensor  # (languages,): so that each counts alike, however often it is drawn

    def targets(self, chosen: tf.Tensor) -> tf.Tensor:
        """Each chosen piece's weight as each language, (pieces, languages) float32."""
        starts, ends = tf.gather(self.edges, chosen), tf.gather(self.edges, chosen + 1)
        edges, places = words.ranges(starts, ends)
        rows = tf.searchsorted(edges[1:], tf.range(tf.size(places)), side="right")
        cells = tf.stack([rows, tf.gather(self.columns, places)], axis=1)
        shape = [tf.size(chosen), tf.size(self.factors)]
        return tf.scatter_nd(cells, tf.gather(self.values, places), shape) * self.factors


class PieceSampler:
    """Draws pieces at random: a language by its share, and then one of its pieces by count.

    A piece comes with the chance of each language that has it. One label, drawn by those chances,
    would teach the same on average, but its noise would drown the gaps between close languages.
    """

    def __init__(self, languages: Iterable[Language], shares: np.ndarray) -> None:
        languages = list(languages)
        counts = [language.counts for language in languages]
        pieces, rows = tf.unique(tf.constant(list(itertools.chain(*counts))))
        columns = np.repeat(np.arange(len(counts)), list(map(len, counts)))
        flattened = map(Language.flattened, languages)
        chances = [share * own / own.sum() for share, own in zip(shares, flattened, strict=True)]
        matrix = scipy.sparse.csr_array((np.concatenate(chances), (rows.numpy(), columns)))
        totals = matrix.sum(axis=1)
        values = matrix.data / np.repeat(totals, np.diff(matrix.indptr))
        parts = (
            *map(np.int32, (matrix.indptr, matrix.indices)),
            *map(np.float32, (values, shares.mean() / shares)),
        )
        self.table = PieceTable(pieces, *map(tf.constant, parts))
        self.entries, self._edges = len(columns), np.cumsum(totals)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Places in the `table`. Evenly spread marks waste no draw on chance."""
        marks = (np.arange(count) + rng.random(count)) * (self._edges[-1] / count)
        return rng.permutation(np.searchsorted(self._edges[:-1], marks))


def _chunks(texts: np.ndarray, weight: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Runs of texts of bounded size, since splitting takes some fifty bytes for each."""
    parts = [
        (text[start : start + CHUNK_BYTES], share)
        for text, share in zip(texts.tolist(), weight.tolist(), strict=True)
        for start in range(0, len(text), CHUNK_BYTES)
    ]
    if parts:
        pieces, shares = zip(*parts, strict=True)
        ends = np.cumsum(np.fromiter(map(len, pieces), int))
        cuts = np.flatnonzero(np.diff(ends // CHUNK_BYTES)) + 1
        chunks = np.split(np.array(pieces, object), cuts)
        yield from zip(chunks, np.split(np.array(shares, float), cuts), strict=True)


@graphs.traced
def _count(texts: tf.Tensor, weight: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """The distinct words, their weights, the letters by script, and which texts have any word."""
    found, owners = words.split(texts)
    found, places = found.distinct()
    counts = tf.math.unsorted_segment_sum(tf.gather(weight, owners), places, tf.size(found.keys))
    letters = counts * tf.cast(found.ends - found.starts, tf.float64)
    by_script = tf.math.unsorted_segment_sum(letters, found.scripts(), SCRIPTS)
    has_words = tf.math.unsorted_segment_sum(tf.ones_like(owners), owners, tf.size(texts)) > 0
    return found.strings(), counts, by_script, has_words
