"""Where the language of a text changes: the best path through a hidden Markov model.

Its states are the languages and "none of them". A path scores each word's log-probability in its
state, less a cost for each change of state. Viterbi's algorithm finds the best.
"""

from typing import NamedTuple

import tensorflow as tf

from tfsom.core import graphs
from tfsom.langid.scoring import Pieces, Scores, starts_of_runs
from tfsom.langid.text import words

# The cost of a change within a sentence, between two, and where the script changes too.
WITHIN_COST, BETWEEN_COST, SCRIPT_COST = 18.0, 7.0, 2.0
# The score of a word in "none", and what its excess of surprisal and each unreadable letter add.
NONE_SCORE, EXCESS_SCORE, UNREADABLE_SCORE = -3.5, 0.3, 2.0
# Best paths merge within a few words. So a text is cut into windows that overlap, and the loop is
# short however long the text.
WINDOW, OVERLAP = 48, 16
# A language that trails a span's best one by less than this for each word may take its place.
CLOSE = 0.4


class Parts(NamedTuple):
    """Each text's words, grouped by language."""

    scores: Scores  # of the parts
    owners: tf.Tensor  # (parts,): the text of each, in order
    of_pieces: tf.Tensor  # (pieces,): the part of each


def parts(pieces: Pieces, texts: tf.Tensor) -> Parts:
    """The parts of so many texts."""
    scores, languages = pieces.scores(), tf.shape(pieces.logits)[1]
    states = _best_states(pieces, scores, texts)
    first = starts_of_runs(pieces.owners * (languages + 1) + states)
    spans_of_pieces, owners = tf.cumsum(tf.cast(first, tf.int32)) - 1, pieces.owners[first]
    spans = scores.summed(pieces.places, spans_of_pieces, tf.size(owners))
    states = _agreed(spans, states[first], owners, texts)
    keys, parts_of_spans = tf.unique(owners * (languages + 1) + states)
    sums = (tf.math.unsorted_segment_sum(own, parts_of_spans, tf.size(keys)) for own in spans)
    return Parts(Scores(*sums), keys // (languages + 1), tf.gather(parts_of_spans, spans_of_pieces))


def _agreed(spans: Scores, states: tf.Tensor, owners: tf.Tensor, texts: tf.Tensor) -> tf.Tensor:
    """For each span, the one of its close languages that fits most of the text.

    Otherwise chance would divide a text among Bosnian, Croatian and Serbian, and a smaller part in
    another language could outweigh each.
    """
    is_language = states < tf.shape(spans.logs)[1]
    gaps = tf.reduce_max(spans.logs, axis=1, keepdims=True) - spans.logs
    gaps /= CLOSE * tf.maximum(spans.weight, 1)[:, None]
    sizes = tf.where(is_language, spans.size, 0)[:, None]
    support = tf.math.unsorted_segment_sum(sizes * tf.exp(-gaps), owners, texts)
    best = tf.argmax(tf.where(gaps < 1, tf.gather(support, owners), -1), 1, tf.int32)
    return tf.where(is_language, best, states)


def _best_states(pieces: Pieces, own: Scores, texts: tf.Tensor) -> tf.Tensor:
    """Each piece's state on the best path; the one past the languages is "none"."""
    none = NONE_SCORE * own.weight + EXCESS_SCORE * tf.nn.relu(own.excess)
    none += UNREADABLE_SCORE * own.unreadable
    # The last row fills up the windows, and favours no state.
    emissions = tf.pad(tf.concat([own.logs, none[:, None]], axis=1), [[0, 1], [0, 0]])
    costs = tf.where(pieces.follow_a_stop(), BETWEEN_COST, WITHIN_COST)
    costs = tf.where(pieces.change_script(), SCRIPT_COST, costs)

    edges = tf.searchsorted(pieces.owners, tf.range(texts + 1))
    cores = tf.ragged.range(edges[:-1], edges[1:], WINDOW, row_splits_dtype=tf.int32)
    lowest, highest = (tf.gather(own, cores.value_rowids()) for own in (edges[:-1], edges[1:]))
    starts = tf.maximum(cores.values - OVERLAP, lowest)
    ends = tf.minimum(cores.values + WINDOW + OVERLAP, highest)
    grid = starts + tf.range(tf.reduce_max(tf.pad(ends - starts, [[0, 1]])))[:, None]
    inside, grid = grid < ends, tf.minimum(grid, ends - 1)
    rows = tf.where(inside, tf.gather(pieces.places, grid), tf.size(none))
    states = viterbi(emissions, rows, tf.gather(costs, grid))

    windows = tf.range(tf.size(starts))
    offsets = windows * tf.shape(grid)[0] - starts
    kept = words.ranges(cores.values + offsets, tf.minimum(cores.values + WINDOW, ends) + offsets)
    return tf.gather(tf.reshape(tf.transpose(states), [-1]), kept[1])


def viterbi(emissions: tf.Tensor, rows: tf.Tensor, costs: tf.Tensor) -> tf.Tensor:
    """The states s that maximize Σₜ emissions[rowsₜ, sₜ] − costsₜ · [sₜ ≠ sₜ₋₁].

    `rows`, `costs` and the result are (steps, paths), and `emissions` is (rows, states).
    """
    steps, paths = tf.unstack(tf.shape(rows), 2)

    def forward(step: tf.Tensor, state: tuple) -> tuple:
        """`lags` is how far the best path into each state trails the best of all."""
        lags, history = state
        scores = tf.maximum(lags, -costs[step][:, None]) + tf.gather(emissions, rows[step])
        lags = scores - tf.reduce_max(scores, axis=1, keepdims=True)
        return lags, history.write(step, lags)

    lags = tf.ensure_shape(tf.zeros([paths, tf.shape(emissions)[1]]), [None, None])
    history = tf.TensorArray(tf.float32, steps, element_shape=[None, None])
    lags, history = graphs.repeat(forward, (lags, history), steps)

    def backward(done: tf.Tensor, state: tuple) -> tuple:
        later, path = state
        step = steps - 1 - done
        lags, cost = history.read(step), costs[tf.minimum(step + 1, steps - 1)]
        stays = tf.gather(lags, later, batch_dims=1) >= -cost
        now = tf.where(stays, later, tf.argmax(lags, 1, tf.int32))
        return now, path.write(step, now)

    path = tf.TensorArray(tf.int32, steps, infer_shape=False, element_shape=[None])
    path = graphs.repeat(backward, (tf.argmax(lags, 1, tf.int32), path), steps)[1]
    return tf.reshape(path.concat(), [steps, paths])
