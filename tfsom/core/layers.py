"""What tfsom's layers share."""

import functools
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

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


class AddedWeights(keras.layers.Layer):
    """Fixed float64 weights that files of format 1 lack. There they keep their first values.

    A subclass's name must stay, as that of a `SavedValue`.
    """

    def __init__(self, name: str, **first: Any) -> None:
        super().__init__(name=name, dtype="float64", trainable=False)
        self._first: Any = functools.partial(list, first.values())
        for key, values in first.items():
            start = functools.partial(_constant, values)
            self.add_weight(shape=np.shape(values), initializer=start, autocast=False, name=key)
        self.built = True

    def load_own_variables(self, store: Any) -> None:
        if len(store.keys()):
            super().load_own_variables(store)
        else:
            self.set_weights([np.asarray(values, np.float64) for values in self._first()])


def _constant(values: Any, shape: Any, dtype: Any = None) -> tf.Tensor:
    return tf.constant(np.asarray(values, np.float64))


def in_full_precision(keywords: dict[str, Any]) -> dict[str, Any]:
    """A layer's keywords, such that it computes in float32 or float64 under any dtype policy."""
    wide = keras.dtype_policies.get(keywords.get("dtype")).variable_dtype == "float64"
    return keywords | {"dtype": "float64" if wide else "float32"}
