"""From prose to each language's summed log-probability."""

from typing import NamedTuple

import tensorflow as tf

from tfsom.core import graphs
from tfsom.langid import network
from tfsom.langid.layers import Settings
from tfsom.langid.text import folding, prose, weights, words
from tfsom.langid.trigrams import Trigrams

# Any word may be a name or a quotation, so none counts against a language by more than this.
LEAST_PROBABILITY = 1e-4
FIRST_BYTES = 1024


class Scores(NamedTuple):
    """Sums over the words of each of some pieces, spans or texts."""

    logs: tf.Tensor  # (rows, languages): weight · log(p + 0.0001)
    amounts: tf.Tensor  # (rows, 4): the properties below

    @property
    def weight(self) -> tf.Tensor:
        """How many words of a known script they count as."""
        return self.amounts[:, 0]

    @property
    def size(self) -> tf.Tensor:
        """How many letters they count as."""
        return self.amounts[:, 1]

    @property
    def unreadable(self) -> tf.Tensor:
        """The part of `size` that is mojibake, or in a script that was not trained."""
        return self.amounts[:, 2]

    @property
    def excess(self) -> tf.Tensor:
        """See `trigrams`."""
        return self.amounts[:, 3]

    def best_mean(self) -> tf.Tensor:
        """The mean log-probability of a word in the language that fits best."""
        return tf.math.divide_no_nan(tf.reduce_max(self.logs, axis=1), self.weight)

    def summed(self, rows: tf.Tensor, groups: tf.Tensor, count: tf.Tensor | int) -> "Scores":
        """The sums of these `rows` in their `groups`, which come in order."""
        sums = (tf.sparse.segment_sum(own, rows, groups, count) for own in self)
        return Scores(*(tf.ensure_shape(own, [None, None]) for own in sums))


class Pieces(NamedTuple):
    """The scored parts of some texts. Piece k has logits[places[k]], and is from text owners[k]."""

    logits: tf.Tensor  # (distinct pieces, languages)
    amounts: tf.Tensor  # (distinct pieces, 4), as in `Scores`
    places: tf.Tensor  # (pieces,)
    owners: tf.Tensor  # (pieces,), in order
    letters: tf.Tensor  # as in `Words`
    starts: tf.Tensor  # (pieces,): where each starts in `letters`

    def scores(self) -> Scores:
        """Those of the distinct pieces."""
        logs = tf.math.log(tf.nn.softmax(self.logits) + LEAST_PROBABILITY)
        return Scores(logs * self.amounts[:, :1], self.amounts)

    def by_text(self, texts: tf.Tensor | int) -> Scores:
        return self.scores().summed(self.places, self.owners, texts)

    def of_texts(self, chosen: tf.Tensor) -> "Pieces":
        """Only those of the texts that a boolean for each marks, which are numbered anew."""
        kept = tf.where(tf.gather(chosen, self.owners))[:, 0]
        numbers = tf.cumsum(tf.cast(chosen, tf.int32), exclusive=True)
        used, places = tf.unique(tf.gather(self.places, kept))
        return self._replace(
            logits=tf.gather(self.logits, used),
            amounts=tf.gather(self.amounts, used),
            places=places,
            owners=tf.gather(numbers, tf.gather(self.owners, kept)),
            starts=tf.gather(self.starts, kept),
        )

    def change_script(self) -> tf.Tensor:
        """Whether each piece is in another script than the one before, (pieces,)."""
        return starts_of_runs(weights.writing_systems(tf.gather(self.letters, self.starts)))

    def follow_a_stop(self) -> tf.Tensor:
        """Whether a sentence or a line has ended since the piece before, (pieces,)."""
        stops = tf.cast(tf.where(self.letters == folding.STOP)[:, 0], tf.int32)
        return starts_of_runs(tf.searchsorted(stops, self.starts))


class Reader(NamedTuple):
    """A model's weights as tensors, with the options that shape its graph."""

    settings: Settings
    table: tf.Tensor | None
    activation: str
    network: tuple[tf.Tensor, ...]
    scripts: tf.Tensor  # (scripts,): 1 for those that training met
    trigrams: Trigrams
    compiles: bool  # whether XLA may be used

    def pieces(self, texts: tf.Tensor) -> Pieces:
        """Score each word of some prose alone or, without n-grams, each text as a whole."""
        every, owners = words.split(texts, self.compiles)
        found, places = every.distinct()
        is_letter = tf.gather(found.letters, found.starts) != ord(folding.SUBSTITUTE)
        known = tf.gather(self.scripts, found.scripts()) * tf.cast(is_letter, tf.float32)
        weight, size = weights.weigh(found)
        excess = self.trigrams.excess(found, self.compiles)
        amounts = tf.stack([weight * known, size, size * (1 - known), excess * known], axis=1)
        features, starts = self.settings.of_words(found, self.table, self.compiles), every.starts
        if self.table is None:
            starts = starts[starts_of_runs(owners)]
            owners, texts_of_words = tf.unique(owners)
            features, amounts = _of_texts(features, amounts, places, texts_of_words)
            places = tf.range(tf.size(owners))
        logits = network.logits(features, self.activation, *self.network)
        return Pieces(logits, amounts, places, owners, every.letters, starts)


@graphs.traced
def first_pieces(reader: Reader, texts: tf.Tensor) -> Pieces:
    """Those at the start of each document's prose: enough to calibrate on, in little memory."""
    return reader.pieces(tf.strings.substr(prose.sampled(texts), 0, FIRST_BYTES))


def starts_of_runs(values: tf.Tensor) -> tf.Tensor:
    """Whether each of some values of 0 or more differs from the one before."""
    return values != tf.concat([[-1], values], axis=0)[:-1]


def _of_texts(
    features: tf.Tensor, amounts: tf.Tensor, places: tf.Tensor, texts: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The mean features of each text's readable words, which then weigh as one, and its amounts."""
    known = tf.sign(amounts[:, :1])
    sums, counts, amounts = (
        tf.sparse.segment_sum(own, places, texts) for own in (features * known, known, amounts)
    )
    return sums / tf.maximum(counts, 1), tf.concat([tf.sign(counts), amounts[:, 1:]], axis=1)
