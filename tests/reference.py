"""Slow float64 versions, written from the formulas with loops and nothing from tfsom."""

import math

import numpy as np


def ranked(x, prototypes):
    """For each row, all prototypes from nearest to farthest."""
    rows = np.asarray(x, np.float64)
    return np.array([np.argsort(((prototypes - row) ** 2).sum(1), kind="stable") for row in rows])


def batch_som(x, weights, n, radii, rates, sample_weight=None, std_coeff=0.5):
    weights = np.array(weights, np.float64)
    for radius, rate in zip(radii, rates, strict=True):
        bmus = ranked(x, weights)[:, 0]
        for unit in range(len(weights)):
            numerator, denominator = 0.0, 0.0
            for i, bmu in enumerate(bmus):
                apart = math.dist(divmod(bmu, n), divmod(unit, n))
                h = math.exp(-0.5 * (apart / (std_coeff * radius)) ** 2) if radius else apart == 0
                h *= 1 if sample_weight is None else sample_weight[i]
                numerator, denominator = numerator + h * x[i], denominator + h
            if denominator > 0:
                weights[unit] += rate * (numerator / denominator - weights[unit])
    return weights


def touching(a, b, n):
    return math.dist(divmod(a, n), divmod(b, n)) < 1.5


def errors(x, weights, n):
    """Quantization and topographic error."""
    best = ranked(x, weights)
    distances = [math.dist(row, weights[units[0]]) for row, units in zip(x, best, strict=True)]
    return np.mean(distances), np.mean([not touching(*units[:2], n) for units in best])


def u_matrix(weights, n):
    units = range(len(weights))
    means = [
        np.mean([math.dist(weights[a], weights[b]) for b in units if a != b and touching(a, b, n)])
        for a in units
    ]
    return np.reshape(means, (-1, n))


def lvq_distance(row, prototypes, unit, omega):
    gap = row - prototypes[unit]
    if omega is None:
        return gap @ gap
    matrix = np.diag(omega) if omega.ndim == 1 else omega if omega.ndim == 2 else omega[unit]
    return np.sum((matrix @ gap) ** 2) / np.sum(matrix**2)


def glvq_cost(x, y, weight, prototypes, classes, omega, slope):
    """The weighted sum of sigmoid(slope · μ)."""
    total = 0.0
    for row, label, share in zip(x, y, weight, strict=True):
        d = np.array([lvq_distance(row, prototypes, j, omega) for j in range(len(prototypes))])
        own, rival = d[classes == label].min(), d[classes != label].min()
        total += share / (1 + math.exp(-slope * (own - rival) / (own + rival)))
    return total
