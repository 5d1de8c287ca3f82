"""A small fit of every kind of trainer, for the tests that run over all of them."""

import numpy as np

import tfsom
from tests.langid.sentences import X, Y

_rng = np.random.default_rng(0)
LABELS = np.repeat(["a", "b", "c"], 67)
ROWS = np.repeat([[0, 0, 0], [3, 0, 2], [0, 3, -1]], 67, axis=0) + _rng.normal(size=(201, 3))
TARGETS = np.sin(ROWS[:, 0]) + ROWS[:, 1]
FEATURES = tfsom.LanguageFeatures(buckets=512, dimensions=4)

# Each is a function from a seed to a model, the data, and the epochs.
CASES = {
    "som": (lambda seed: tfsom.SelfOrganizingMap(4, 5, standardize=True, seed=seed), (ROWS,), 4),
    "exact som": (lambda seed: tfsom.SelfOrganizingMap(4, 5, exact=True, seed=seed), (ROWS,), 4),
    "online som": (
        lambda seed: tfsom.SelfOrganizingMap(4, 5, algorithm="online", seed=seed),
        (ROWS,),
        4,
    ),
    "glvq": (lambda seed: tfsom.GLVQ(seed=seed), (ROWS, LABELS), 3),
    "minibatch glvq": (
        lambda seed: tfsom.GLVQ(2, solver="minibatch", seed=seed),
        (ROWS, LABELS),
        3,
    ),
    "elm": (
        lambda seed: tfsom.ELMClassifier(10, C=10, standardize=True, seed=seed),
        (ROWS, LABELS),
        1,
    ),
    "auto elm": (lambda seed: tfsom.ELMRegressor(10, seed=seed), (ROWS, TARGETS), 1),
    "network": (lambda seed: tfsom.NetworkClassifier(4, seed=seed), (ROWS, LABELS), 3),
    "langid": (
        lambda seed: tfsom.LanguageIdentifier(FEATURES, hidden_units=8, seed=seed),
        (np.array(X), Y),
        3,
    ),
}
# One case for each class of model.
MODELS = ["som", "glvq", "elm", "auto elm", "network", "langid"]


def flat_weights(model):
    return np.concatenate([np.ravel(weight) for weight in model.get_weights()])


def fitted(name, seed=0, data=None, **keywords):
    make, own, epochs = CASES[name]
    model = make(seed)
    model.fit(*data or own, epochs=epochs, verbose=0, **keywords)
    return model
