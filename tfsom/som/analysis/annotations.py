"""What is known of a map beyond its weights. It is saved with the map."""

import dataclasses
import json
from typing import Any, NamedTuple

import numpy as np

from tfsom.core import checks
from tfsom.core.layers import SavedValue
from tfsom.som.analysis.training_rows import TrainingRows

SET_BY = {
    "clusters": "cluster_units",
    "labels": "label_units",
    "threshold": "set_anomaly_threshold",
}


class Groups(NamedTuple):
    """Units, or clusters or labels of them."""

    numbers: np.ndarray  # (units,): each one's position in `names`, or −1
    names: np.ndarray

    @classmethod
    def of(cls, grid: np.ndarray) -> "Groups":
        """From numbers with −1 for none, or from names with None, in the order of the units."""
        if grid.dtype != object:
            return cls(grid.ravel().clip(-1), np.arange(grid.max() + 1))
        items = grid.ravel().tolist()
        names = [name for name in dict.fromkeys(items) if name is not None]
        places = {name: number for number, name in enumerate(names)}
        mixed = len({isinstance(name, str) for name in names}) > 1
        numbers = np.array([places.get(item, -1) for item in items])
        return cls(numbers, np.array(names, object if mixed else None))

    def sorted(self) -> "Groups":
        """With the names in order, numbers before text."""
        names = self.names.tolist()
        order = sorted(range(len(names)), key=lambda own: (isinstance(names[own], str), names[own]))
        return Groups(np.append(np.argsort(order), -1)[self.numbers].astype(int), self.names[order])

    def of_units(self, units: np.ndarray) -> np.ndarray:
        """The number of each unit's group; −1 also for the unit −1."""
        return np.append(self.numbers, -1)[units]

    def names_of(self, units: np.ndarray) -> np.ndarray:
        """The name of each unit's group, masked where there is none."""
        numbers = self.of_units(units)
        found = self.names[numbers] if len(self.names) else 0 * numbers
        return np.ma.masked_array(found, numbers < 0) if (numbers < 0).any() else found


@dataclasses.dataclass(frozen=True)
class Annotations:
    clusters: Any = None  # (m, n): int, or objects if they have names
    labels: Any = None  # (m, n) objects
    threshold: float | None = None  # of the anomaly score
    method: Any = None  # that found the clusters: a linkage, or a clusterer, which is not saved
    training_rows: TrainingRows = dataclasses.field(default_factory=TrainingRows)

    def required(self, name: str) -> Any:
        if (found := getattr(self, name)) is None:
            raise checks.NotFittedError(
                f"The map has no {name}; training clears it. Call `{SET_BY[name]}`."
            )
        return found


class Notes(SavedValue):
    """Saves the `Annotations`."""

    empty = Annotations()

    def save_own_variables(self, store: Any) -> None:
        own = self.value
        lists = [None if grid is None else grid.tolist() for grid in (own.clusters, own.labels)]
        linkage = own.method if isinstance(own.method, str) else None
        text = json.dumps([*lists, own.threshold, linkage, *own.training_rows], default=_plain)
        store["json"] = np.frombuffer(text.encode(), np.uint8)

    def load_own_variables(self, store: Any) -> None:
        fields = json.loads(np.asarray(store["json"]).tobytes())
        # Format 1 has only the first three.
        fields = fields if fields[3:] else [*fields, None, [], 0]
        clusters, labels, threshold, linkage, hashes, total = fields
        clusters = clusters and np.array(clusters, object)
        if clusters is not None and all(type(item) is int for item in clusters.flat):
            clusters = clusters.astype(int)
        labels = labels and np.array(labels, object)
        self.value = Annotations(clusters, labels, threshold, linkage, TrainingRows(hashes, total))


def _plain(label: Any) -> Any:
    if not isinstance(label, np.number | np.bool_):
        raise ValueError(
            f"A label of type {type(label).__name__} cannot be saved. Use numbers or text."
        )
    return label.item()
