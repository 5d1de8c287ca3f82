"""What the rows of each unit or cluster are like, and what sets them apart from the others."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from tfsom.core.data import decoding
from tfsom.core.data.features import CATEGORY, DURATION, TIME, Column, Features
from tfsom.som.analysis import statistics
from tfsom.som.parameters import Matched, Parameters

# A smaller difference, in standard deviations, sets nothing apart.
LEAST_EFFECT = 0.3
MOST_NAMED = 3


class Profiles(NamedTuple):
    """Sums over each group's rows, (groups, features). A last group has those that are in none."""

    weight: np.ndarray  # (groups,)
    seen: np.ndarray  # the weight of the values that are there
    sums: np.ndarray  # of the values
    scores: np.ndarray  # of their standard scores, in which wild values are clipped
    features: Features

    @classmethod
    def of(cls, own: Parameters, matched: Iterable[Matched], groups: np.ndarray) -> "Profiles":
        """`groups` has each unit's, or −1."""
        count, origin = groups.max() + 2, own.codebook.numpy().mean(axis=0)
        weight, squares = np.zeros(count), np.zeros(own.features.width)
        seen, sums, tame = np.zeros((3, count, own.features.width))
        for (x, _, weights, _), units, _ in matched:
            members = statistics.members(groups[units] % count, weights, count)
            weight += members.sum(axis=1)
            if scipy.sparse.issparse(x):
                sums += (members @ x).toarray()
                seen, tame, squares = (
                    weight[:, None] + 0 * sums,
                    sums,
                    squares + weights @ x.power(2),
                )
                continue
            there = ~np.isnan(x)
            z = np.where(there, own.limits.clipped(x) - origin, 0)
            seen += members @ there
            sums += members @ np.where(there, x, 0)
            tame += members @ z
            squares += np.einsum("r,rf,rf->f", weights, z, z)
        total = np.maximum(seen.sum(axis=0), 1e-300)
        mean = tame.sum(axis=0) / total
        variance = squares / total - mean**2
        deviation = np.sqrt(np.where(variance > 1e-12 * mean**2, variance, np.inf))
        return cls(weight, seen, sums, (tame - seen * mean) / deviation, own.features)

    def by(self, groups: np.ndarray) -> "Profiles":
        """For `groups` of these groups."""
        count = groups.max() + 2
        members = statistics.members(np.append(groups, -1) % count, np.ones(len(groups) + 1), count)
        weight, seen, sums, scores = (members @ own for own in self[:4])
        return Profiles(weight, seen, sums, scores, self.features)

    @property
    def means(self) -> np.ndarray:
        return _ratio(self.sums, self.seen)[:-1]

    @property
    def other_means(self) -> np.ndarray:
        """Over all rows outside each group."""
        return _ratio(_others(self.sums), _others(self.seen))[:-1]

    @property
    def mean_scores(self) -> np.ndarray:
        return _ratio(self.scores, self.seen)[:-1]

    @property
    def effects(self) -> np.ndarray:
        """Each mean minus that of all other rows, in standard deviations of all rows.

        It counts less, by the root of their share, if only some of the group's rows have a value.
        """
        inside, outside = (self.scores, self.seen), map(_others, (self.scores, self.seen))
        share = _ratio(self.seen, self.weight[:, None])
        return np.nan_to_num((_ratio(*inside) - _ratio(*outside)) * np.sqrt(share))[:-1]

    def telling(self, most: int) -> np.ndarray:
        """So many features, by how much of their variance lies between the groups."""
        between = np.nansum(_ratio(self.scores**2, self.seen), axis=0)
        return np.argsort(-between, kind="stable")[:most]

    def columns(self) -> dict[str, np.ndarray]:
        """Each column's mean; for a category, its most common level."""
        pairs, means = zip(self.features.columns, self.features.spans, strict=True), self.means
        return {
            own.name: decoding.as_column(means[:, span], own) for own, span in pairs if own.features
        }

    def distinctions(self) -> list[str]:
        """For each group, the columns that set it apart most, in words."""
        owners = self.features.for_each_feature(range(len(self.features.columns)))
        texts = []
        for effects, means, others in zip(self.effects, self.means, self.other_means, strict=True):
            named: dict[int, str] = {}
            for feature in np.argsort(-np.abs(effects), kind="stable").tolist():
                if abs(effects[feature]) < LEAST_EFFECT or len(named) == MOST_NAMED:
                    break
                column = self.features.columns[owner := owners[feature]]
                place = feature - self.features.spans[owner].start
                # "Not this level" says less than the level that it has instead.
                telling = (
                    column.kind != CATEGORY or effects[feature] > 0 or len(column.features) == 1
                )
                # A few wild values can move a mean to the other side of most of the rows.
                if telling and effects[feature] * (means[feature] - others[feature]) > 0:
                    pair = means[feature], others[feature]
                    named.setdefault(owner, _distinction(column, place, effects[feature], *pair))
            texts.append("; ".join(self.features.prefix + text for text in named.values()))
        return texts


def as_text(value: Any, kind: str, digits: int = 4) -> str:
    """A mean as a person would write it. That of a category's level is a share."""
    if np.isnan(value):
        return "missing"
    if kind == CATEGORY:
        return f"{value:.0%}"
    if kind == TIME:
        return str(np.datetime64(round(value), "s")).replace("T", " ")[:16].removesuffix(" 00:00")
    if kind == DURATION:
        return f"{value / 86400:.3g} days" if abs(value) >= 86400 else f"{value:.4g} s"
    whole = 10 ** max(digits - 1, 3) <= abs(value) < 1e12
    return f"{value:,.0f}" if whole else f"{value:,.{digits}g}"


def _distinction(column: Column, place: int, effect: float, mean: float, others: float) -> str:
    way = ("early", "late") if column.kind == TIME else ("low", "high")
    name = column.features[place] + ("" if column.kind == CATEGORY else f" {way[int(effect > 0)]}")
    # Enough digits to show two of the difference.
    digits = int(np.clip(np.log10(max(abs(mean), abs(others)) / abs(mean - others)) + 2.5, 4, 12))
    return (
        f"{name} ({as_text(mean, column.kind, digits)} vs {as_text(others, column.kind, digits)})"
    )


def _others(sums: np.ndarray) -> np.ndarray:
    return sums.sum(axis=0) - sums


def _ratio(sums: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return sums / np.where(weight > 1e-12 * weight.max(initial=0), weight, np.nan)
