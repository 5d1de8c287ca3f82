"""A map's options, checked when it is made."""

import dataclasses
from typing import Any

import numpy as np

from tfsom.core import checks
from tfsom.core.features import as_numbers, finite_matrix

MAX_UNITS = 2**22
MAX_SIDE = 2**13


@dataclasses.dataclass(eq=False)
class Options:
    """See `SelfOrganizingMap`."""

    m: int
    n: int
    initial_radius: float | None
    final_radius: float
    std_coeff: float
    decay: str
    initial_learning_rate: float | None
    exact: bool
    init: Any
    output_sensitivity: float | None
    softmax_activity: bool

    def __post_init__(self) -> None:
        self.m, self.n = checks.integer("m", self.m), checks.integer("n", self.n)
        if self.m * self.n > MAX_UNITS or max(self.m, self.n) > MAX_SIDE:
            raise ValueError(
                f"A map may have {MAX_UNITS:,} units, and {MAX_SIDE:,} on a side. "
                f"Received: {self.m:,} × {self.n:,}"
            )
        self.final_radius = checks.number("final_radius", self.final_radius, "[0, inf)")
        self.std_coeff = checks.number("std_coeff", self.std_coeff, "(0, inf)")
        optional = {
            "initial_radius": "[0, inf)",
            "initial_learning_rate": "(0, 1]",
            "output_sensitivity": "(-inf, 0)",
        }
        for name, interval in optional.items():
            setattr(self, name, checks.optional_number(name, getattr(self, name), interval))
        checks.choice("decay", self.decay, ("exponential", "linear"))
        self.exact = checks.flag("exact", self.exact)
        self.softmax_activity = checks.flag("softmax_activity", self.softmax_activity)
        if isinstance(self.init, str | None):
            checks.choice("init", self.init, ("pca", "sample", "random"))
        else:
            self.init = self._given_weights()

    def _given_weights(self) -> np.ndarray:
        weights = as_numbers(self.init, "`init`")
        if weights.shape[:-1] not in [(self.m * self.n,), (self.m, self.n)] or not weights.size:
            raise ValueError(
                f"`init` must have shape ({self.m * self.n}, features). Received: {weights.shape}"
            )
        return finite_matrix("init", weights.reshape(self.m * self.n, -1))
