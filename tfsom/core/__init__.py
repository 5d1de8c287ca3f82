"""What all models share: inputs, sums over replicas, the training loop, the search and saving."""

import keras

if keras.backend.backend() != "tensorflow":
    raise ImportError(
        f"tfsom runs on Keras' TensorFlow backend, but Keras uses {keras.backend.backend()!r}. "
        "Set KERAS_BACKEND=tensorflow before Keras is imported."
    )
