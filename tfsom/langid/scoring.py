"""From texts to each language's summed log-probability."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfsom.core import blocks, graphs
from tfsom.langid import network
from tfsom.langid.layers import Settings
from tfsom.langid.text import words

# Any word may be a name or a quotation, so none counts against a language by more than this.
LEAST_PROBABILITY = 1e-4
BLOCK_TEXTS = 1024


class Reader(NamedTuple):
    """A model's weights as tensors, with the options that shape its graph."""

    settings: Settings
    table: tf.Tensor | None
    activation: str
    network: tuple[tf.Tensor, ...]
    scripts: tf.Tensor  # (scripts,): 1 for those that training met
    compiles: bool  # whether XLA may be used

    def pieces(self, texts: tf.Tensor) -> "Pieces":
        """Score each word of a known script alone or, without n-grams, each text as a whole."""
        count = tf.size(texts)
        found, owners = words.split(words.beginnings(texts))
        found, places = found.distinct()
        known = tf.gather(tf.gather(self.scripts, found.scripts()), places)
        lengths = tf.cast(tf.gather(found.ends - found.starts, places), tf.float32)
        mostly_known = tf.math.unsorted_segment_sum(lengths * (known - 0.5), owners, count) > 0
        chosen = tf.where((known > 0) & tf.gather(mostly_known, owners))[:, 0]
        places, owners = tf.gather(places, chosen), tf.gather(owners, chosen)
        features = self.settings.of_words(found, self.table, self.compiles)
        if self.table is None:
            features = tf.sparse.segment_mean(features, places, owners, count)
            places = owners = tf.cast(tf.where(mostly_known)[:, 0], tf.int32)
        return Pieces(network.logits(features, self.activation, *self.network), places, owners)


class Pieces(NamedTuple):
    """The scored parts of some texts. Piece k has logits[places[k]], and is from text owners[k]."""

    logits: tf.Tensor  # (distinct pieces, languages)
    places: tf.Tensor  # (pieces,)
    owners: tf.Tensor  # (pieces,), in order

    def logs(self) -> tf.Tensor:
        """log(p + 0.0001) for each distinct piece and language."""
        return tf.math.log(tf.nn.softmax(self.logits) + LEAST_PROBABILITY)

    def by_text(self, texts: tf.Tensor | int) -> tuple[tf.Tensor, tf.Tensor]:
        """The sum of `logs` over each text's pieces, (texts, languages), and how many they are."""
        counts = tf.math.unsorted_segment_sum(
            tf.ones_like(self.owners, tf.float32), self.owners, texts
        )
        return tf.sparse.segment_sum(self.logs(), self.places, self.owners, texts), counts


@graphs.traced
def pieces(reader: Reader, texts: tf.Tensor) -> Pieces:
    """`Reader.pieces` as a graph."""
    return reader.pieces(texts)


def in_blocks(
    function: Callable[[tf.Tensor], tf.Tensor], texts: tf.Tensor, width: tf.Tensor
) -> tf.Tensor:
    """`function`, from texts to (texts, width), on blocks. Most text ops use one core each."""

    def flat(start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        return tf.reshape(function(texts[start:stop]), [-1])

    count = tf.size(texts)
    size = tf.clip_by_value(count // blocks.BLOCKS_IN_FLIGHT + 1, BLOCK_TEXTS // 2, BLOCK_TEXTS)
    joined = blocks.map_blocks(flat, tf.maximum(count, 1), size, tf.float32)
    return tf.reshape(joined, [count, width])
