"""Made-up data of 20 features in 5 classes, and made-up sentences of 15 words."""

import functools
import statistics

import numpy as np
import pandas as pd
import tensorflow as tf
from sklearn.datasets import make_classification

import tfsom
from benchmarks.worker import timed
from tfsom import estimators

# A model, its estimator, its methods of x, and its methods of x and y.
MODELS = {
    "som": (
        lambda: tfsom.SelfOrganizingMap(15, 15),
        estimators.SOM(15, 15),
        "predict hits quantization_error topographic_error activity distances anomaly_score impute"
        " means medians set_anomaly_threshold predict_labels predict_clusters predict_anomalies",
        "label_units evaluate partial_fit",
    ),
    "glvq": (
        lambda: tfsom.GLVQ(3, relevance="matrix"),
        estimators.GLVQClassifier(3, relevance="matrix"),
        "predict predict_proba explain project",
        "score evaluate partial_fit",
    ),
    "elm": (
        lambda: tfsom.ELMClassifier(200),
        estimators.ELMClassifier(200),
        "predict predict_proba hidden_features",
        "score evaluate partial_fit",
    ),
    "elm regressor": (
        lambda: tfsom.ELMRegressor(200),
        estimators.ELMRegressor(200),
        "predict",
        "score",
    ),
    "network": (tfsom.NetworkClassifier, None, "predict", "score"),
    "langid": (tfsom.LanguageIdentifier, None, "predict predict_proba top_k", "score"),
}


def _data(name: str, rows: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = make_classification(rows, n_informative=10, n_classes=5, random_state=0)
    if name == "langid":
        rng = np.random.default_rng(0)
        words = np.array(["".join(rng.choice(list("abcdefghijkl"), 6)) for _ in range(20_000)])
        x = np.array(
            [" ".join(own) for own in words[5 * rng.integers(4000, size=(rows, 15)) + y[:, None]]],
            object,
        )
    return x, y


def _milliseconds(call: functools.partial) -> str:
    time = 1000 * timed(call, budget=0.02, slow=1)[1]["warm"]
    return f"{time:.1f}" if time < 10 else f"{time:.0f}"


def methods(name: str, sizes: list[int]) -> dict[str, list[str]]:
    make, estimator, of_x, of_both = MODELS[name]
    cells = {method: [""] for method in ["fit", *of_x.split(), *of_both.split()]}
    for rows in sizes:
        (x, y), model = _data(name, rows), make()
        table = pd.DataFrame(x).rename(columns=str)
        for method, row in cells.items():
            parts = (y,) if method == "fit" or method in of_both.split() else ()
            dataset = tf.data.Dataset.from_tensor_slices((x, y) if parts else x).batch(256)
            call = functools.partial(
                getattr(model, method), **({"verbose": 0} if method == "fit" else {})
            )
            calls = [
                functools.partial(call, *data) for data in ([x, *parts], [table, *parts], [dataset])
            ]
            if hasattr(estimator, method):
                calls.append(functools.partial(getattr(estimator, method), x, *parts))
            row.append(" / ".join(map(_milliseconds, calls)))
            if name == "som" and method == "fit":
                model.label_units(x, y)
                model.cluster_units(5)
    cells["predict"][0] = " / ".join(
        _milliseconds(functools.partial(own.predict, x[:1])) for own in (model, estimator) if own
    )
    return cells


def repeats() -> dict[str, list[str]]:
    results = {}
    for estimator in (
        estimators.SOM(5, 5, epochs=5),
        estimators.GLVQClassifier(epochs=2),
        estimators.ELMClassifier(200),
        estimators.ELMRegressor(200),
    ):
        runs = []
        for number in range(200):
            x, y = make_classification(100 + number, 5 + number % 7, random_state=number)
            runs.append(timed(functools.partial(estimator.fit, x, y), budget=0)[1])
        median = 1000 * statistics.median(run["first"] for run in runs)
        results[type(estimator).__name__] = [
            f"{v:.0f}" for v in (runs[19]["mb"], runs[-1]["mb"], median)
        ]
    return results
