"""Four-fold cross-validation of one table; from 2,000 rows on, only its first fold."""

import time
from typing import Any

import numpy as np
import pandas as pd
from sklearn import compose, ensemble, impute, linear_model, pipeline, preprocessing, svm
from sklearn.datasets import load_digits
from sklearn.model_selection import KFold

import tfsom
from benchmarks.measures import calibration_error


def _peer(name: str, regression: bool) -> Any:
    """On imputed, standardized and one-hot columns, with a standardized target."""
    classifier, regressor = {
        "Linear": (linear_model.LogisticRegression, linear_model.Ridge),
        "RBF SVM": (svm.SVC, svm.SVR),
        "Boosting": (
            ensemble.HistGradientBoostingClassifier,
            ensemble.HistGradientBoostingRegressor,
        ),
    }[name]
    numbers = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    levels = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = compose.make_column_transformer(
        (numbers, compose.make_column_selector(dtype_include="number")), remainder=levels
    )
    scaler = preprocessing.StandardScaler()
    model = (
        compose.TransformedTargetRegressor(regressor(), transformer=scaler)
        if regression
        else classifier()
    )
    return pipeline.make_pipeline(columns, model)


def _fitted(name: str, regression: bool, x: pd.DataFrame, y: np.ndarray) -> Any:
    if name not in ("ELM", "GLVQ"):
        return _peer(name, regression).fit(x, y)
    kind = (
        tfsom.ELMRegressor if regression else tfsom.ELMClassifier if name == "ELM" else tfsom.GLVQ
    )
    model = kind(seed=0)
    model.fit(x, y, verbose=0)
    return model


def compare(path: str, names: list[str]) -> dict[str, dict[str, float]]:
    table = load_digits(as_frame=True).frame if path.endswith("digits.csv") else pd.read_csv(path)
    x, y, regression = table.iloc[:, :-1], table.iloc[:, -1].to_numpy(), "regression" in path
    folds = list(KFold(4, shuffle=True, random_state=0).split(x))[: 1 if len(x) >= 2000 else 4]
    results = {}
    for name in names:
        _fitted(name, regression, x.iloc[folds[0][0]], y[folds[0][0]])
        time.sleep(0.2)  # Until the last model's threads have gone to rest.
        scores, seconds, outcomes = [], 0.0, []
        for train, test in folds:
            start = time.perf_counter()
            model = _fitted(name, regression, x.iloc[train], y[train])
            seconds += time.perf_counter() - start
            scores.append(model.score(x.iloc[test], y[test]))
            if not regression and name != "RBF SVM":
                sure = model.predict_proba(x.iloc[test]).max(axis=1, keepdims=True)
                outcomes.append((sure, model.predict(x.iloc[test]) == y[test]))
        results[name] = {"score": float(np.mean(scores)), "seconds": seconds}
        if outcomes:
            pooled = map(np.concatenate, zip(*outcomes, strict=True))
            results[name]["calibration"] = calibration_error(*pooled)
    return results
