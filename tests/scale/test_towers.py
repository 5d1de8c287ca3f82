"""Towers give one device's model, and each works on its own rows."""

import collections

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from tensorflow.python.eager import context
from tensorflow.python.framework import op_callbacks

import tfsom
from tests.cases import CASES, ROWS, fitted, flat_weights
from tfsom.core.distribute import replicas

NUMERIC = [name for name in CASES if name != "langid"]
# What these give is no longer of the size of the rows.
SUMS = {"UnsortedSegmentSum", "MatMul", "_MklMatMul", "Sum", "BiasAddGrad", "Shape", "Size"}
SUMS |= {"ShapeN", "Rank"}
# TensorFlow keeps shapes and constants on the first CPU, which passes them on.
HANDING_ON = {"_Arg", "_DeviceArg", "_Send", "_HostSend", "_HostRecv", "Const", "Size", "Shape"}
HANDING_ON |= {"Enter", "Merge", "Switch", "NextIteration", "Identity", "_Recv"}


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


def observed_fit(strategy, name):
    """The devices of a fit's eager results, and the graphs that it ran, cut by device."""
    used = set()

    def note(op, inputs, attributes, outputs, *_, **__):
        used.update(own.device[-5:] for own in outputs if hasattr(own, "numpy"))

    with strategy.scope():
        make, data, epochs = CASES[name]
        model = make(0)
    op_callbacks.add_op_callback(note)
    context.enable_graph_collection()
    try:
        model.fit(*data, epochs=epochs, verbose=0)
        return used, context.export_run_metadata().function_graphs
    finally:
        context.disable_graph_collection()
        op_callbacks.remove_op_callback(note)


def sent_before_summing(graph):
    """The nodes of a tower's graph whose values go to another device, and come from its rows."""
    readers = collections.defaultdict(list)
    for node in graph.node:
        for source in node.input:
            readers[source.split(":")[0]].append(node)
    open_nodes, seen, sent = [node for node in graph.node if node.op == "_Arg"], set(), []
    while open_nodes:
        node = open_nodes.pop()
        if node.name not in seen and node.op not in SUMS:
            seen.add(node.name)
            open_nodes += readers[node.name]
            sent += node.input[:1] if "Send" in node.op else []
    return sent


@pytest.mark.parametrize("name", NUMERIC)
def test_a_device_outside_the_strategy_does_no_work_and_only_sums_cross(name):
    used, functions = observed_fit(tf.distribute.MirroredStrategy(["CPU:1", "CPU:2"]), name)
    parts = [graph for function in functions for graph in function.partition_graphs]
    assert "CPU:0" not in used
    assert {n.op for graph in parts for n in graph.node if n.device.endswith("CPU:0")} <= HANDING_ON
    second = [graph for graph in parts if graph.node[0].device.endswith("CPU:2")]
    assert second or name in ("online som", "auto elm")
    for graph in second:
        assert not sent_before_summing(graph)


@pytest.mark.parametrize("name", ["som", "glvq", "elm", "network"])
def test_a_strategy_of_one_device_works_there(name):
    used, _ = observed_fit(tf.distribute.OneDeviceStrategy("CPU:2"), name)
    assert used == {"CPU:2"}


@pytest.mark.parametrize("name", ["som", "exact som", "glvq", "minibatch glvq", "network"])
def test_no_rows_are_placed_after_the_first_epoch(towers, name, monkeypatch):
    events, place = [], replicas.Towers.place
    monkeypatch.setattr(replicas.Towers, "place", lambda *own: events.append(0) or place(*own))
    epoch_ends = tf.keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: events.append(1))
    with towers[2].scope():
        fitted(
            name, data=[np.repeat(part, 40, 0) for part in CASES[name][1]], callbacks=[epoch_ends]
        )
    assert events[0] == 0
    assert events == sorted(events)


def test_a_bad_row_of_a_prefetched_stream_is_named(towers):
    passes = []

    def rows():
        passes.append(1)
        yield ROWS if len(passes) < 3 else ROWS * np.inf

    signature = tf.TensorSpec([None, 3], tf.float64)
    with towers[2].scope(), pytest.raises(tfsom.DataError, match="infinity in row 0"):
        fitted("exact som", data=[tf.data.Dataset.from_generator(rows, output_signature=signature)])
