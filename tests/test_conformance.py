"""What holds for every public model and layer. Towers and faults are in `tests/scale`."""

import json
import warnings

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tfsom
from tests.cases import CASES, MODELS, ROWS, fitted, flat_weights
from tests.helpers import run_python
from tests.test_summaries import read_events
from tfsom.core import checks

LAYERS = {
    tfsom.Activity: lambda: (tfsom.Activity(4, metric="cosine"), np.float32(ROWS)),
    tfsom.Prototypes: lambda: (tfsom.Prototypes(3, 2, relevance="matrix"), np.float32(ROWS)),
    tfsom.RandomFeatures: lambda: (tfsom.RandomFeatures(4, "sin", seed=0), np.float32(ROWS)),
    tfsom.LanguageFeatures: lambda: (tfsom.LanguageFeatures(buckets=99), CASES["langid"][1][0]),
}

every_model = pytest.mark.parametrize("name", MODELS)


@pytest.fixture(scope="module")
def models():
    return {name: fitted(name) for name in MODELS}


def rows_of(name):
    return CASES[name][1][0]


def assert_same(a, b):
    if np.asarray(b).dtype.kind == "f":
        assert_allclose(a, b, atol=1e-6)
    else:
        assert_array_equal(a, b)


def test_no_model_or_layer_is_missed(models):
    public = {getattr(tfsom, name) for name in tfsom.__all__}
    layers = {
        own for own in public if isinstance(own, type) and issubclass(own, keras.layers.Layer)
    }
    assert layers == {*map(type, models.values()), *LAYERS}


@every_model
def test_each_kind_of_input_gives_the_same_result(models, name, tmp_path):
    x, *y = CASES[name][1]
    np.save(tmp_path / "x.npy", x)
    dataset = tf.data.Dataset.from_tensor_slices((x, *y) if y else x)
    arrays = [x.tolist(), pd.DataFrame(x), np.load(tmp_path / "x.npy", mmap_mode="r")]
    for data in [*([own, *y] for own in arrays), [dataset], [dataset.batch(7)]]:
        assert_same(models[name].predict(data[0]), models[name].predict(x))
        assert models[name].evaluate(*data) == pytest.approx(models[name].evaluate(x, *y))
    for data in ([arrays[1], *y], [dataset.batch(7)]):
        assert_allclose(
            flat_weights(fitted(name, data=data)), flat_weights(models[name]), atol=1e-6
        )


@pytest.mark.parametrize("name", ["online som", "minibatch glvq", *MODELS[2:]])
def test_the_seed_decides(name):
    first, same, other = (flat_weights(fitted(name, seed)) for seed in (1, 1, 2))
    assert_array_equal(first, same)
    assert not np.allclose(first, other)


@every_model
def test_the_config_goes_round(models, name):
    config = json.loads(json.dumps(models[name].get_config()))
    assert type(models[name]).from_config(config).get_config() == config


def test_files_open_in_a_new_process(models, tmp_path):
    for name, model in models.items():
        model.save(tmp_path / f"{name}.keras")
    script = f"""
import json, tfsom
from tests.cases import CASES
load = lambda name: tfsom.load({str(tmp_path)!r} + f"/{{name}}.keras")
print(json.dumps({{name: load(name).predict(CASES[name][1][0]).tolist() for name in {MODELS}}}))
"""
    for name, found in json.loads(run_python("-c", script)).items():
        assert_same(found, models[name].predict(rows_of(name)))


@every_model
def test_the_export_gives_the_models_outputs(models, name, tmp_path):
    x = tf.constant(rows_of(name), tf.string if name == "langid" else tf.float32)
    models[name].export(tmp_path / "served", verbose=False)
    served = tf.saved_model.load(tmp_path / "served")
    tf.nest.map_structure(assert_same, served.serve(x), models[name](x))


@every_model
def test_callbacks_and_summaries_without_a_warning(name, tmp_path, caplog):
    data = CASES[name][1]
    callbacks = [
        keras.callbacks.EarlyStopping(min_delta=1e9, patience=1),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        tfsom.TensorBoard(tmp_path),
    ]
    with (
        warnings.catch_warnings(action="error", category=UserWarning),
        np.errstate(invalid="raise", divide="raise"),
    ):
        logs = fitted(name, validation_data=data, callbacks=callbacks).history.history
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
    assert len(logs["loss"]) == min(CASES[name][2], 2)
    assert list(pd.read_csv(tmp_path / "log.csv")["loss"]) == pytest.approx(logs["loss"])
    assert tfsom.load(tmp_path / "best.keras").evaluate(*data)[0] == pytest.approx(
        min(logs["val_loss"])
    )
    events = read_events(tmp_path)
    assert list(events["scalars", "val_loss"].values()) == pytest.approx(logs["val_loss"])
    assert {"histograms", "images"} < {plugin for plugin, _ in events}


@pytest.mark.parametrize("name", ["som", "glvq"])
def test_a_checkpoint_after_a_step_is_calibrated(name, tmp_path):
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "last.keras", save_freq=1)
    model = fitted(name, callbacks=[checkpoint])
    assert_allclose(flat_weights(tfsom.load(tmp_path / "last.keras")), flat_weights(model))


