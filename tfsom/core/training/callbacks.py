"""The user's Keras callbacks, on one machine or on several."""

from typing import Any

import keras

from tfsom.core.distribute import workers


class WritesFiles(keras.callbacks.Callback):
    """A callback that runs only on the chief, where there are several workers."""


def listeners(callbacks: Any, model: keras.Model, **params: Any) -> keras.callbacks.CallbackList:
    """The callbacks that this worker runs."""
    chosen = keras.tree.flatten(callbacks or [])
    if not workers.is_chief(model.distribute_strategy):
        stock = keras.callbacks.CSVLogger, keras.callbacks.ModelCheckpoint
        writers = *stock, keras.callbacks.TensorBoard, WritesFiles
        chosen = [own for own in chosen if not isinstance(own, writers)]
    return keras.callbacks.CallbackList(chosen, model=model, steps=1, **params)


def sets_rate(callbacks: Any) -> bool:
    """Whether one of Keras' callbacks for the learning rate is among them."""
    kinds = keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau
    return any(isinstance(own, kinds) for own in keras.tree.flatten(callbacks or []))
