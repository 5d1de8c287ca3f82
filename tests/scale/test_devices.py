"""The path of a GPU, compiled and run on the CPU, and models inside compiled Keras models."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from tensorflow.python.framework import kernels

import tfsom
from tests import helpers
from tests.cases import CASES, LABELS, ROWS, fitted, flat_weights
from tfsom.core import devices
from tfsom.core.search import nearest
from tfsom.som.training import batch

# These read text, which TensorFlow does on the host, or only steer the graph.
ON_THE_HOST = {
    *(
        "StaticRegexReplace",
        "Substr",
        "UnicodeDecode",
        "UnicodeEncode",
        "UnicodeScript",
        "RaggedRange",
        "DecodePaddedRaw",
        "DecodeRaw",
        "Pow",
        "ReduceJoin",
        "StaticRegexFullMatch",
        "StringLength",
        "StringLower",
        "StringSplitV2",
        "UnicodeTranscode",
        "UnsortedSegmentJoin",
        "Add",
    ),
    *("Placeholder", "PartitionedCall", "StatefulPartitionedCall"),
}
MANY = np.random.default_rng(0).normal(size=(20_000, 5)).astype(np.float32) * [5, 3, 1, 1, 1]
GAPPY = np.where(np.random.default_rng(0).random(ROWS.shape) < 0.1, np.nan, ROWS)
MAPS = {
    "two blocks": (MANY, {"exact": True}),
    "sampled, with coarse searches": (MANY, {"initial_radius": 8}),
    "gaps, bubble and hexagons": (GAPPY, {"neighborhood": "bubble", "topology": "hexagonal"}),
    "weighted cosine": (ROWS, {"metric": "cosine", "fit": {"sample_weight": ROWS[:, 0] ** 2}}),
    "manhattan": (GAPPY, {"metric": "manhattan"}),
    "far clusters": (ROWS + 1e10 * (ROWS[:, :1] > 2), {}),
}


@pytest.fixture
def traced_graphs(pretended_gpus, monkeypatch):
    """Lists the graphs that are traced from now on, for a GPU that no other test has."""
    found, function, named = [], tf.function, devices.named

    class Recorded:
        def __init__(self, *arguments, **options):
            self.traced = function(*arguments, **options)

        def __call__(self, *arguments):
            return self.traced(*arguments)

        def get_concrete_function(self, *specs):
            found.append(self.traced.get_concrete_function(*specs))
            return found[-1]

    own = object()
    monkeypatch.setattr(
        devices, "named", lambda name: named(name)._replace(gpu=named(name).gpu and own)
    )
    monkeypatch.setattr(tf, "function", Recorded)
    return found


def nodes_of(function, compiled):
    """The nodes of a graph and of those inside it; without `compiled`, not of XLA programs."""
    graph = function.graph.as_graph_def()
    library = {own.signature.name: own for own in graph.library.function}
    open_nodes = list(graph.node)
    while open_nodes:
        yield (node := open_nodes.pop())
        for name in (value.func.name for value in node.attr.values() if value.func.name):
            if compiled or not library[name].attr["_XlaMustCompile"].b:
                open_nodes += library[name].node_def


@pytest.mark.parametrize("name", MAPS)
def test_a_gpu_gives_the_same_map(pretended_gpus, name):
    x, options = MAPS[name]
    with tf.device("CPU:1"):
        assert devices.current().gpu
        compiled = helpers.fitted(x, 7, 6, **options)
        units = compiled.predict(x)
    assert_array_equal(units, compiled.predict(x))
    plain = helpers.fitted(x, 7, 6, **options)
    if name != "far clusters":  # There, rounding decides between the first, distant units.
        assert_allclose(compiled.output_weights, plain.output_weights, atol=0.02)
    assert_allclose(compiled.evaluate(x)[0], plain.evaluate(x)[0], rtol=0.05)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e4), (np.float64, 1.7e9)])
def test_a_gpu_draws_and_embeds_the_rows_as_the_host_does(
    pretended_gpus, monkeypatch, dtype, offset, exact
):
    x, seen, gathered = (MANY[:3000] + offset).astype(dtype), [], []
    epochs, gather = batch._epochs, batch._gathered
    monkeypatch.setattr(batch, "_epochs", lambda *own: seen.append(own[1].part().x) or epochs(*own))
    monkeypatch.setattr(batch, "_gathered", lambda *own: gathered.append(True) or gather(*own))
    for room in (batch.GATHERED_VALUES, 0):
        monkeypatch.setattr(batch, "GATHERED_VALUES", room)
        with tf.device("CPU:1"):
            helpers.fitted(x, 7, 6, exact=exact, standardize=True)
    assert len(gathered) == 1
    assert_allclose(*seen, rtol=1e-6, strict=True)


def test_towers_of_gpus_with_tf32_give_the_same_map(tf32_products):
    with tf.distribute.MirroredStrategy(["CPU:1", "CPU:2"]).scope():
        shared = helpers.fitted(MANY, 7, 6)
    with tf.device("CPU:0"):
        assert_allclose(shared.output_weights, helpers.fitted(MANY, 7, 6).output_weights, atol=0.05)


def test_a_gpu_reads_nothing_back_in_epochs_or_in_the_search(traced_graphs, monkeypatch):
    monkeypatch.setattr(nearest, "LARGE_JOB", 0)
    with tf.device("CPU:1"):
        helpers.fitted(MANY, 7, 6).predict(MANY)
    outer = [own for own in traced_graphs if own.graph.name in ("epochs", "in_float32")]
    assert len(outer) == 2
    for function in outer:
        plain = list(nodes_of(function, compiled=False))
        assert "ArgMin" in {node.op for node in nodes_of(function, compiled=True)}
        assert not {node.op for node in plain} & {"ArgMin", "MatMul", "Where", "If", "StatelessIf"}
        tests = [node for node in plain if node.op in ("Less", "Greater", "Equal", "LessEqual")]
        assert {node.attr["T"].type for node in tests} == {tf.int32.as_datatype_enum}


def test_a_visible_gpu_changes_no_work_on_the_cpu(pretended_gpus, monkeypatch):
    seen, run = [], tfsom.som.training.online._run
    monkeypatch.setattr(
        tfsom.som.training.online, "_run", lambda *own: seen.append(devices.current()) or run(*own)
    )
    with tf.device("CPU:1"):
        fitted("online som")
        in_a_users_graph = tf.function(lambda: seen.append(devices.current()), autograph=False)
        in_a_users_graph()
    assert set(seen[:-1]) == {devices.CPU} == {devices.current()}
    assert seen[-1] == devices.UNKNOWN


@pytest.mark.parametrize(("capability", "rounds"), [((7, 5), False), ((8, 0), True)])
def test_tf32_starts_with_ampere(monkeypatch, capability, rounds):
    monkeypatch.setattr(devices, "visible_gpus", lambda: (capability,))
    assert devices.named("/device:GPU:0").tf32 == rounds
    assert devices.named("/device:CPU:0") == devices.CPU


def runs_on_a_gpu(node):
    def accepts(kernel):
        return all(
            node.attr[rule.name].type in rule.allowed_values.list.type
            for rule in kernel.constraint
            if node.attr[rule.name].type
        )

    known = kernels.get_registered_kernels_for_op(node.op).kernel
    return any(kernel.device_type in ("GPU", "DEFAULT") and accepts(kernel) for kernel in known)


def test_other_models_are_the_same_on_a_gpu_and_have_its_kernels(traced_graphs):
    for name in CASES.keys() - {"som", "online som"}:
        with tf.device("CPU:1"):
            model = fitted(name)
            model.evaluate(*CASES[name][1])
        assert_allclose(flat_weights(model), flat_weights(fitted(name)), atol=2e-3, rtol=2e-3)
    if not tf.test.is_built_with_cuda():
        pytest.skip("This build of TensorFlow has no GPU kernels.")
    for_gpu = [own for own in traced_graphs if own.graph.get_collection("tfsom.device")[-1].gpu]
    numeric = [
        node
        for function in for_gpu
        for node in nodes_of(function, compiled=False)
        if tf.string not in [tf.as_dtype(a.type) for a in node.attr.values() if a.type]
    ]
    assert {"MatMul", "UnsortedSegmentSum", "TensorScatterSub"} < {node.op for node in numeric}
    missing = {
        (node.op, *(tf.as_dtype(a.type).name for _, a in sorted(node.attr.items()) if a.type))
        for node in numeric
        if node.op not in ON_THE_HOST and not runs_on_a_gpu(node)
    }
    assert not missing, missing


def compiled_equals_plain(layer, x, pick=lambda outputs: outputs):
    inputs = keras.Input((3,))
    model = keras.Model(
        inputs, pick(layer(keras.layers.Dense(3, kernel_initializer="identity")(inputs)))
    )
    model.compile("sgd", "mse", jit_compile=True)
    assert model.jit_compile
    found = model.predict(x, batch_size=len(x), verbose=0)
    assert_allclose(found, pick(layer(tf.constant(x))), rtol=1e-4, atol=1e-6)
    return model, found


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_a_map_in_a_compiled_keras_model(metric):
    som, x = helpers.fitted(ROWS, metric=metric), np.float32(ROWS)
    compiled_equals_plain(som, x, lambda outputs: outputs["distance"])
    # With one value left, all directions of a sign tie.
    gappy = np.float32(GAPPY[np.isnan(GAPPY).sum(axis=1) < 2])
    units = tf.function(lambda rows: som(rows)["unit"], jit_compile=True)(gappy)
    assert_array_equal(units, som.predict(gappy))


@pytest.mark.parametrize("name", ["glvq", "elm", "auto elm", "network", "activity", "features"])
def test_a_compiled_keras_model_predicts_and_learns_through_ours(name):
    x, numbers = np.float32(ROWS), np.unique(LABELS, return_inverse=True)[1]
    if name in CASES:
        layer = fitted(name, data=[ROWS, numbers])
        key = "value" if name == "auto elm" else "probabilities"
        model, found = compiled_equals_plain(layer, x, lambda outputs: outputs[key])
    else:
        layer = fitted("som").activity_layer() if name == "activity" else tfsom.RandomFeatures(5)
        model, found = compiled_equals_plain(layer, x)
    model.fit(x, found[::-1], batch_size=len(x), verbose=0)
    assert np.abs(model.layers[1].kernel.numpy() - np.eye(3)).max() > 1e-6


@pytest.mark.parametrize("name", ["glvq", "langid"])
def test_models_with_strings_tell_keras_not_to_compile(name):
    x = CASES[name][1][0]
    inputs = keras.Input(x.shape[1:], dtype="string" if name == "langid" else "float64")
    model = keras.Model(inputs, fitted(name)(inputs)["probabilities"])
    with pytest.warns(UserWarning, match="jit_compile"):
        model.compile(jit_compile=True)
    assert_allclose(
        model.predict(tf.constant(x), verbose=0), fitted(name).predict_proba(x), atol=1e-5
    )
    assert not tfsom.LanguageFeatures().supports_jit


@pytest.mark.parametrize("kind", ["GPU", "CPU"])
def test_real_devices_agree_with_one_cpu(kind):
    if not tf.config.list_physical_devices(kind):
        pytest.skip("This machine has no GPU.")
    names = ["elm", "large som"] if kind == "CPU" else []
    printed = helpers.run_python("-m", "tests.scale.real_devices", kind, *names)
    assert printed.count("the same on") == len(names or [*CASES, "large som"])
