"""A trained language identifier as a value."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import graphs, labels
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.training.trainer import Logs, mean_loss_and_accuracy, tally
from tfsom.langid import calibration, scoring
from tfsom.langid.options import as_code_list
from tfsom.langid.training.vocabulary import UNDETERMINED, as_codes

Codes = Sequence[str] | None


class Parameters(NamedTuple):
    reader: scoring.Reader
    calibration: Any  # see `calibration`
    classes: np.ndarray  # all that it was trained on, sorted
    chosen: Any  # a list of the codes that it may answer, or None for all

    def among(self, languages: Codes) -> "Parameters":
        """With other languages to answer, if any are given."""
        return self._replace(chosen=as_code_list(languages) or self.chosen)

    @property
    def columns(self) -> np.ndarray:
        return positions(self.classes, self.chosen)

    @property
    def answers(self) -> np.ndarray:
        """The chosen languages, and "und"."""
        return np.append(self.classes[self.columns], UNDETERMINED)

    def probabilities(self, texts: Any) -> tf.Tensor:
        """(texts, chosen languages)."""
        return _probabilities(texts, self.reader, self.calibration, self.columns)

    def best(self, texts: Any) -> tf.Tensor:
        """Each text's place in `answers`."""
        return _best(texts, self.reader, self.calibration, self.columns)

    def right_answers(self, y: Any) -> np.ndarray:
        """Each label's place in `answers`. That of a language that was left out is "und"."""
        every, answers = np.unique(np.append(self.classes, UNDETERMINED)), self.answers
        places = np.full(len(every), len(answers) - 1)
        places[labels.encode(answers, every)] = np.arange(len(answers))
        return places[labels.encode(as_codes(y), every)]

    def measure(self, rows: Rows) -> Logs:
        inputs, sums = (self.reader, self.calibration, self.columns), np.zeros(3)
        for x, y, weight, _ in map(Batch.weighed, rows.batches()):
            codes = as_codes(y)
            own = np.where(codes == UNDETERMINED, -1, np.searchsorted(self.classes, codes))
            loss, answers = (part.numpy() for part in _judge(x, own, *inputs))
            sums += tally(loss, answers == self.right_answers(y), weight)
        return mean_loss_and_accuracy(sums)

    def outputs(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        answers, known = self.answers, self.probabilities(tf.reshape(x, [-1]))
        known = tf.reshape(known, tf.concat([tf.shape(x), [len(answers) - 1]], axis=0))
        known = tf.ensure_shape(known, x.shape.concatenate(len(answers) - 1))
        return {
            "label": tf.gather(answers, _choose(known)),
            "confidence": tf.reduce_max(known, axis=-1),
            "probabilities": known,
        }


def positions(classes: np.ndarray, chosen: Codes) -> np.ndarray:
    """The places in `classes` of the chosen languages."""
    if chosen is None:
        return np.arange(len(classes), dtype=np.int32)
    if unknown := sorted(set(chosen) - set(classes)):
        raise ValueError(f"The model does not know {unknown}. It knows: {' '.join(classes)}")
    return np.searchsorted(classes, chosen).astype(np.int32)


@graphs.traced
def _probabilities(
    x: tf.Tensor, reader: scoring.Reader, parameters: tf.Tensor, columns: tf.Tensor
) -> tf.Tensor:
    def block(texts: tf.Tensor) -> tf.Tensor:
        sums, counts = reader.pieces(texts).by_text(tf.size(texts))
        return calibration.probabilities(sums, counts, parameters, columns)

    return scoring.in_blocks(block, x, tf.size(columns))


def _choose(known: tf.Tensor) -> tf.Tensor:
    """The likeliest column, or the one past the last for "und"."""
    rest = 1 - tf.reduce_sum(known, axis=-1, keepdims=True)
    return tf.argmax(tf.concat([known, rest], axis=-1), axis=-1)


@graphs.traced
def _best(x: tf.Tensor, *inputs: Any) -> tf.Tensor:
    return _choose(_probabilities(x, *inputs))


@graphs.traced
def _judge(
    x: tf.Tensor, own: tf.Tensor, reader: scoring.Reader, parameters: tf.Tensor, columns: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each text's mean cross-entropy over its pieces, each calibrated alone, and its answer."""
    pieces, count = reader.pieces(x), tf.size(x)
    alone = tf.nn.log_softmax(parameters[0] * pieces.logs())
    means = tf.sparse.segment_mean(alone, pieces.places, pieces.owners, count)
    loss = -tf.reduce_sum(means * tf.one_hot(own, tf.shape(means)[1]), axis=1)
    return loss, _choose(calibration.probabilities(*pieces.by_text(count), parameters, columns))
