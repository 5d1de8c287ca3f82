"""What users of Keras bring: images, `PyDataset`, and the arguments and callbacks of its `fit`."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tfsom
from tests import helpers
from tests.cases import CASES, LABELS, MODELS, ROWS, fitted, flat_weights

IMAGES = np.random.default_rng(0).integers(256, size=(90, 6, 6), dtype=np.uint8)
CLASSES = np.arange(90) % 3
slices = tf.data.Dataset.from_tensor_slices


class Batches(keras.utils.PyDataset):
    def __init__(self, *parts):
        super().__init__()
        self.parts = parts

    def __len__(self):
        return -(-len(self.parts[0]) // 32)

    def __getitem__(self, number):
        own = tuple(part[32 * number : 32 * number + 32] for part in self.parts)
        return own if own[1:] else own[0]


FORMS = {
    "array": lambda: [IMAGES, CLASSES],
    "channels": lambda: [IMAGES[..., None], CLASSES],
    "pairs": lambda: [slices((IMAGES, CLASSES))],
    "one-hot": lambda: [slices((IMAGES, np.eye(3)[CLASSES]))],
    "batches": lambda: [slices((IMAGES, CLASSES)).batch(32)],
    "even batches": lambda: [slices((IMAGES, CLASSES)).batch(6, drop_remainder=True)],
    "PyDataset": lambda: [Batches(IMAGES, CLASSES)],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["som", "elm"])
def test_images_are_flattened(name, form):
    model, flat = (
        fitted(name, data=FORMS[form]()),
        fitted(name, data=[IMAGES.reshape(90, -1), CLASSES]),
    )
    assert_allclose(flat_weights(model), flat_weights(flat), atol=1e-9)
    assert model.features.shape[:2] == (6, 6)
    for x in (IMAGES, IMAGES.reshape(90, -1), slices(IMAGES), Batches(IMAGES)):
        assert_array_equal(model.predict(x), flat.predict(IMAGES))


def test_a_map_keeps_the_shape_of_its_images(tmp_path):
    helpers.fitted(IMAGES).save(tmp_path / "m.keras")
    som = tfsom.load(tmp_path / "m.keras")
    assert tfsom.plots.codebook_tiles(som).images[0].get_array().shape[0] == 4 * 7
    assert som.impute(IMAGES).shape == IMAGES.shape
    som.export(tmp_path / "served", verbose=False)
    served = tf.saved_model.load(str(tmp_path / "served"))
    assert_array_equal(served.serve(IMAGES.astype(np.float32))["unit"], som.predict(IMAGES))
    with pytest.raises(tfsom.DataError, match=r"shape \(4, 9\)"):
        som.predict(IMAGES.reshape(90, 4, 9))
    with pytest.raises(tfsom.DataError, match="an axis before it"):
        som.predict(IMAGES[0])


def test_a_dataset_that_may_mean_two_things_gets_a_remedy():
    with pytest.raises(tfsom.DataError, match=r"images.*batch\(256\).*unbatch"):
        helpers.fitted(slices(IMAGES))
    for batched in (False, True):
        named = slices({"image": IMAGES, "label": CLASSES})
        with pytest.raises(tfsom.DataError, match=r"map\(lambda e: \(e\['image'\], e\['label'\]"):
            tfsom.GLVQ().fit(named.batch(8) if batched else named)
    assert helpers.fitted(slices(IMAGES.reshape(30, 6, 6, 3))).features.shape == (6, 6, 3)


@pytest.mark.parametrize("name", MODELS)
def test_validation_split_holds_out_the_last_rows(name):
    order = np.random.default_rng(0).permutation(len(CASES[name][1][0]))
    parts, count = [np.asarray(part)[order] for part in CASES[name][1]], int(0.75 * len(order))
    split = fitted(name, data=parts, validation_split=0.25)
    held_out = tuple(part[count:] for part in parts)
    given = fitted(name, data=[part[:count] for part in parts], validation_data=held_out)
    assert_allclose(flat_weights(split), flat_weights(given))
    assert_allclose(split.history.history["val_loss"], given.history.history["val_loss"])


@pytest.mark.parametrize("name", ["glvq", "elm", "network"])
def test_class_weight_in_fit_is_the_option(name):
    weights, model = {"a": 5, "c": 0.5}, CASES[name][0](0)
    model = model.from_config(model.get_config() | {"class_weight": weights})
    model.fit(ROWS, LABELS, epochs=CASES[name][2], verbose=0)
    assert_allclose(flat_weights(fitted(name, class_weight=weights)), flat_weights(model))


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("som", {"class_weight": {0: 1}}, "sample_weight"),
        ("network", {"shuffle": False}, "random order"),
        ("glvq", {"value_weight": np.ones((201, 3))}, "Only a map"),
        ("elm", {"callbacks": [keras.callbacks.ReduceLROnPlateau()]}, "no optimizer"),
        ("som", {"data": [slices(ROWS)], "validation_split": 0.1}, "validation_data"),
    ],
)
def test_what_cannot_work_says_why(name, keywords, message):
    with pytest.raises(ValueError, match=message):
        fitted(name, **keywords)


def test_shuffle_changes_nothing_where_order_does_not_matter():
    assert_array_equal(flat_weights(fitted("elm", shuffle=False)), flat_weights(fitted("elm")))


@pytest.mark.parametrize("name", ["glvq", "minibatch glvq", "network", "langid"])
def test_callbacks_set_the_learning_rate(name):
    seen = []
    watch = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: seen.append(watch.model.get_weights())
    )
    schedule = keras.callbacks.LearningRateScheduler(lambda epoch: [0.01, 0.0, 0.01][epoch])
    model = fitted(name, callbacks=[schedule, watch])
    assert_allclose(model.history.history["learning_rate"], [0.01, 0, 0.01], rtol=1e-6)
    matrices = [np.concatenate([w.ravel() for w in own if w.ndim == 2]) for own in seen]
    assert_array_equal(matrices[0], matrices[1])
    assert not np.array_equal(matrices[1], matrices[2])
    plateau = keras.callbacks.ReduceLROnPlateau("loss", factor=0.5, patience=0, min_delta=100)
    rates = fitted(name, callbacks=[plateau]).history.history["learning_rate"]
    assert rates[2] == pytest.approx(rates[1] / 2)
