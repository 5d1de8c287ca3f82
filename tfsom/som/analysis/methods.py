"""Methods of a map that describe clusters and single rows, and that find anomalies."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import checks
from tfsom.core.data import frames, tables
from tfsom.som import matching
from tfsom.som.analysis import anomalies, merging
from tfsom.som.analysis.annotations import Groups
from tfsom.som.analysis.clustering import ClusterMethods
from tfsom.som.analysis.picking import Picked
from tfsom.som.analysis.positions import Positions
from tfsom.som.analysis.profiles import Profiles
from tfsom.som.analysis.units import table_of
from tfsom.som.parameters import Parameters


class Analysis(ClusterMethods):
    """The part of `SelfOrganizingMap` that reads a trained map.

    A table of results is of the library of `x`. For other rows it is a dict of columns.
    """

    def describe(self, x: Any, *, by: str = "cluster", sample_weight: Any = None) -> Any:
        """A table with each cluster's `rows`, `share`, what `sets_apart` it, and its profile.

        The profile is each column's mean, or a category's most common level. `sets_apart` names up
        to three columns whose mean is at least 0.3 standard deviations from that of other rows.
        """
        own = self.snapshot()
        groups, rows = self._groups(own, by), self._read(x, None, sample_weight)
        profiles = Profiles.of(own, own.matched(rows.batches()), groups.numbers)
        columns, weight = profiles.columns(), profiles.weight
        first = {
            by: groups.names,
            "rows": weight[:-1].astype(int) if (weight == weight.round()).all() else weight[:-1],
            "share": weight[:-1] / weight.sum(),
            "sets_apart": np.array(profiles.distinctions(), object),
        }
        first = {frames.unused(name, columns): values for name, values in first.items()}
        return frames.labelled(table_of(x), first | columns, next(iter(first)))

    def annotate(self, x: Any) -> Any:
        """A table with a row for each of `x`.

        It has its `unit`, the `row` and `column` of its `coordinates`, its `anomaly_score`, and the
        `odd_columns` in which it differs most from its unit. Where the map has them, it also has
        its `cluster`, its `label`, and whether it is an `anomaly`.
        """
        own = self.snapshot()
        notes, positions, parts = own.annotations, Positions(own), []
        for rows, _, _, v in self._read(x).blocks(own.features.width):
            units, squared = map(
                np.asarray, matching.match(rows, own.codebook, own.space_for(v), 1, v)
            )
            units = units[:, 0].astype(int)
            odd = anomalies.odd_columns(own, rows, v, units)
            parts.append((units, *positions.within(units, rows, v).T, np.sqrt(squared), odd))
        units, row, column, scores, odd = map(np.concatenate, zip(*parts, strict=True))
        columns = {"unit": units, "row": row, "column": column}
        for name, grid in {"cluster": notes.clusters, "label": notes.labels}.items():
            if grid is not None:
                columns[name] = _column(grid, units)
        columns["anomaly_score"] = scores
        if notes.threshold is not None:
            columns["anomaly"] = scores > notes.threshold
        return frames.labelled(table_of(x), columns | {"odd_columns": odd})

    def coordinates(self, x: Any, *, value_weight: Any = None) -> np.ndarray:
        """Each row's place on the map as (row, column), within its unit's cell; or NaN.

        Odd rows of hexagons lie half a column further right, as in the plots.
        """
        positions = Positions(own := self.snapshot())

        def place(rows: Any, v: Any = None) -> np.ndarray:
            return positions.within(own.bmus(rows, v), rows, v)

        return self._by_rows(place, x, None, 8, value_weight)

    def typical_rows(self, x: Any, count: int = 1, *, by: str = "unit") -> Any:
        """The `count` rows of each unit or cluster that lie nearest to its centre, nearest first.

        For a table these are its own rows, after a column `unit` or `cluster`. Other rows give a
        dict with that column, their `position` in `x`, and the rows themselves as `x`.
        """
        own, count = self.snapshot(), checks.integer("count", count)
        groups, picked = self._groups(own, by), None
        centred = own if by == "unit" else _at_centres(own, groups)
        for rows, units, positions in own.matched(self._read(x).batches()):
            squared = centred.squared_to(rows, units[:, None])[:, 0]
            picked = Picked(groups.numbers[units], squared, positions, rows.x).lowest(count, picked)
        assert picked
        names = groups.names[picked.groups]
        if hasattr(table := table_of(x), "columns"):
            name = frames.unused(by, tables.keys_of(table))
            return frames.with_first_column(frames.rows_of(table, picked.positions), name, names)
        shape = own.features.shape
        found = picked.x.reshape(-1, *shape) if shape else picked.x
        return {by: names, "position": picked.positions, "x": found}

    def anomaly_score(self, x: Any, *, value_weight: Any = None) -> np.ndarray:
        """Each row's distance to its BMU, or NaN."""
        return self._by_rows(self.snapshot().distances, x, value_weight=value_weight)

    @property
    def anomaly_threshold(self) -> float | None:
        """The score above which a row is an anomaly, or None. It can be assigned."""
        return self.notes.value.threshold if self.built else None

    @anomaly_threshold.setter
    def anomaly_threshold(self, score: float | None) -> None:
        self._annotate(threshold=checks.optional_number("anomaly_threshold", score, "[0, inf)"))

    def set_anomaly_threshold(
        self, x: Any, false_alarm_rate: float = 0.01, *, sample_weight: Any = None
    ) -> float:
        """Set the threshold that this share of new, normal rows will exceed, from normal rows `x`.

        Training rows lie closer to the map than new ones. The map recognizes them, and then takes
        the distance that each would have if it had been left out of the fit.
        """
        rate = checks.number("false_alarm_rate", false_alarm_rate, "(0, 1)")
        own = self.snapshot()
        threshold = anomalies.threshold(own, self._read(x, None, sample_weight).batches(), rate)
        self._annotate(threshold=threshold)
        return threshold

    def predict_anomalies(self, x: Any) -> np.ndarray:
        """Whether each row's score is above the threshold. A row without a score is not."""
        own = self.snapshot()
        return own.annotations.required("threshold") < self._by_rows(own.distances, x)


def _column(grid: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The cluster or label of each unit, in a form that every library's tables hold."""
    groups = Groups.of(grid)
    if grid.dtype != object:
        return groups.of_units(units)
    names = groups.names_of(units)
    return np.array(names.tolist(), object) if np.ma.is_masked(names) else names


def _at_centres(own: Parameters, groups: Groups) -> Parameters:
    """With each unit at the mean of its group's units."""
    numbers, mass = np.unique(groups.numbers, return_inverse=True)[1], own.mass.numpy()
    centres = merging.centres(own.codebook.numpy(), mass + 1e-9 * (mass.max() or 1), numbers)
    return own._replace(codebook=tf.constant(centres[numbers]))
