"""One fit of a language identifier: single words, drawn at random, with languages balanced."""

from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from tfsom.core import graphs, labels, sampling, training
from tfsom.core.checks import DataError
from tfsom.core.descent import Descent
from tfsom.core.rows import Batch, Rows
from tfsom.langid import confidence, evidence, network, vocabulary, words
from tfsom.langid.texts import TextRows

if TYPE_CHECKING:
    from tfsom.langid.model import LanguageIdentifier

TABLE_RATE = 0.2
FIRST_SQUARES = 1e-3
# The share of n-grams that each step leaves out, so that no word is learned by one of them alone.
DROPOUT = 0.2
LEAST_STEPS = 50
PREVIEW_TEXTS = 2000


class TextTrainer(training.Trainer):
    """The network learns by Adam, and the few table rows that a step touches by Adagrad."""

    def __init__(self, model: "LanguageIdentifier", request: training.Request) -> None:
        self.model, self.request, self.settings = model, request, model.options.features
        network.check_room(self.settings.width, model.options)
        self.keep_best, self.rows = training.KeepBest(None, 0), request.rows
        if self.rows.shared_by:
            self.rows = TextRows.of(sampling.hold(self.rows, 1, request.rng.spawn(1)[0])[0].data)
        self.languages = self._gather()
        self.classes = np.array(list(self.languages))
        if len(self.classes) < 2:
            raise DataError(f"Training needs two languages or more, but has only {self.classes}.")
        if model.built and not np.array_equal(self.classes, model._classes):
            raise DataError(
                f"The model's first fit fixed its languages, and the data has {self.classes}. "
                "Make a new model, or use `with_languages` to add some."
            )
        model._columns(self.classes)
        self.layout = {"classes": self.classes}
        self.shares = self._shares()
        self.lottery = vocabulary.Lottery(self.languages.values(), self.shares)
        draws = self.lottery.entries
        self.size = request.step_rows(draws, least=64)
        self.steps = max(draws // self.size, LEAST_STEPS)
        most = PREVIEW_TEXTS // len(self.classes) + 1
        self.trained_on = vocabulary.kept_texts(self.languages, False, most)
        self.held_out = vocabulary.kept_texts(self.languages, True)
        self.unseen = self.held_out
        if request.validation:
            given = vocabulary.sample(request.validation.batches())
            labels.encode(given.y, self.classes)
            self.unseen = given

    def preview(self) -> Rows:
        return TextRows.of(self.unseen if len(self.unseen.x) else self.trained_on)

    def start(self) -> None:
        model = self.model
        self._set_first_weights()
        self.descent = Descent(
            model.distribute_strategy, model.network.weights, "adam", model.options.learning_rate
        )
        # A copy: once a variable has been read by rows, each read of all of it is a copy too.
        self.table = None if model.layer.table is None else _on_one_device(model.layer.read_table())
        if self.table is not None:
            self.squares = _on_one_device(tf.fill(self.table.shape, FIRST_SQUARES))
        self.step = graphs.traced(self._step)

    def state(self) -> list[np.ndarray]:
        squares = np.zeros(0) if self.table is None else self.squares.numpy()
        return [squares, *self.descent.state()]

    def resume(self, epoch: int, state: list[np.ndarray]) -> None:
        self.descent.resume(state[1:])
        if self.table is not None:
            self.table.assign(self.model.layer.read_table())
            self.squares.assign(state[0])

    def run_epoch(self, epoch: int) -> training.Logs:
        model, rng, lottery = self.model, self.request.rng_of(epoch), self.lottery
        # Each language counts alike, however often it is drawn.
        weights = (self.shares.mean() / self.shares).astype(np.float32)
        totals = tf.zeros([3], tf.float64)
        draws = lottery.draw(self.steps * self.size, rng).reshape(self.steps, -1)
        for step, chosen in enumerate(draws):
            pace = np.float32(network.pace((epoch + step / self.steps) / self.request.epochs))
            # Setting the rate is slow beside a small step.
            if pace < 1 and step % 10 == 0:
                self.descent.optimizer.learning_rate = model.options.learning_rate * pace
            batch = Batch(chosen, lottery.targets(chosen) * weights)
            totals = self.step(totals, lottery.pieces, batch, pace, rng.integers(2**31, size=2))
        if self.table is not None:
            model.layer.table.assign(self.table.read_value())
        self._calibrate()
        logs = model._measure(TextRows.of(self.trained_on))
        logs["loss"] = training.mean_loss_and_accuracy(totals)["loss"]
        if len(self.held_out.x):
            logs |= training.as_validation(model._measure(TextRows.of(self.held_out)))
        return logs

    def _gather(self) -> dict[str, vocabulary.Language]:
        by_words, holds_out = self.settings.ngrams > 0, self.request.validation is None
        return vocabulary.gather(self.rows.batches(), by_words, holds_out)

    def _shares(self) -> np.ndarray:
        """How often each language is drawn."""
        return np.ones(len(self.classes))

    def _set_first_weights(self) -> None:
        model = self.model
        model.layer.set_weights([np.zeros(own.shape, np.float32) for own in model.layer.weights])
        model.network.set_weights(model.network.random_weights(self.request.rng))
        model.scripts.assign(np.any([own.scripts() for own in self.languages.values()], axis=0))
        model.calibration.assign(confidence.UNCALIBRATED)

    def _calibrate(self) -> None:
        if len(self.unseen.x):
            pieces = evidence.pieces(self.model._reader(), self.unseen.x)
            y = labels.encode(self.unseen.y, self.classes)
            self.model.calibration.assign(confidence.fit(pieces, y))

    def _allowed(self, gradients: list[tf.Tensor]) -> list[tf.Tensor]:
        """The part of the gradients, for the features and the network, that may be followed."""
        return gradients

    def _step(
        self, earlier: tf.Tensor, pieces: tf.Tensor, batch: Batch, pace: tf.Tensor, seed: tf.Tensor
    ) -> tf.Tensor:
        rows = tf.size(batch.x)
        found, owners = words.split(tf.gather(pieces, batch.x))
        columns = self.settings.tests(found)
        if self.table is not None:
            none = self.settings.buckets - 1
            grams, touched = self.settings.grams(found).thinned(DROPOUT, none, seed)
            columns.insert(0, grams.embed(self.table.sparse_read(touched)))
        x = tf.math.unsorted_segment_mean(tf.concat(columns, axis=1), owners, rows)

        activation = self.model.options.activation
        totals, *gradients = network.sums(self.descent, batch._replace(x=x), activation)
        for_x, *for_network = self._allowed(gradients)
        self.descent.step(tf.cast(rows, tf.float32), *for_network)
        if self.table is not None:
            for_words = tf.gather(for_x[:, : self.settings.dimensions], owners)
            gradient = grams.gradient(for_words, tf.size(touched))
            tf.raw_ops.ResourceSparseApplyAdagradV2(
                var=self.table.handle,
                accum=self.squares.handle,
                lr=TABLE_RATE * pace,
                epsilon=0.0,
                grad=tf.where(touched[:, None] < none, gradient, 0),
                indices=touched,
            )
        return earlier + tf.cast(totals, tf.float64)


def _on_one_device(value: tf.Tensor) -> tf.Variable:
    """A plain variable, also inside a strategy's scope."""
    return tf.distribute.get_strategy().experimental_local_results(tf.Variable(value))[0]
