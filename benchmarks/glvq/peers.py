"""sklvq's side of the GLVQ benchmark, with settings that are far better than its defaults."""

from typing import Any

import numpy as np
import sklvq

from benchmarks.measures import standardized
from benchmarks.worker import timed


def _model(y: np.ndarray, relevance: str | None, per_class: int) -> Any:
    return {None: sklvq.GLVQ, "matrix": sklvq.GMLVQ}[relevance](
        activation_type="sigmoid",
        activation_params={"beta": 10},
        solver_type="lbfgs",
        solver_params={"options": {"maxiter": 100}},
        prototype_n_per_class=np.full(len(np.unique(y)), per_class),
        random_state=0,
    )


def small(data: str, per_class: int) -> dict[str, float]:
    x, y = standardized(data)
    model, timing = timed(lambda: _model(y, None, per_class).fit(x, y))
    return timing | {"accuracy": model.score(x, y)}


def fit(data: str, relevance: str | None, per_class: int) -> dict[str, float]:
    arrays = dict(np.load(data))
    model = _model(arrays["y"], relevance, per_class)
    _, timing = timed(lambda: model.fit(arrays["x"], arrays["y"]))
    return timing | {"accuracy": model.score(arrays["x_test"], arrays["y_test"])}
