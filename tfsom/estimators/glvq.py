"""GLVQ as a scikit-learn classifier."""

from typing import Any

from tfsom.estimators.base import Classifier
from tfsom.glvq.model import GLVQ


class GLVQClassifier(Classifier):
    """`tfsom.GLVQ`."""

    model_type = GLVQ

    def __init__(
        self,
        prototypes_per_class: Any = "auto",
        *,
        relevance: str | None = "auto",
        rank: int | None = None,
        slope: float = 13.0,
        standardize: bool | str = "auto",
        initialize_by: Any = "class-mean",
        class_weight: Any = None,
        solver: str = "auto",
        optimizer: Any = None,
        learning_rate: float | None = None,
        validation_set_percentage: float | None = None,
        stop_by: int | None = 5,
        min_delta: float = 0.001,
        epochs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())
