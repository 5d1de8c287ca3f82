"""Train a small network on digits with prototypes as its head, in plain Keras."""

import keras
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import tfsom

keras.utils.set_random_seed(0)
pixels, digits = load_digits(return_X_y=True)
x, x_test, y, y_test = train_test_split(pixels / 16, digits, random_state=0)

model = keras.Sequential(
    [
        keras.Input((64,)),
        keras.layers.Dense(64, "relu"),
        keras.layers.Dense(16),
        # Prototypes start near the origin, so the features should be centred there.
        keras.layers.BatchNormalization(momentum=0.9),
        tfsom.Prototypes(classes=10, prototypes_per_class=2),
    ]
)
model.compile(keras.optimizers.Adam(0.01), tfsom.GLVQLoss(slope=2), metrics=["accuracy"])
model.fit(x, y, epochs=15, batch_size=64, verbose=0)
print(f"Accuracy on new digits: {model.evaluate(x_test, y_test, verbose=0)[1]:.1%}")
