"""Towers, and what can be checked of the GPU path without a GPU."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from tensorflow.python.framework import kernels

import tfsom
from tests.cases import CASES, ROWS, fitted, flat_weights
from tfsom.core import graphs

# These read text, which TensorFlow does on the host, or only steer the graph.
ON_THE_HOST = {
    *(
        "StaticRegexReplace",
        "Substr",
        "UnicodeDecode",
        "UnicodeEncode",
        "UnicodeScript",
        "RaggedRange",
        "Add",
    ),
    *("Placeholder", "PartitionedCall", "StatefulPartitionedCall"),
}


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("name", CASES)
def test_towers_equal_one_device_and_their_model_loads_without_them(towers, name, count, tmp_path):
    with towers[count].scope():
        fitted(name).save(tmp_path / "model.keras")
    loaded, alone, x = tfsom.load(tmp_path / "model.keras"), fitted(name), CASES[name][1][0]
    assert_allclose(flat_weights(loaded), flat_weights(alone), atol=2e-3, rtol=2e-3)
    assert len(loaded.predict(x)) == len(x)


@pytest.mark.parametrize("name", ["exact som", "glvq", "elm", "network"])
def test_a_tower_without_rows(towers, name):
    data = [part[[0, -1]] for part in CASES[name][1]]
    with towers[3].scope():
        shared = fitted(name, data=data)
    assert_allclose(
        flat_weights(shared), flat_weights(fitted(name, data=data)), atol=2e-3, rtol=2e-3
    )


@pytest.fixture
def graphs_for_a_gpu(monkeypatch):
    """Lists the graphs that are traced as they would be on a GPU. They still run here."""
    found, function = [], tf.function

    class Recorded:
        def __init__(self, *arguments, **options):
            self.traced = function(*arguments, **options)

        def __call__(self, *arguments):
            return self.traced(*arguments)

        def get_concrete_function(self, *specs):
            found.append(self.traced.get_concrete_function(*specs))
            return found[-1]

    monkeypatch.setattr(graphs, "has_gpu", lambda: True)
    monkeypatch.setattr(tf, "function", Recorded)
    return found


def runs_on_a_gpu(node):
    def accepts(kernel):
        return all(
            node.attr[rule.name].type in rule.allowed_values.list.type
            for rule in kernel.constraint
            if node.attr[rule.name].type
        )

    known = kernels.get_registered_kernels_for_op(node.op).kernel
    return any(kernel.device_type in ("GPU", "DEFAULT") and accepts(kernel) for kernel in known)


def test_every_numeric_op_has_a_gpu_kernel(graphs_for_a_gpu, rng):
    if not tf.test.is_built_with_cuda():
        pytest.skip("This build of TensorFlow has no GPU kernels.")
    for name, (_, data, _) in CASES.items():
        fitted(name).evaluate(*data)
    gappy = np.where(rng.random(ROWS.shape) < 0.1, np.nan, ROWS)
    for metric, x in [
        ("euclidean", rng.normal(size=(12_000, 200))),
        ("euclidean", gappy),
        ("cosine", ROWS),
        ("manhattan", gappy),
    ]:
        som = tfsom.SelfOrganizingMap(12, 12, metric=metric)
        som.fit(np.float32(x), epochs=2, verbose=0)
        som.evaluate(x)
    definitions = [graph.graph.as_graph_def() for graph in graphs_for_a_gpu]
    nodes = [node for graph in definitions for node in graph.node]
    nodes += [
        node for graph in definitions for own in graph.library.function for node in own.node_def
    ]
    numeric = [
        node
        for node in nodes
        if tf.string not in [tf.as_dtype(a.type) for a in node.attr.values() if a.type]
    ]
    assert {"MatMul", "UnsortedSegmentSum", "TensorScatterSub"} < {node.op for node in numeric}
    missing = {
        (node.op, *(tf.as_dtype(a.type).name for _, a in sorted(node.attr.items()) if a.type))
        for node in numeric
        if node.op not in ON_THE_HOST and not runs_on_a_gpu(node)
    }
    assert not missing, missing
