"""sklvq's side of the GLVQ benchmark, with settings that are far better than its defaults."""

import numpy as np
import sklvq

from benchmarks.worker import timed


def fit(data: str, relevance: str | None, per_class: int) -> dict[str, float]:
    arrays = dict(np.load(data))
    model = {None: sklvq.GLVQ, "matrix": sklvq.GMLVQ}[relevance](
        activation_type="sigmoid",
        activation_params={"beta": 10},
        solver_type="lbfgs",
        solver_params={"options": {"maxiter": 100}},
        prototype_n_per_class=np.full(len(np.unique(arrays["y"])), per_class),
        random_state=0,
    )
    _, timing = timed(lambda: model.fit(arrays["x"], arrays["y"]))
    return timing | {"accuracy": model.score(arrays["x_test"], arrays["y_test"])}
