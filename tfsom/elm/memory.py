"""What an ELM remembers of its fit besides its weights."""

from typing import Any

import keras
import numpy as np

from tfsom.elm.sums import Sums


class Memory(keras.layers.Layer):
    """The sums for `partial_fit`, and the curve of C. Their shapes vary, so they are no weights."""

    def __init__(self) -> None:
        super().__init__(name="memory")
        self.built = True
        self.keep(None, None, saves_sums=False)

    def keep(self, sums: Sums | None, curve: np.ndarray | None, *, saves_sums: bool) -> None:
        self.sums, self.curve, self.saves_sums = sums, curve, saves_sums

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
        self.keep(sums, curve, saves_sums=sums is not None)
