"""`hidden_units="auto"`: how many units, and random weights that point where the target changes.

A small pilot model tells which features and directions matter, as in Radhakrishnan et al. (2024).
Other units lie across pairs of rows with different targets, as in Bolager et al. (2023).
"""

import numpy as np

from tfsom.core.data.rows import Batch
from tfsom.elm import hidden

LEAST_UNITS, MOST_UNITS, PARTIAL_UNITS = 300, 1500, 500
# Rows × units²: some seconds of summing. Larger data gets fewer units, down to PARTIAL_UNITS.
MOST_WORK = 4e11
PILOT_UNITS, PILOT_ROWS, GRADIENT_ROWS, PARTNERS = 250, 4000, 300, 30
# With fewer rows for each feature, the pilot would point at noise, and fool the choice of C.
LEAST_ROWS_PER_FEATURE = 5


def unit_count(rows: int, features: int, outputs: int, partial: bool) -> int:
    """8 √rows, or 12 √rows for over two outputs, and enough for wide rows and many classes."""
    wanted = max(
        PARTIAL_UNITS if partial else (12 if outputs > 2 else 8) * rows**0.5,
        2 * features,
        5 * outputs,
        LEAST_UNITS,
    )
    return round(min(wanted, MOST_UNITS, max((MOST_WORK / rows) ** 0.5, PARTIAL_UNITS)))


def unsteered(
    features: int, units: int, activation: str, random_type: str, rng: np.random.Generator
) -> list[np.ndarray]:
    """As `hidden.draw`, but some units see only 1, 2 or 4 features, which suits tables."""
    kernel, bias = hidden.draw(features, units, activation, random_type, rng)
    counts = np.resize([1, 2, 4, features], units)
    counts[12 * features :] = features
    kernel *= _chosen(np.ones(features), counts, rng) * np.sqrt(
        features / counts.clip(max=features)
    )
    return [kernel, bias]


def steered(
    rows: Batch, units: int, activation: str, random_type: str, rng: np.random.Generator
) -> list[np.ndarray]:
    """W and b for scaled rows x with targets T. Each unit bends between two of the rows."""
    (z, targets, *_), features = rows, rows.x.shape[1]
    gradients = _pilot_gradients(rows, rng)
    importance = np.sqrt(np.mean(gradients**2, axis=0))
    importance = importance / (importance.mean() or 1) + 0.02

    few = min(2 * units // 5, 8 * features)
    along = (units - few) // 2
    first, second = rng.integers(len(z), size=(2, units))
    sparse = hidden.draw(features, few, activation, random_type, rng)[0]
    sparse *= _chosen(importance, np.resize([1, 2], few), rng)
    mixtures = gradients.T @ rng.normal(size=(len(gradients), along))
    pairs = slice(few + along, None)
    second[pairs] = _partners(z * importance, targets, first[pairs], rng)
    across = ((z[second[pairs]] - z[first[pairs]]) * importance**2).T

    kernel = np.c_[sparse, mixtures, across]
    spread = (z[:: len(z) // 500 + 1] @ kernel).std(axis=0)
    kernel /= np.maximum(spread, 1e-3 * np.abs(kernel).max(axis=0)).clip(1e-300)
    kernel *= hidden.STEEPNESS.get(activation, 1)
    share = np.where(np.arange(units) < few + along, 0.2, 0.5)[:, None]
    return [kernel, -np.vecdot((1 - share) * z[first] + share * z[second], kernel.T)]


def _chosen(importance: np.ndarray, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(features, units) bool: so many features for each unit, drawn by their importance."""
    keys = rng.exponential(size=(len(counts), len(importance))) / importance
    last = np.sort(keys, axis=1)[np.arange(len(counts)), counts.clip(max=len(importance)) - 1]
    return (keys <= last[:, None]).T


def _pilot_gradients(rows: Batch, rng: np.random.Generator) -> np.ndarray:
    """Of a small ELM's outputs by the features, at some rows: (gradients, features)."""
    z, targets, weight, _ = rows
    kernel, bias = unsteered(z.shape[1], PILOT_UNITS, "relu", "normal", rng)
    h = np.maximum(z @ kernel + bias, 0)
    weighted = h.T * (weight / weight.mean())
    targets = targets - np.average(targets, axis=0, weights=weight)
    # The penalty is on the firm side: directions need no close fit, and repeated rows do no harm.
    beta = np.linalg.solve(
        weighted @ h + 0.2 * PILOT_UNITS * np.eye(PILOT_UNITS), weighted @ targets
    )
    active = h[rng.integers(len(z), size=GRADIENT_ROWS)] > 0
    outputs = np.resize(rng.permutation(beta.shape[1]), GRADIENT_ROWS)
    # A few units can follow a slope that is the same everywhere, so that part counts half.
    return ((active - active.mean(axis=0) / 2) * beta.T[outputs]) @ kernel.T


def _partners(
    z: np.ndarray, targets: np.ndarray, own: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each of the rows `own`, the one among some random others to which T changes fastest."""
    others = rng.integers(len(z), size=(PARTNERS, len(own)))
    slopes = [
        np.abs(targets[other] - targets[own]).max(axis=1)
        / (np.square(z[other] - z[own]).sum(axis=1) + 1e-6)
        for other in others
    ]
    return others[np.argmax(slopes, axis=0), np.arange(len(own))]
