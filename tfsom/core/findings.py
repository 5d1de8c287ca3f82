"""What a model knows beside its weights, and only as long as it has those weights."""

from typing import Any

import keras


class Findings(keras.layers.Layer):
    """Values of varying shape, named in `fields` and None until set. A subclass saves them."""

    fields: tuple[str, ...] = ()

    def __init__(self, name: str) -> None:
        super().__init__(name=name)
        self.built = True
        self.clear()

    def clear(self) -> None:
        self.keep(*[None] * len(self.fields))

    def keep(self, *values: Any) -> None:
        for field, value in zip(self.fields, values, strict=True):
            setattr(self, field, value)

    def kept(self) -> list[Any]:
        return [getattr(self, field) for field in self.fields]
