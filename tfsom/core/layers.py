"""What tfsom's layers share."""

from typing import Any

import keras

from tfsom.core.features import unmasked


class Layer(keras.layers.Layer):
    """Takes a masked value as missing, where Keras would use what lies under the mask."""

    def __call__(self, *inputs: Any, **keywords: Any) -> Any:
        return super().__call__(*map(unmasked, inputs), **keywords)


def in_full_precision(keywords: dict[str, Any]) -> dict[str, Any]:
    """A layer's keywords, such that it computes in float32 or float64 under any dtype policy."""
    wide = keras.dtype_policies.get(keywords.get("dtype")).variable_dtype == "float64"
    return keywords | {"dtype": "float64" if wide else "float32"}
