"""What a user has found out about a map's units. It is saved with the map."""

import dataclasses
import json
from typing import Any

import numpy as np

from tfsom.core.layers import SavedValue


@dataclasses.dataclass(frozen=True)
class Annotations:
    clusters: Any = None  # (m, n) int
    labels: Any = None  # (m, n) objects
    threshold: float | None = None  # of the anomaly score


class Notes(SavedValue):
    """Saves the `Annotations`."""

    empty = Annotations()

    def save_own_variables(self, store: Any) -> None:
        *grids, threshold = vars(self.value).values()
        lists = [None if grid is None else grid.tolist() for grid in grids]
        text = json.dumps([*lists, threshold], default=_plain)
        store["json"] = np.frombuffer(text.encode(), np.uint8)

    def load_own_variables(self, store: Any) -> None:
        clusters, labels, threshold = json.loads(np.asarray(store["json"]).tobytes())
        grids = clusters and np.array(clusters), labels and np.array(labels, object)
        self.value = Annotations(*grids, threshold)


def _plain(label: Any) -> Any:
    if not isinstance(label, np.number | np.bool_):
        raise ValueError(
            f"A label of type {type(label).__name__} cannot be saved. Use numbers or text."
        )
    return label.item()
