"""tfsom's GPU kernels beside fastersom, on a machine that has JAX and torch but no TensorFlow.

`export` writes the kernels as StableHLO, with their inputs, and `run` runs them through JAX.
"""

import numpy as np

from benchmarks import data

ROWS, FEATURES = 480_000, 34
SIDES = (30, 100)
SEEDS = range(3)
# Features and units of the searches that are checked.
SEARCHES = [(3, 150), *((FEATURES, side**2) for side in SIDES), (784, 900)]
ELM_FEATURES = (4, 34)
# The last inputs of a map's update.
SMOOTHING = ("std_coeff", "down", "across", "levels")


def patches() -> np.ndarray:
    """Both steps make the rows, which are larger than all else that they share."""
    return np.ascontiguousarray(data.patches({})["x"][:ROWS, :FEATURES])
