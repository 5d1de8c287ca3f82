"""Slow float64 versions, written from the formulas with loops and nothing from tfsom."""

import math

import numpy as np


def ranked(x, prototypes):
    """For each row, all prototypes from nearest to farthest."""
    rows = np.asarray(x, np.float64)
    return np.array([np.argsort(((prototypes - row) ** 2).sum(1), kind="stable") for row in rows])


def grid_distances(m, n, hexagonal=False, toroid=False):
    """Between all units; on a toroid, to the nearest of nine copies of the grid."""
    height = math.sqrt(3) / 2 if hexagonal else 1
    places = [(i * height, j + hexagonal * (i % 2) / 2) for i in range(m) for j in range(n)]
    laps = [-1, 0, 1] if toroid else [0]
    copies = [(i * m * height, j * n) for i in laps for j in laps]
    return np.array(
        [
            [min(math.dist(a, (b[0] + i, b[1] + j)) for i, j in copies) for b in places]
            for a in places
        ]
    )


def strength(apart, kind, radius, std_coeff=0.5):
    if apart > radius + 1e-7 and (kind != "gaussian" or not radius):
        return 0
    return (
        1 if kind == "bubble" or not apart else math.exp(-0.5 * (apart / std_coeff / radius) ** 2)
    )


def weighted_median(values, weights):
    """Midway between the values that minimize the weighted absolute deviation."""
    costs = np.array([np.sum(weights * np.abs(values - value)) for value in values])
    best = values[costs <= costs.min() * (1 + 1e-13)]
    return (best.min() + best.max()) / 2


class Map:
    """A map's formulas for the training rows `x`, with the options of `SelfOrganizingMap`."""

    def __init__(self, m, n, x, weight=None, std_coeff=0.5, **options):
        self.m, self.x, self.std_coeff = m, np.array(x, float), std_coeff
        self.weight = np.ones(len(x)) if weight is None else weight
        self.metric, self.kind = options.get("metric"), options.get("neighborhood", "gaussian")
        shape = options.get("topology") == "hexagonal", options.get("boundary") == "toroid"
        self.apart = grid_distances(m, n, *shape)
        self.f = np.array(options.get("feature_weights", np.ones(self.x.shape[1])), float)
        self.mean, self.scale = 0, 1
        if options.get("standardize"):
            there = np.ma.masked_invalid(self.x)
            self.mean = np.ma.average(there, 0, self.weight).data
            self.scale = np.ma.average((there - self.mean) ** 2, 0, self.weight).data ** 0.5

    def distance(self, row, unit):
        seen = ~np.isnan(row)
        a, b = (((v - self.mean) / self.scale)[seen] for v in (row, unit))
        f = self.f[seen]
        if not f.any():
            return np.nan
        if self.metric == "cosine":
            return 1 - np.sum(f * a * b) / math.sqrt(np.sum(f * a * a) * np.sum(f * b * b))
        if self.metric == "manhattan":
            return np.sum(f * np.abs(a - b)) * self.f.sum() / f.sum()
        return math.sqrt(np.sum(f * (a - b) ** 2) * self.f.sum() / f.sum())

    def table(self, x, weights):
        return np.array([[self.distance(row, unit) for unit in weights] for row in x])

    def normalized(self, rows):
        if self.metric != "cosine":
            return np.array(rows, float)
        with np.errstate(invalid="ignore"):
            squares = np.nansum(self.f * ((rows - self.mean) / self.scale) ** 2, axis=1)
            lengths = np.sqrt(squares * self.f.sum() / (~np.isnan(rows) @ self.f))
        return self.mean + (rows - self.mean) / lengths[:, None]

    def reach(self, bmu, radius):
        return np.array([strength(d, self.kind, radius, self.std_coeff) for d in self.apart[bmu]])

    def batch(self, weights, radii, rates):
        weights, x = self.normalized(weights), self.normalized(self.x)
        for radius, rate in zip(radii, rates, strict=True):
            table = self.table(self.x, weights)
            h = np.array([self.reach(row.argmin(), radius) * ~np.isnan(row) for row in table])
            for unit, feature in np.ndindex(weights.shape):
                counted = ~np.isnan(x[:, feature]) & (h[:, unit] * self.weight > 0)
                if counted.any():
                    pair = x[counted, feature], (h[:, unit] * self.weight)[counted]
                    median = self.metric == "manhattan"
                    target = weighted_median(*pair) if median else np.average(pair[0], 0, pair[1])
                    weights[unit, feature] += rate * (target - weights[unit, feature])
            weights = self.normalized(weights)
        return weights

    def online(self, weights, radii, rates):
        weights, x = self.normalized(weights), self.normalized(self.x)
        filled = np.where(np.isnan(x), np.nanmean(x, axis=0), x)
        longest = np.median(np.abs(filled - np.median(filled, axis=0)), axis=0) / 2
        for step, (radius, rate) in enumerate(zip(radii, rates, strict=True)):
            row = x[step % len(x)]
            pull = np.nan_to_num(row - weights)
            pull = np.clip(pull, -longest, longest) if self.metric == "manhattan" else pull
            h = self.reach(self.table([row], weights).argmin(), radius)
            weights = self.normalized(weights + rate * h[:, None] * pull)
        return weights

    def errors(self, x, weights):
        """Quantization and topographic error."""
        table = [row for row in self.table(x, weights) if not np.isnan(row[0])]
        apart = [self.apart[tuple(np.argsort(row, kind="stable")[:2])] > 1.5 for row in table]
        return np.mean(np.min(table, axis=1)), np.mean(apart)

    def u_matrix(self, weights):
        touching = (self.apart > 0) & (self.apart < 1.5)
        return np.mean(self.table(weights, weights), axis=1, where=touching).reshape(self.m, -1)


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
