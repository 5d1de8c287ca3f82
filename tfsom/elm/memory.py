"""What an ELM remembers of its fit besides its weights."""

from typing import Any

import numpy as np

from tfsom.core.findings import Findings
from tfsom.elm.sums import Sums


class Memory(Findings):
    """The sums for `partial_fit`, the curve of C, and whether `save` includes the sums."""

    fields = ("sums", "curve", "saves_sums")

    def save_own_variables(self, store: Any) -> None:
        if self.curve is not None:
            store["curve"] = self.curve
        if self.sums and self.saves_sums:
            for name, value in vars(self.sums).items():
                store[name] = np.asarray(value)

    def load_own_variables(self, store: Any) -> None:
        arrays = {name: np.asarray(store[name]) for name in store.keys()}  # noqa: SIM118
        curve = arrays.pop("curve", None)
        fields: dict[str, Any] = {name: value[()] for name, value in arrays.items()}
        sums = Sums(**fields) if fields else None
        self.keep(sums, curve, sums is not None)
