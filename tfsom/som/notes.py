"""What a user has found out about a map's units. It is saved with the map."""

import json
from typing import Any

import numpy as np

from tfsom.core.findings import Findings


class Notes(Findings):
    """Clusters and labels, each (m, n), and the anomaly threshold."""

    fields = ("clusters", "labels", "threshold")

    def save_own_variables(self, store: Any) -> None:
        grids = [None if grid is None else grid.tolist() for grid in (self.clusters, self.labels)]
        text = json.dumps([*grids, self.threshold], default=_plain)
        store["json"] = np.frombuffer(text.encode(), np.uint8)

    def load_own_variables(self, store: Any) -> None:
        clusters, labels, threshold = json.loads(np.asarray(store["json"]).tobytes())
        self.keep(clusters and np.array(clusters), labels and np.array(labels, object), threshold)


def _plain(label: Any) -> Any:
    if not isinstance(label, np.number | np.bool_):
        raise ValueError(
            f"A label of type {type(label).__name__} cannot be saved. Use numbers or text."
        )
    return label.item()
