"""Short fits on a part of the rows, to choose the number of prototypes and to calibrate."""

import concurrent.futures
import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.special

from tfsom.core import calibration, devices
from tfsom.core.data.rows import Batch, concatenate
from tfsom.core.distribute import replicas
from tfsom.core.folds import Cells
from tfsom.core.limits import Limits
from tfsom.core.scaling import Scaling
from tfsom.core.training.optimizer import Descent
from tfsom.glvq import cost, init, solvers
from tfsom.glvq.options import Options
from tfsom.glvq.parameters import Continuation, Parameters

FOLDS, ANCHORS, JUDGED_ROWS, EPOCHS = 3, 600, 500, 8
# A first `partial_fit` cannot know how many rows are to come.
MOST_PER_CLASS, PARTIAL_PER_CLASS, MOST_PROTOTYPES = 40, 8, 1000
MOST_LOCAL_WEIGHTS = 2**15


def most_counts(rows: np.ndarray, options: Options, features: int, partial: bool) -> np.ndarray:
    """The most prototypes that classes of so many `rows` get: ¾ √rows, within the caps."""
    most = min(MOST_PER_CLASS, MOST_PROTOTYPES // len(rows))
    if options.relevance == "local":
        most = min(
            most,
            MOST_LOCAL_WEIGHTS // (len(rows) * features * min(options.rank or features, features)),
        )
        rows = rows / features
    wanted = np.full(len(rows), PARTIAL_PER_CLASS) if partial else np.round(0.75 * np.sqrt(rows))
    return np.maximum(np.minimum(wanted, most), 1).astype(int)


class Trials(NamedTuple):
    """On scaled rows with class positions. `boosts` multiply each class's weight in training."""

    options: Options
    rows: Batch
    boosts: np.ndarray
    seed: int

    def best(self, candidates: list[np.ndarray]) -> tuple[np.ndarray, Batch | None]:
        """The counts of least Brier score on held-out rows, and those rows' scores with them."""
        x, y, *_ = self.rows
        folds = Cells.of(Scaling.identity(x.shape[1]), x, most=ANCHORS).numbers(x) % FOLDS
        # A class that is all in one fold would be unknown there, so its rows are never held out.
        for label in np.unique(y):
            folds[y == label] = folds[y == label] if np.ptp(folds[y == label]) else -1
        rarest = np.bincount(y)[self.boosts[: y.max() + 1] > 1].min(initial=len(y))
        needed = max(JUDGED_ROWS / len(y), 100 / rarest if rarest < len(y) else 0)
        held = [folds == fold for fold in range(min(int(np.ceil(FOLDS * needed)), FOLDS))]
        if not (held := [own for own in held if own.any()]):
            return candidates[0], None
        # A small fit runs on one thread, so several can run at once.
        with concurrent.futures.ThreadPoolExecutor(min(os.cpu_count() or 1, 2 * FOLDS)) as pool:
            running = [
                [pool.submit(self._trial(counts, own)) for own in held] for counts in candidates
            ]
        outcomes = [concatenate([own.result() for own in folds]) for folds in running]
        rare = np.flatnonzero(self.boosts != 1)
        best = (
            int(np.argmin([_brier_score(own, rare) for own in outcomes])) if candidates[1:] else 0
        )
        return candidates[best], outcomes[best]

    def _trial(self, counts: np.ndarray, held: np.ndarray) -> Callable[[], Batch]:
        """A fit without the `held` rows, ready to run. It gives their scores."""
        options, rng, features = (
            self.options,
            np.random.default_rng(self.seed),
            self.rows.x.shape[1],
        )
        rows, judged = (self.rows.take(np.flatnonzero(own)) for own in (~held, held))
        rows = rows._replace(weight=rows.weight * self.boosts[rows.y])
        classes, placed = (
            np.repeat(np.arange(len(counts)), counts),
            np.isin(range(len(counts)), rows.y),
        )
        method = options.initialize_by if isinstance(options.initialize_by, str) else "class-mean"
        prototypes = init.place_classes(method, rows, classes, np.flatnonzero(placed), rng)
        weights = init.with_omega(prototypes, options.relevance, options.rank, rng)
        dense = cost.suits_dense(prototypes, classes, options.relevance == "local")
        rivalry, resident = (
            cost.Rivalry.of(classes, placed, options.slope, dense),
            replicas.Towers().place(rows),
        )
        plain, device = (
            (Scaling.identity(features), Limits.open(np.zeros(features))),
            devices.name(),
        )

        def run() -> Batch:
            with devices.scope(device):
                start = Descent(weights, solvers.lbfgs_slots(weights))
                trained = solvers.lbfgs_epoch(start, resident, rivalry, EPOCHS)[0].weights
                own = trained, np.int32(placed), None, *plain, Continuation()
                model = Parameters(*own, np.arange(len(counts)), classes, options.slope)
                return judged._replace(x=model.scores(judged.x).numpy())

        return run


def _brier_score(outcomes: Batch, rare: np.ndarray) -> float:
    scores, y, weight, _ = outcomes
    found = calibration.Outcomes(outcomes).calibration(1, None, np.intersect1d(rare, y))
    errors = scipy.special.softmax(found.logits(scores), axis=1)
    errors[np.arange(len(y)), y] -= 1
    return float(np.average(np.square(errors).sum(axis=1), weights=weight))
