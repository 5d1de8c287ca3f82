"""`partial_fit` on a stream whose first rows were unlike the later ones."""

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core.data import sampling
from tfsom.core.data.arrays import ArrayRows
from tfsom.core.data.rows import Batch, concatenate
from tfsom.core.training.trainer import Request
from tfsom.som import occupancy
from tfsom.som.options import Options
from tfsom.som.parameters import Parameters
from tfsom.som.training.batch import BatchTrainer
from tfsom.som.training.trainer import LEAST_SAMPLE, PREVIEW_ROWS, SENSITIVITY_ROWS, State

# New rows are unlike the map if their squared distances are so many times the usual ones.
UNLIKE = 1.6
LEAST_ROWS, EPOCHS = 8, 15


def is_outgrown(request: Request) -> bool:
    """Whether the map must unfold again to make room for these rows."""
    earlier, rows = request.earlier, request.rows
    if earlier.options.exact or earlier.options.output_sensitivity or rows.count < LEAST_ROWS:
        return False
    if not sampling.in_memory(rows) or rows.has_value_weights or not np.any(earlier.mass):
        return False
    return bool(_median_square(earlier, request) * -earlier.sensitivity > UNLIKE)


def _squares(own: Parameters, request: Request) -> np.ndarray:
    x = next(sampling.fixed_sample(request.rows, LEAST_SAMPLE).batches()).x
    squared = np.square(own.distances(x))
    return squared[~np.isnan(squared)]


def _median_square(own: Parameters, request: Request) -> float:
    return float(np.median(squared)) if len(squared := _squares(own, request)) else 0.0


class RegrowingTrainer(BatchTrainer):
    """A whole schedule on the new rows and the units, which stand in for the earlier rows."""

    def __init__(self, options: Options, request: Request) -> None:
        earlier, new = request.earlier, request.rows
        self.new, own, mass = request, earlier.options, earlier.mass.numpy()
        hits = occupancy.mean_hits(own, mass)
        # Each unit was drawn towards its neighbors, and must not be a second time.
        units = Batch(occupancy.means_of_fit(own, hits, earlier.codebook.numpy(), 1), None, hits)
        rows = ArrayRows(concatenate([units, *new.batches()]), new.features)
        rows.check()
        self.epochs = EPOCHS
        super().__init__(options, dataclasses.replace(request, rows=rows))

    def preview(self) -> Any:
        return sampling.fixed_sample(self.new.rows, PREVIEW_ROWS)

    def parameters(self, state: State) -> Parameters:
        """The units lie on the map, so only the new rows tell how far rows lie from it."""
        found = super().parameters(state)
        share = self.new.rows.count / (self.new.rows.count + SENSITIVITY_ROWS)
        squared = _squares(found._replace(codebook=tf.constant(found.codebook)), self.new).mean()
        usual = -1 / float(self.new.earlier.sensitivity)
        return found._replace(sensitivity=np.float64(-1 / (usual + share * (squared - usual))))
