"""A trained language identifier as a value."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import graphs, labels
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.training.trainer import Logs, mean_loss_and_accuracy, tally
from tfsom.langid import scoring
from tfsom.langid.documents import Judge, choose
from tfsom.langid.options import as_code_list
from tfsom.langid.text import prose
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

    @property
    def judge(self) -> Judge:
        return Judge(self.reader, self.calibration, self.columns)

    def probabilities(self, texts: Any) -> tf.Tensor:
        """(texts, chosen languages)."""
        return _in_blocks(self.judge, Judge.probabilities, texts)

    def shares(self, texts: Any) -> tf.Tensor:
        """(texts, chosen languages)."""
        return _in_blocks(self.judge, Judge.shares, texts)

    def best(self, texts: Any) -> tf.Tensor:
        """Each text's place in `answers`."""
        return _best(self.judge, texts)

    def right_answers(self, y: Any) -> np.ndarray:
        """Each label's place in `answers`. That of a language that was left out is "und"."""
        every, answers = np.unique(np.append(self.classes, UNDETERMINED)), self.answers
        places = np.full(len(every), len(answers) - 1)
        places[labels.encode(answers, every)] = np.arange(len(answers))
        return places[labels.encode(as_codes(y), every)]

    def measure(self, rows: Rows) -> Logs:
        sums = np.zeros(3)
        for x, y, weight, _ in map(Batch.weighed, rows.blocks(prose.MOST_BYTES)):
            codes = as_codes(y)
            own = np.where(codes == UNDETERMINED, -1, np.searchsorted(self.classes, codes))
            is_right = self.best(x).numpy() == self.right_answers(y)
            sums += tally(_losses(self.judge, x, own), is_right, weight)
        return mean_loss_and_accuracy(sums)

    def outputs(self, x: tf.Tensor, shares: bool = False) -> dict[str, tf.Tensor]:
        answers = self.answers

        def shaped(method: Callable[[Any], tf.Tensor]) -> tf.Tensor:
            shape = tf.concat([tf.shape(x), [len(answers) - 1]], axis=0)
            values = tf.reshape(method(tf.reshape(x, [-1])), shape)
            return tf.ensure_shape(values, x.shape.concatenate(len(answers) - 1))

        known = shaped(self.probabilities)
        return {
            "label": tf.gather(answers, choose(known)),
            "confidence": tf.reduce_max(known, axis=-1),
            "probabilities": known,
        } | ({"shares": shaped(self.shares)} if shares else {})


def positions(classes: np.ndarray, chosen: Codes) -> np.ndarray:
    """The places in `classes` of the chosen languages."""
    if chosen is None:
        return np.arange(len(classes), dtype=np.int32)
    if unknown := sorted(set(chosen) - set(classes)):
        raise ValueError(f"The model does not know {unknown}. It knows: {' '.join(classes)}")
    return np.searchsorted(classes, chosen).astype(np.int32)


_in_blocks = graphs.traced(Judge.in_blocks)


@graphs.traced
def _best(judge: Judge, x: tf.Tensor) -> tf.Tensor:
    return choose(_in_blocks(judge, Judge.probabilities, x))


@graphs.traced
def _losses(judge: Judge, x: tf.Tensor, own: tf.Tensor) -> tf.Tensor:
    """Each text's mean cross-entropy over its pieces, each calibrated alone."""
    pieces, count = judge.reader.pieces(prose.sampled(x)), tf.size(x)
    scores = pieces.scores()
    weight = scores.weight[:, None]
    logs = tf.math.divide_no_nan(scores.logs, weight)
    alone = scores._replace(logs=weight * tf.nn.log_softmax(judge.calibration[0] * logs))
    sums = alone.summed(pieces.places, pieces.owners, count)
    losses = -tf.reduce_sum(sums.logs * tf.one_hot(own, tf.shape(logs)[1]), axis=1)
    return tf.math.divide_no_nan(losses, sums.weight)
