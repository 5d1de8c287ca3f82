"""Points with their authors' labels, where 0 is noise or no label."""

import csv

import numpy as np
from sklearn import datasets, metrics


def load(path: str) -> tuple[np.ndarray, np.ndarray]:
    if path.endswith("digits.csv"):
        x, y = datasets.load_digits(return_X_y=True)
        return x, y + 1
    with open(path, encoding="utf-8-sig") as file:
        cells = np.array(list(csv.reader(file))[1:])
    names, y = np.unique(cells[:, -1], return_inverse=True)
    return cells[:, :-1].astype(float), np.where(np.isin(names, ["", "0"])[y], 0, y + 1)


def blobs(rows: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = datasets.make_blobs(rows, 8, centers=12, cluster_std=2, random_state=0)
    return x.astype(np.float32), y + 1


def agreement(y: np.ndarray, found: np.ndarray) -> float:
    """The adjusted Rand index on the rows that have a label."""
    return float(metrics.adjusted_rand_score(y[y > 0], found[y > 0]))
