"""tfsom's side of the ELM benchmark."""

import numpy as np
import tensorflow as tf

import tfsom
from benchmarks.elm.peers import random_layer
from benchmarks.measures import calibration_error, standardized
from benchmarks.worker import timed


def fit(data: str, units: int, C: float | str, as_peers: bool = False) -> dict[str, float]:
    arrays, (kernel, bias) = dict(np.load(data)), random_layer(units)
    layer = {"kernel": kernel, "bias": bias, "standardize": False} if as_peers else {}
    elm = tfsom.ELMClassifier(units, C=C, seed=0, **layer)
    _, timing = timed(lambda: elm.fit(arrays["x"], arrays["y"], verbose=0))
    x, y = arrays["x_test"], arrays["y_test"]
    calibration = calibration_error(elm.predict_proba(x), elm.predict(x) == y)
    return timing | {"accuracy": elm.score(x, y), "calibration": calibration}


def small(data: str, C: float | str) -> float:
    x, y = standardized(data)
    return timed(lambda: tfsom.ELMClassifier(200, C=C).fit(x, y, verbose=0))[1]["warm"]


def peak() -> float:
    """Operations a second in a large float32 matrix product."""
    matrix = tf.random.normal((3000, 3000))
    return 2 * 3000**3 / timed(lambda: (matrix @ matrix)[0].numpy())[1]["warm"]


def stream(rows: int) -> dict[str, float]:
    """Rows of 16 features that are made on the fly, for 200 units."""

    def batch(index: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        x = tf.random.stateless_normal((10_000, 16), [index, 0])
        return x, tf.sin(x[:, 0]) + x[:, 1] * x[:, 2]

    dataset = tf.data.Dataset.range(rows // 10_000).map(batch)
    return timed(lambda: tfsom.ELMRegressor(200, seed=0).fit(dataset, verbose=0), budget=0)[1]


def published(
    data: str, units: int, train_rows: int, classifies: bool, shuffles: bool
) -> list[float]:
    """The mean test score of 50 trials: with the paper's settings, and with our defaults."""
    arrays, scores = dict(np.load(data)), []
    x = np.r_[arrays["x"], arrays["x_test"]]
    y = np.r_[arrays["y"], arrays["y_test"]].astype(int if classifies else float)
    kind, name = (tfsom.ELMClassifier, "accuracy") if classifies else (tfsom.ELMRegressor, "rmse")
    unit_x, unit_y = ((v - v.min(0)) / np.maximum(np.ptp(v, 0), 1e-9) for v in (x, y))
    rows, targets = (2 * unit_x - 1, y) if classifies else (unit_x, unit_y)
    for trial in range(50):
        rng = np.random.default_rng(trial)
        train, test = np.split(
            rng.permutation(len(x)) if shuffles else np.arange(len(x)), [train_rows]
        )
        kernel, bias = rng.uniform(-1, 1, (x.shape[1], units)), rng.uniform(-1, 1, units)
        models = [
            kind(units, C=None, kernel=kernel, bias=bias, standardize=False),
            kind(units, seed=trial),
        ]
        for model in models:
            model.fit(rows[train], targets[train], verbose=0)
        scores.append(
            [m.evaluate(rows[test], targets[test], return_dict=True)[name] for m in models]
        )
    return np.mean(scores, axis=0).tolist()