@every_model
def test_bad_input_is_named_and_changes_nothing(models, name):
    (x, *y), model = CASES[name][1], models[name]
    before = flat_weights(model)
    wrong = np.ones((len(x), 5))
    for data, keywords, message in [
        ((x[:0], *(part[:0] for part in y)), {}, "no rows"),
        ((wrong, *y), {}, r"one column.*\(\d+, 5\)" if name == "langid" else "has 5 features"),
        ((wrong[:, 0] if name == "langid" else x.astype(str), *y), {}, "strings|text"),
        ((x, *y), {"sample_weight": -np.ones(len(x))}, "negative"),
    ]:
        with pytest.raises(tfsom.DataError, match=message):
            model.fit(*data, **keywords)
    assert_array_equal(flat_weights(model), before)
    with pytest.raises(tfsom.NotFittedError):
        CASES[name][0](0).predict(x)
    with pytest.raises(TypeError, match="no option 'colour'"):
        type(model).from_config(model.get_config() | {"colour": 1})


@pytest.mark.parametrize("kind", LAYERS, ids=lambda kind: kind.__name__)
def test_a_layer_saves_and_exports_in_a_stock_model(kind, tmp_path, rng):
    layer, x = LAYERS[kind]()
    x = tf.constant(x)
    model = keras.Sequential([keras.Input(x.shape[1:], dtype=x.dtype.name), layer])
    for weight in layer.trainable_weights:
        weight.assign(rng.normal(size=weight.shape))
    assert kind.from_config(layer.get_config()).get_config() == layer.get_config()
    model.save(tmp_path / "stock.keras")
    model.export(str(tmp_path / "served"), verbose=False)
    served = tf.saved_model.load(tmp_path / "served")
    for found in (keras.models.load_model(tmp_path / "stock.keras")(x), served.serve(x)):
        assert_allclose(found, model(x), rtol=1e-4, atol=1e-6)


@pytest.fixture(params=["mixed_float16", "mixed_bfloat16", "float16", "float64"])
def policy(request):
    keras.config.set_dtype_policy(request.param)
    yield request.param
    keras.config.set_dtype_policy("float32")


@every_model
def test_a_global_dtype_policy_changes_no_answer(models, policy, name, tmp_path):
    x = tf.constant(rows_of(name), tf.string if name == "langid" else tf.float32)
    models[name].save(tmp_path / "model.keras")
    loaded, expected = tfsom.load(tmp_path / "model.keras"), models[name](x)
    found = [loaded(x), fitted(name)(x)]
    if policy == "mixed_float16":
        loaded.export(tmp_path / "served", verbose=False)
        served = tf.saved_model.load(tmp_path / "served")
        found.append(served.serve(x))
    for outputs in found:
        tf.nest.map_structure(assert_same, outputs, expected)


@pytest.mark.parametrize("kind", LAYERS, ids=lambda kind: kind.__name__)
def test_a_layer_works_under_a_dtype_policy(kind, policy, rng):
    layer, x = LAYERS[kind]()
    plain, x = kind.from_config(layer.get_config() | {"dtype": "float32"}), tf.constant(x)
    # Squared distances between such rows would overflow float16.
    x = 200 * x if kind is tfsom.Prototypes else x
    layer(x), plain(x)
    for weight in plain.trainable_weights:
        weight.assign(rng.normal(size=weight.shape))
    layer.set_weights(plain.get_weights())
    expected = plain(x).numpy()
    assert_allclose(np.float32(layer(x)), expected, atol=0.05 * np.abs(expected).max())


@every_model
def test_compile_is_needless_and_refuses_arguments(models, name):
    models[name].compile()
    for arguments in [{"optimizer": "sgd"}, {"loss": "mse"}, {"metrics": ["mae"]}]:
        with pytest.raises(
            ValueError, match="no optimizer" if "elm" in name else "`learning_rate`|_rate`"
        ):
            models[name].compile(**arguments)
    with pytest.raises(NotImplementedError, match="partial_fit"):
        models[name].train_on_batch(*CASES[name][1])


def test_what_cannot_fit_in_memory_is_refused(models, monkeypatch):
    monkeypatch.setattr(checks, "memory_size", lambda: 20_000)
    som, elm = models["som"], models["elm"]
    for method in (som.activity, som.distances, elm.hidden_features):
        with pytest.raises(MemoryError, match=r"201 × \d+ would take .* fewer rows"):
            method(ROWS)
    for model in (tfsom.SelfOrganizingMap(20, 20), tfsom.ELMRegressor(100)):
        with pytest.raises(MemoryError, match="units"):
            model.fit(ROWS, ROWS[:, 0])
    with pytest.raises(MemoryError, match="lower `rank`"):
        tfsom.GLVQ(5, relevance="local").fit(*CASES["glvq"][1])
    with pytest.raises(MemoryError, match="fewer units"):
        tfsom.NetworkClassifier(1000).fit(*CASES["glvq"][1])
    with pytest.raises(ValueError, match="16,777,216 prototypes"):
        tfsom.GLVQ(10**12).fit(*CASES["glvq"][1])
    with pytest.raises(ValueError, match="at most 65,536"):
        tfsom.NetworkClassifier(10**9)


def test_importing_changes_no_global_setting():
    script = """
import matplotlib, numpy as np, tensorflow as tf, keras, os, sys, sklearn.cluster
def settings():
    return repr([
        np.geterr(), np.get_printoptions(), np.random.get_state()[1][:4],
        {key: matplotlib.rcParams[key] for key in matplotlib.rcParams if key != "backend"},
        "matplotlib.pyplot" in sys.modules, tf.get_logger().level, keras.config.floatx(),
        tf.config.experimental.tensor_float_32_execution_enabled(), dict(os.environ),
    ])
before = settings()
import tfsom
tf.config.threading.set_inter_op_parallelism_threads(3)  # fails once TensorFlow has started
print(before == settings())
"""
    assert run_python("-c", script).strip() == "True"
