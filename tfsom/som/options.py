"""A map's options, checked when it is made."""

import dataclasses
from typing import Any

import numpy as np

from tfsom.core import checks, standardize
from tfsom.core.data.features import Features, is_numbered
from tfsom.core.data.matrices import finite_table
from tfsom.core.data.tables import is_table, name_of
from tfsom.core.data.values import as_numbers, unmasked
from tfsom.som import grid, metrics, neighborhoods

MAX_UNITS = 2**22
MAX_SIDE = 2**13
CHOICES = {
    "topology": grid.TOPOLOGIES,
    "boundary": grid.BOUNDARIES,
    "neighborhood": neighborhoods.KINDS,
    "metric": metrics.METRICS,
    "decay": ("exponential", "linear"),
    "algorithm": ("batch", "online"),
}


@dataclasses.dataclass(eq=False)
class Options:
    """See `SelfOrganizingMap`."""

    m: Any
    n: Any
    topology: str
    boundary: str
    neighborhood: str
    metric: str
    initial_radius: float | None
    final_radius: float
    std_coeff: float
    decay: str
    initial_learning_rate: float | None
    final_learning_rate: float
    algorithm: str
    exact: bool
    init: Any
    output_sensitivity: float | None
    softmax_activity: bool
    standardize: bool | str
    feature_weights: Any

    def __post_init__(self) -> None:
        if self.m is not None or self.n is not None or not isinstance(self.init, str | None):
            self._check_size()
        self.final_radius = checks.number("final_radius", self.final_radius, "[0, inf)")
        self.std_coeff = checks.number("std_coeff", self.std_coeff, "(0, inf)")
        optional = {
            "initial_radius": "[0, inf)",
            "initial_learning_rate": "(0, 1]",
            "output_sensitivity": "(-inf, 0)",
        }
        for name, interval in optional.items():
            setattr(self, name, checks.optional_number(name, getattr(self, name), interval))
        self.final_learning_rate = checks.number(
            "final_learning_rate", self.final_learning_rate, "(0, 1]"
        )
        for name, accepted in CHOICES.items():
            checks.choice(name, getattr(self, name), accepted)
        if (self.topology, self.boundary) == ("hexagonal", "toroid") and (self.m or 0) % 2:
            raise ValueError(
                "A hexagonal toroid needs an even number of rows: every other row is shifted, so "
                f"the last would not fit the first. For a ring, use squares. Received: m={self.m}"
            )
        for name in ("exact", "softmax_activity"):
            setattr(self, name, checks.flag(name, getattr(self, name)))
        self.standardize = standardize.check_option(self.standardize)
        self.feature_weights = _feature_weights(self.feature_weights)
        if isinstance(self.init, str | None):
            checks.choice("init", self.init, ("pca", "sample", "random"))
        else:
            self.init = self._given_weights()

    def _check_size(self) -> None:
        if self.m is None or self.n is None:
            raise ValueError(
                "Give both `m` and `n` or, unless `init` gives the weights, neither. "
                f"Received: m={self.m!r}, n={self.n!r}"
            )
        self.m, self.n = checks.integer("m", self.m), checks.integer("n", self.n)
        if self.m * self.n > MAX_UNITS or max(self.m, self.n) > MAX_SIDE:
            raise ValueError(
                f"A map may have {MAX_UNITS:,} units, and {MAX_SIDE:,} on a side. "
                f"Received: {self.m:,} × {self.n:,}"
            )

    def sized(self, m: int, n: int) -> "Options":
        return dataclasses.replace(self, m=m, n=n)

    def check_value_weights(self) -> None:
        if self.metric != "euclidean":
            raise checks.DataError(
                f"`value_weight` needs a Euclidean map, and not {self.metric!r}."
            )

    @property
    def ignored(self) -> frozenset[str | int]:
        """The columns of weight 0, by name or position."""
        weights = self.feature_weights or {}
        pairs = weights.items() if isinstance(weights, dict) else enumerate(weights)
        return frozenset(key for key, weight in pairs if not weight)

    @property
    def grid(self) -> grid.Grid:
        return grid.Grid(self.m, self.n, self.topology == "hexagonal", self.boundary == "toroid")

    @property
    def neighborhood_function(self) -> neighborhoods.Neighborhood:
        return neighborhoods.Neighborhood(self.neighborhood, self.std_coeff)

    def weights_of(self, features: Features) -> np.ndarray | None:
        """The feature weights, (features,), if there are any."""
        weights = self.feature_weights
        if isinstance(weights, dict):
            names = [column.name for column in features.columns]
            if unknown := sorted(set(weights) - set(names)):
                raise checks.DataError(
                    f"`feature_weights` names columns that the data lacks: {unknown}"
                )
            weights = [weights.get(name, 1.0) for name in names]
        if weights is None:
            return None
        if len(weights) != (
            count := len(features.columns) if features.encoding else features.width
        ):
            raise checks.DataError(
                f"The data has {count} features, but `feature_weights` {len(weights)}."
            )
        weights = features.for_each_feature(weights) if features.encoding else np.array(weights)
        if not weights.any():
            raise checks.DataError("All `feature_weights` are zero.")
        return weights

    def _given_weights(self) -> Any:
        table = finite_table("init", self.init) if is_table(self.init) else None
        weights = (
            as_numbers(self.init, "`init`") if table is None else np.array([*table.values()]).T
        )
        by_unit = weights.ndim > 1 and len(weights) == self.m * self.n
        if (
            not (by_unit or (weights.ndim > 2 and weights.shape[:2] == (self.m, self.n)))
            or not weights.size
        ):
            raise ValueError(
                f"`init` must have shape ({self.m * self.n}, features). Received: {weights.shape}"
            )
        return table or finite_table("init", weights.reshape(self.m * self.n, -1))


def _feature_weights(option: Any) -> Any:
    """None, a list, or a dict by column name."""

    def weight(value: Any) -> float:
        return checks.number("feature_weights", value, "[0, inf)")

    if hasattr(option, "keys"):
        named = {name_of(name): weight(value) for name, value in dict(option).items()}
        # A Series that was given no index is a list.
        return (
            named if isinstance(option, dict) or not is_numbered(list(named)) else [*named.values()]
        )
    return None if option is None else list(map(weight, np.ravel(unmasked(option)).tolist()))
