"""The radius and the learning rate of each epoch."""

from typing import NamedTuple

import numpy as np

from tfsom.som.options import Options

ORDERING_SHARE = 0.6
# At this Gaussian width a neighbor weighs 0.0003, so an exponential may stop here and jump to 0.
NEGLIGIBLE_WIDTH = 0.25


class Schedule(NamedTuple):
    """A value for each epoch, or for each step of the online rule."""

    radius: np.ndarray
    learning_rate: np.ndarray


def schedule(options: Options, epochs: int) -> Schedule:
    """The schedule that `options.decay` names, for E = `epochs`.

    "exponential": for e < T = ⌊0.6 E⌋ the radius is r₀ (r₁ / r₀)^(e / T) and the rate α₀. From
    then on the radius is r₁ and the rate α₀ (E − e) / (E − T).
    "linear": the radius is r₀ + (r₁ − r₀) e / (E − 1) and the rate α₀ (1 − e / E).
    """
    first, last, end = _radii(options)
    rate = options.initial_learning_rate or 1.0
    epoch = np.arange(epochs)
    if options.decay == "linear":
        return Schedule(np.linspace(last, first, epochs)[::-1], rate * (1 - epoch / max(epochs, 1)))
    ordering = int(ORDERING_SHARE * epochs)
    radius = np.full(epochs, last)
    if first:
        radius[:ordering] = first * (end / first) ** (epoch[:ordering] / max(ordering, 1))
    return Schedule(radius, rate * np.minimum(1, (epochs - epoch) / max(epochs - ordering, 1)))


def online(options: Options, progress: np.ndarray) -> Schedule:
    """Radius and rate at `progress` = t / T, from their first values at 0 to their last at 1.

    "exponential": v₀ exp(−t / λ), with λ = T / ln(v₀ / v₁). "linear": a straight line.
    """
    first, last, end = _radii(options)
    rate = options.initial_learning_rate or 0.5
    last_rate = min(options.final_learning_rate, rate)
    if options.decay == "linear":
        return Schedule(first + (last - first) * progress, rate + (last_rate - rate) * progress)
    radius = np.where(progress < 1, first * (end / (first or 1)) ** progress, last)
    return Schedule(radius, rate * (last_rate / rate) ** progress)


def _radii(options: Options) -> tuple[float, float, float]:
    """The first radius, the last, and the one that an exponential aims at."""
    last, first = options.final_radius, options.initial_radius
    if first is None:
        first = max(options.m / 2, options.n / 2, last)
    return first, last, last or min(first, NEGLIGIBLE_WIDTH / options.std_coeff)
