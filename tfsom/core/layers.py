"""What tfsom's layers share."""

from typing import Any, ClassVar

import keras

from tfsom.core.data.values import unmasked


class Layer(keras.layers.Layer):
    """Takes a masked value as missing, where Keras would use what lies under the mask."""

    def __call__(self, *inputs: Any, **keywords: Any) -> Any:
        return super().__call__(*map(unmasked, inputs), **keywords)


class SavedValue(keras.layers.Layer):
    """A `value` of varying shape, which holds only as long as the model's weights stay the same.

    A subclass saves it. Keras names its group in the file after the class, so that name must stay.
    """

    #: The value after other weights were set.
    empty: ClassVar[Any] = None

    def __init__(self, name: str) -> None:
        super().__init__(name=name)
        self.value, self.built = self.empty, True


def in_full_precision(keywords: dict[str, Any]) -> dict[str, Any]:
    """A layer's keywords, such that it computes in float32 or float64 under any dtype policy."""
    wide = keras.dtype_policies.get(keywords.get("dtype")).variable_dtype == "float64"
    return keywords | {"dtype": "float64" if wide else "float32"}
