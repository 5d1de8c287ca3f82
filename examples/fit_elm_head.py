"""Teach a frozen network new classes at once, with an ELM on its features."""

import keras
import tensorflow as tf
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import tfsom

keras.utils.set_random_seed(0)
digits = load_digits()
x, x_test, y, y_test = train_test_split(
    digits.images[..., None] / 16, digits.target, random_state=0
)

# A stand-in for a pretrained network: it learns the digits 0 to 4 only.
layers = keras.layers
backbone = keras.Sequential(
    [
        keras.Input((8, 8, 1)),
        layers.Conv2D(16, 3, activation="relu"),
        layers.MaxPool2D(),
        layers.Flatten(),
    ]
)
network = keras.Sequential([backbone, layers.Dense(5, "softmax")])
network.compile("adam", "sparse_categorical_crossentropy")
network.fit(x[y < 5], y[y < 5], epochs=5, verbose=0)

# The head learns all ten in one solve, from features that are never stored.
images = tf.data.Dataset.from_tensor_slices((x, y)).batch(256)
head = tfsom.ELMClassifier(1000, seed=0)
head.fit(images.map(lambda batch, labels: (backbone(batch), labels)), verbose=0)
print(
    f"Accuracy on all ten digits: {head.score(backbone(x_test), y_test):.1%}, at C = {head.C:.3g}"
)
