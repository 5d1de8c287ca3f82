"""Forks, containers, other backends and TensorFlow's global switches."""

import importlib
import multiprocessing
import tracemalloc

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfsom
from tests.cases import CASES, LABELS, ROWS, fitted
from tests.helpers import run_python
from tfsom.core import checks, progress


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_is_told_to_spawn(som):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe()

    def work():
        stream = tf.data.Dataset.from_tensors(ROWS)
        for call in (lambda: som.predict(stream), lambda: som(ROWS), lambda: som.fit(ROWS)):
            try:
                call()
            except RuntimeError as error:
                sender.send(str(error))

    child = context.Process(target=work)
    child.start()
    messages = [receiver.recv() if receiver.poll(20) else "hung" for _ in range(3)]
    child.kill()
    assert all("spawn" in message for message in messages)


def test_another_keras_backend_is_named(monkeypatch):
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    with pytest.raises(ImportError, match=r"uses 'jax'.*KERAS_BACKEND=tensorflow"):
        importlib.reload(tfsom.core)


def test_every_model_works_under_tensorflows_numpy_behaviour():
    script = """
import tensorflow as tf
tf.experimental.numpy.experimental_enable_numpy_behavior()
from tests.cases import CASES, fitted
for name, (_, data, _) in CASES.items():
    model = fitted(name)
    assert len(model.predict(data[0])) == len(data[0]) and model(data[0])
    print(model.evaluate(*data)[0])
"""
    expected = [fitted(name).evaluate(*CASES[name][1])[0] for name in CASES]
    found = list(map(float, run_python("-c", script).split()))
    assert found == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("listing", "caps"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "5000"}),
        ("0::/outside", {"memory.max": "5000"}),
        ("3:cpu:/\n4:memory:/a", {"memory/a/memory.limit_in_bytes": "5000"}),
    ],
)
def test_the_memory_is_a_containers_cap(listing, caps, tmp_path):
    assert checks.memory_size.__wrapped__(tmp_path) > 2**28
    texts = {f"sys/fs/cgroup/{name}": cap for name, cap in caps.items()}
    for name, text in (texts | {"proc/self/cgroup": listing}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert checks.memory_size(tmp_path) == 5000


@pytest.mark.parametrize("model", [tfsom.GLVQ, lambda: tfsom.ELMClassifier(5)], ids=["glvq", "elm"])
def test_many_classes_are_scored_block_by_block(model, rng, monkeypatch):
    model, x, y = model(), rng.normal(size=(20_000, 4)), np.arange(20_000) % 500
    model.fit(x[:1000], y[:1000], epochs=1, verbose=0)
    kind, largest = type(model.snapshot()), []
    scores = kind.scores
    monkeypatch.setattr(kind, "scores", lambda own, x: largest.append(len(x)) or scores(own, x))
    assert len(model.predict(x)) == 20_000
    assert max(largest) * 500 < 2**22
    tracemalloc.start()
    model.score(x, y), model.evaluate(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 20_000 * 500


@pytest.mark.parametrize("verbose", [0, 1, 2])
def test_an_endless_first_pass_shows_its_rows(verbose, monkeypatch, capsys):
    monkeypatch.setattr(progress, "SILENT_SECONDS", 0)
    endless = tf.data.Dataset.from_tensors((ROWS, LABELS)).repeat().filter(lambda x, y: True)
    tfsom.GLVQ().fit(endless.take(100), epochs=1, verbose=verbose)
    shown = capsys.readouterr().out
    assert ("Read 8,192 rows so far" in shown) == ("20,100 rows in all" in shown) == bool(verbose)
