"""tfsom's side of the GLVQ benchmark."""

import itertools

import numpy as np

import tfsom
from benchmarks.measures import calibration_error, standardized
from benchmarks.worker import timed


def small(data: str, per_class: int) -> dict[str, float]:
    x, y = standardized(data)
    history, timing = timed(lambda: tfsom.GLVQ(per_class, seed=0).fit(x, y, verbose=0))
    return timing | {"accuracy": history.model.score(x, y)}


def fit(data: str, relevance: str | None, per_class: int) -> dict[str, float]:
    """Each timed fit has its own seed, and the accuracy is their mean."""
    arrays, models, seeds = dict(np.load(data)), [], itertools.count()

    def train() -> None:
        models.append(tfsom.GLVQ(per_class, relevance=relevance, seed=next(seeds)))
        models[-1].fit(arrays["x"], arrays["y"], verbose=0)

    _, timing = timed(train)
    x, y = arrays["x_test"], arrays["y_test"]
    return timing | {
        "accuracy": float(np.mean([model.score(x, y) for model in models])),
        "calibration": calibration_error(models[0].predict_proba(x), y == models[0].predict(x)),
        "seeds": len(models),
    }
