"""The peers' side of the ELM benchmark. Each time runs from the rows to the output weights."""

import time

import numpy as np

from benchmarks.measures import standardized
from benchmarks.worker import timed


def random_layer(units: int) -> tuple[np.ndarray, np.ndarray]:
    """W and b for 784 features, from the distribution that hpelm uses."""
    rng = np.random.default_rng(0)
    kernel = rng.standard_normal((784, units), np.float32) * np.float32(3 / 28)
    return kernel, rng.standard_normal(units, np.float32)


def fit_hpelm(data: str, units: int, C: float, precision: str) -> dict[str, float]:
    import hpelm

    arrays = dict(np.load(data))
    x, targets = arrays["x"], np.eye(10)[arrays["y"]]

    def fit() -> hpelm.ELM:
        np.random.seed(0)  # noqa: NPY002
        elm = hpelm.ELM(x.shape[1], 10, "c", precision=precision, norm=1 / C)
        elm.add_neurons(units, "sigm")
        elm.train(x, targets, "c")
        return elm

    elm, timing = timed(fit)
    return timing | {
        "accuracy": np.mean(elm.predict(arrays["x_test"]).argmax(1) == arrays["y_test"])
    }


def small(data: str) -> float:
    import hpelm

    x, y = standardized(data)
    targets = np.eye(y.max() + 1)[y]

    def fit() -> None:
        elm = hpelm.ELM(x.shape[1], targets.shape[1], "c", norm=1.0)
        elm.add_neurons(200, "sigm")
        elm.train(x, targets, "c")

    return timed(fit)[1]["warm"]


def fit_ridge(data: str, units: int, C: float | str) -> dict[str, float]:
    """NumPy for H, and scikit-learn for the rest, all in float32."""
    from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV

    arrays, (kernel, bias), solving = dict(np.load(data)), random_layer(units), []

    def hidden(x: np.ndarray) -> np.ndarray:
        h = x @ kernel
        h += bias
        np.exp(h, out=h)
        h += 1
        return np.reciprocal(h, out=h)

    def fit() -> RidgeClassifier | RidgeClassifierCV:
        h, start = hidden(arrays["x"]), time.perf_counter()
        if isinstance(C, str):
            # Four candidates a decade, as tfsom tries, over half as many decades.
            ridge = RidgeClassifierCV(np.logspace(-3, 4, 29), fit_intercept=False)
        else:
            ridge = RidgeClassifier(1 / C, fit_intercept=False, copy_X=False, solver="cholesky")
        ridge.fit(h, arrays["y"])
        solving.append(time.perf_counter() - start)
        return ridge

    ridge, timing = timed(fit)
    accuracy = ridge.score(hidden(arrays["x_test"]), arrays["y_test"])
    return timing | {"accuracy": accuracy, "after H": min(solving)}
