"""One fit of a language identifier: single words, drawn at random, with languages balanced."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import graphs, labels
from tfsom.core.checks import DataError
from tfsom.core.data import sampling
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.distribute import replicas
from tfsom.core.training.optimizer import Adam, Descent, Tensors, pace
from tfsom.core.training.trainer import (
    Logs,
    Request,
    Stopping,
    Trainer,
    as_validation,
    mean_loss_and_accuracy,
)
from tfsom.langid import calibration, network, scoring, trigrams
from tfsom.langid.layers import Settings
from tfsom.langid.options import Options
from tfsom.langid.parameters import Parameters, positions
from tfsom.langid.text import words
from tfsom.langid.text.texts import TextRows
from tfsom.langid.training import vocabulary

TABLE_RATE = 0.2
FIRST_SQUARES = 1e-3
# The share of n-grams that each step leaves out, so that no word is learned by one of them alone.
DROPOUT = 0.2
LEAST_STEPS, STEPS_A_CALL = 50, 128
PREVIEW_TEXTS = 2000


class State(NamedTuple):
    descent: Descent  # the network's; `more` is the table and its summed squared gradients
    scripts: Any
    calibration: Any


class TextTrainer(Trainer):
    """The network learns by Adam, and the few table rows that a step touches by Adagrad."""

    stopping, takes_steps = Stopping(), True
    #: Which gradients may be followed, for the features and the network's weights; by default all.
    masks: Tensors = ()

    def __init__(self, options: Options, request: Request) -> None:
        self.options, self.request, self.settings = options, request, options.features
        network.check_room(self.settings.width, options)
        self.offer_rate(request, options.learning_rate)
        self.rows = request.rows
        if self.rows.shared_by:
            self.rows = TextRows.of(sampling.hold(self.rows, 1, request.rng.spawn(1)[0])[0].data)
        self.languages = self._gather()
        self.classes = np.array(list(self.languages))
        if len(self.classes) < 2:
            raise DataError(f"Training needs two languages or more, but has only {self.classes}.")
        if not np.array_equal(self.classes, request.layout.get("classes", self.classes)):
            raise DataError(
                f"The model's first fit fixed its languages, and the data has {self.classes}. "
                "Make a new model, or use `with_languages` to add some."
            )
        positions(self.classes, options.languages)
        self.layout = {"classes": self.classes}
        self.sampler = vocabulary.PieceSampler(self.languages.values(), self._shares())
        self.size = request.step_rows(self.sampler.entries, least=64)
        self.steps = max(self.sampler.entries // self.size, LEAST_STEPS)
        most = PREVIEW_TEXTS // len(self.classes) + 1
        self.trained_on = vocabulary.kept_texts(self.languages, False, most)
        self.held_out = vocabulary.kept_texts(self.languages, True)
        self.unseen = self.held_out
        if request.validation:
            given = vocabulary.sample(request.validation.batches())
            labels.encode(given.y, self.classes)
            self.unseen = given
        self.trigrams = self._trigrams()

    def preview(self) -> Rows:
        return TextRows.of(self.unseen if len(self.unseen.x) else self.trained_on)

    def start(self) -> State:
        reader, parameters = self._first_weights()
        squares = None if reader.table is None else tf.fill(reader.table.shape, FIRST_SQUARES)
        more = () if reader.table is None else (tf.convert_to_tensor(reader.table), squares)
        descent = Descent(reader.network, Adam().start(reader.network), more)
        return State(descent, reader.scripts, parameters)

    def parameters(self, state: State) -> Parameters:
        weights, _, more = state.descent
        table, activation = more[0] if more else None, self.options.activation
        reader = scoring.Reader(
            self.settings, table, activation, weights, state.scripts, self.trigrams, True
        )
        return Parameters(reader, state.calibration, self.classes, self.options.languages)

    def adopt(self, state: State, parameters: Parameters) -> State:
        (_, slots, more), reader = state.descent, parameters.reader
        descent = Descent(reader.network, slots, more and (reader.table, more[1]))
        return State(descent, reader.scripts, parameters.calibration)

    def run(self, state: State, first: int, last: int) -> tuple[State, list[Logs]]:
        rng, descent, sums = self.request.rng_of(first), state.descent, np.zeros(3)
        draws = self.sampler.draw(self.steps * self.size, rng).reshape(self.steps, -1)
        paces = pace((first + np.arange(self.steps) / self.steps) / self.request.epochs)
        rates = self.rate(self.options.learning_rate * paces)
        seeds, towers = (
            rng.integers(2**31, size=(self.steps, 2)),
            replicas.Towers(self.request.strategy),
        )
        shared = self.sampler.table, self.masks, self.settings, self.options.activation, towers
        for start in range(0, self.steps, STEPS_A_CALL):
            part = slice(start, start + STEPS_A_CALL)
            batches = draws[part], seeds[part], rates[part] / self.options.learning_rate
            descent, more_sums = Adam().run(_gradients, descent, batches, rates[part], *shared)
            sums += more_sums.numpy()
        state = self._calibrated(state._replace(descent=descent))
        model = self.parameters(state)
        logs = model.measure(TextRows.of(self.trained_on))
        logs["loss"] = mean_loss_and_accuracy(sums)["loss"]
        if len(self.held_out.x):
            logs |= as_validation(model.measure(TextRows.of(self.held_out)))
        return state, [logs]

    def _gather(self) -> dict[str, vocabulary.Language]:
        by_words, holds_out = self.settings.ngrams > 0, self.request.validation is None
        return vocabulary.gather(self.rows.batches(), by_words, holds_out)

    def _shares(self) -> np.ndarray:
        """How often each language is drawn."""
        return np.ones(len(self.classes))

    def _trigrams(self) -> trigrams.Trigrams:
        """They follow from the counts alone, so they are no part of the state."""
        flattened = (Batch(own.pieces(), None, own.flattened()) for own in self.languages.values())
        unseen = (Batch(self.unseen.x[self.unseen.y == code]) for code in np.unique(self.unseen.y))
        return trigrams.count(flattened, self.settings.buckets).admitting(unseen)

    def _first_weights(self) -> tuple[scoring.Reader, np.ndarray]:
        """With the calibration."""
        settings, options = self.settings, self.options
        table = tf.zeros([settings.buckets, settings.dimensions]) if settings.ngrams else None
        weights = network.random_weights(
            settings.width, options, len(self.classes), self.request.rng
        )
        scripts = np.float32(np.any([own.scripts() for own in self.languages.values()], axis=0))
        reader = scoring.Reader(
            settings, table, options.activation, weights, scripts, self.trigrams, True
        )
        return reader, calibration.UNCALIBRATED

    def _calibrated(self, state: State) -> State:
        if not len(self.unseen.x):
            return state
        pieces = scoring.first_pieces(self.parameters(state).reader, self.unseen.x)
        found = calibration.fit(pieces, labels.encode(self.unseen.y, self.classes))
        return state._replace(calibration=np.float32(found))


def _gradients(
    descent: Descent,
    batch: Tensors,
    _: tf.Tensor,
    pieces: vocabulary.PieceTable,
    masks: Tensors,
    settings: Settings,
    activation: str,
    towers: replicas.Towers,
) -> tuple[Any, ...]:
    (chosen, seed, pace), more = batch, descent.more
    rows, none = tf.size(chosen), settings.buckets - 1
    found, owners = words.split(tf.gather(pieces.texts, chosen))
    columns = settings.tests(found)
    if more:
        table, squares = more
        grams, touched = settings.grams(found).thinned(DROPOUT, none, seed)
        columns.insert(0, grams.embed(tf.gather(table, touched)))
    x = tf.math.unsorted_segment_mean(tf.concat(columns, axis=1), owners, rows)
    # In place of weights, the rows bring their numbers.
    placed = towers.place(Batch(x, pieces.targets(chosen), tf.range(rows)))
    sums, *gradients = replicas.sum_of(_tower_sums, placed, rows, activation, *descent.weights)
    if masks:
        gradients = [tf.where(mask, part, 0) for mask, part in zip(masks, gradients, strict=True)]
    for_x, *for_network = gradients
    if more:
        gradient = grams.gradient(
            tf.gather(for_x[:, : settings.dimensions], owners), tf.size(touched)
        )
        gradient, places = tf.where(touched[:, None] < none, gradient, 0), touched[:, None]
        summed = tf.gather(squares, touched) + tf.square(gradient)
        step = TABLE_RATE * tf.cast(pace, tf.float32) * gradient * tf.math.rsqrt(summed)
        more = (
            tf.tensor_scatter_nd_sub(table, places, step),
            tf.tensor_scatter_nd_update(squares, places, summed),
        )
    return sums, tuple(part / tf.cast(rows, tf.float32) for part in for_network), more


@graphs.traced
def _tower_sums(batch: Batch, rows: tf.Tensor, *network_parts: Any) -> list[tf.Tensor]:
    """`network.sums`, with the gradient for x among all `rows`, so that it adds up too."""
    totals, for_x, *others = network.sums(batch, *network_parts)
    return [totals, tf.math.unsorted_segment_sum(for_x, batch.weight, rows), *others]
