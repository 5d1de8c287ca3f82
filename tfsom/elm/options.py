"""An ELM's options, checked when the model is made."""

import dataclasses
from typing import Any

import numpy as np

from tfsom.core import checks, labels, standardize
from tfsom.core.data.matrices import finite_matrix
from tfsom.elm.hidden import ACTIVATIONS, RANDOM_TYPES

# A square matrix of this side takes 3.2 GB, and a solve holds about four.
LARGEST_SYSTEM = 20_000
MOST_UNITS = 2**20


@dataclasses.dataclass(eq=False)
class Options:
    """See `ELM`."""

    hidden_units: Any
    activation: str
    C: Any
    solver: str
    random_type: str
    kernel: Any
    bias: Any
    standardize: bool | str

    def __post_init__(self) -> None:
        if checks.is_auto(self.hidden_units) and self.kernel is not None:
            self.hidden_units = finite_matrix("kernel", self.kernel).shape[1]
        if not self.chooses_units:
            self.hidden_units = checks.integer("hidden_units", self.hidden_units)
            if self.hidden_units > MOST_UNITS:
                raise ValueError(
                    f"An ELM may have {MOST_UNITS:,} units. Received: {self.hidden_units:,}"
                )
        if checks.choice("activation", self.activation, ["auto", *ACTIVATIONS]) == "auto":
            self.activation = "relu" if self.chooses_units else "sigmoid"
        checks.choice("random_type", self.random_type, RANDOM_TYPES)
        checks.choice("solver", self.solver, ("auto", "pinv", "dual", "primal"))
        self.standardize = standardize.check_option(self.standardize)
        if isinstance(self.C, str):
            if self.C != "auto":
                raise ValueError(f"`C` must be 'auto', None or a number. Received: {self.C!r}")
        else:
            self.C = checks.optional_number("C", self.C, "(0, inf)")
        if self.solver == "pinv" and self.C == "auto":
            self.C = None
        if self.solver != "auto" and (self.solver == "pinv") != (self.C is None):
            raise ValueError(
                f"Solver 'pinv' is for `C=None`, and 'dual' and 'primal' for any other C. "
                f"Received: solver={self.solver!r}, C={self.C!r}"
            )
        if (self.kernel is None) != (self.bias is None):
            raise ValueError("Give both `kernel` and `bias`, or neither.")
        if self.kernel is not None:
            self.kernel = finite_matrix("kernel", self.kernel)
            self.bias = finite_matrix("bias", np.reshape(self.bias, (1, -1)))[0]
            if not self.kernel.shape[1] == len(self.bias) == self.hidden_units:
                raise ValueError(
                    f"`kernel` must have shape (features, {self.hidden_units}), and `bias` "
                    f"({self.hidden_units},). Received: {self.kernel.shape} and {self.bias.shape}"
                )

    @property
    def chooses_units(self) -> bool:
        return checks.is_auto(self.hidden_units)


@dataclasses.dataclass(eq=False)
class ClassifierOptions(Options):
    class_weight: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.class_weight = labels.check_class_weight(self.class_weight)
