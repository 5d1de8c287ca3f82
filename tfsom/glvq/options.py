"""GLVQ's options, checked when the model is made."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from tfsom.core import checks, labels, standardize
from tfsom.core.data.matrices import finite_matrix, finite_table
from tfsom.core.data.tables import is_table
from tfsom.glvq.layers import check_metric, prototype_classes


@dataclasses.dataclass(eq=False)
class Options:
    """See `GLVQ`. After checking, every value is one that JSON holds."""

    prototypes_per_class: Any
    relevance: str | None
    rank: int | None
    slope: float
    standardize: bool | str
    initialize_by: Any
    class_weight: Any
    solver: str
    optimizer: Any
    learning_rate: float | None
    validation_set_percentage: float | None
    stop_by: int | None
    min_delta: float

    def __post_init__(self) -> None:
        self.prototypes_per_class = _counts(self.prototypes_per_class)
        self.initialize_by = _start(self.initialize_by)
        if checks.is_auto(self.relevance):
            self.relevance = "diagonal" if self.chooses_counts else None
        self.relevance, self.rank = check_metric(self.relevance, self.rank)
        self.slope = checks.number("slope", self.slope, "(0, inf)")
        self.standardize = standardize.check_option(self.standardize)
        self.class_weight = labels.check_class_weight(self.class_weight)
        checks.choice("solver", self.solver, ("auto", "lbfgs", "minibatch"))
        self.optimizer = _optimizer(self.optimizer)
        self.learning_rate = checks.optional_number("learning_rate", self.learning_rate, "(0, inf)")
        if self.solver == "lbfgs" and self.sets_steps:
            raise ValueError("`optimizer` and `learning_rate` are for mini-batches, not 'lbfgs'.")
        self.validation_set_percentage = checks.optional_number(
            "validation_set_percentage", self.validation_set_percentage, "[0, 100)"
        )
        self.stop_by = None if self.stop_by is None else checks.integer("stop_by", self.stop_by)
        self.min_delta = checks.number("min_delta", self.min_delta, "[0, inf)")

    @property
    def sets_steps(self) -> bool:
        """Whether the user chose how mini-batch steps are made."""
        return self.optimizer is not None or self.learning_rate is not None

    @property
    def chooses_counts(self) -> bool:
        return checks.is_auto(self.prototypes_per_class) and isinstance(self.initialize_by, str)

    @property
    def given_labels(self) -> list[Any]:
        return [] if isinstance(self.initialize_by, str) else self.initialize_by[1]

    def prototype_classes(self, classes: np.ndarray) -> np.ndarray:
        """The position in `classes` of each prototype's label."""
        counts = self.prototypes_per_class
        if not isinstance(self.initialize_by, str):
            given = np.array(self.initialize_by[1])
            if not np.isin(classes, given).all():
                raise checks.DataError(
                    f"`initialize_by` has the labels {np.unique(given)}, but the data {classes}."
                )
            counts = np.bincount(labels.encode(given, classes))
        return prototype_classes(counts, len(classes))

    @property
    def validation_share(self) -> float:
        share = self.validation_set_percentage or 0
        return share if share < 1 else share / 100


def _counts(option: Any) -> Any:
    if checks.is_auto(option):
        return option
    if isinstance(option, Mapping) or np.ndim(option) > 1:
        raise ValueError(
            "`prototypes_per_class` must be 'auto', a number, or a list with one for each class in "
            f"sorted order. Received: {option!r}"
        )
    counts = [checks.integer("prototypes_per_class", count) for count in np.ravel(option)]
    return counts if np.ndim(option) else counts[0]


def _start(option: Any) -> Any:
    if not isinstance(option, tuple | list) or len(option) != 2:
        return checks.choice("initialize_by", option, ("class-mean", "random-input", "random"))
    prototypes, names = finite_matrix("initialize_by", option[0]), labels.as_labels(option[1])
    if len(prototypes) != len(names):
        raise ValueError(
            f"`initialize_by` has {len(prototypes)} prototypes and {len(names)} labels."
        )
    table = finite_table("initialize_by", option[0]) if is_table(option[0]) else prototypes.tolist()
    return [table, names.tolist()]


def _optimizer(option: Any) -> Any:
    """The optimizer's config, from which each fit makes a fresh one."""
    if option is None or isinstance(option, dict):
        return option
    try:
        return keras.optimizers.serialize(keras.optimizers.get(option))
    except ValueError as error:
        raise ValueError(
            f"`optimizer` must be a Keras optimizer, or its name, such as 'adam' or 'sgd'. "
            f"Received: {option!r}"
        ) from error
