"""Two real worker processes on 127.0.0.1."""

import json
import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tfsom
from tests.cases import CASES, ROWS, TARGETS, fitted, flat_weights
from tests.helpers import ROOT


def launch(job, folder):
    """Each worker's exit status and output."""
    for name, rows in zip("ab", np.split(ROWS, [50]), strict=True):
        rows.tofile(folder / f"{name}.bin")
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (a, b)]}
    workers, logs = [], [folder / f"log{number}.txt" for number in range(2)]
    try:
        for number, path in enumerate(logs):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": number}})
            with path.open("w") as log:
                command = [sys.executable, "-m", "tests.scale.worker", job, folder]
                env = os.environ | {"TF_CONFIG": config, "no_grpc_proxy": "127.0.0.1"}
                workers.append(subprocess.Popen(command, cwd=ROOT, env=env, stdout=log, stderr=log))
        return [worker.wait(240) for worker in workers], [path.read_text()[-3000:] for path in logs]
    finally:
        for worker in workers:
            worker.kill()


def results(folder):
    chief, other = (dict(np.load(folder / f"results{number}.npz")) for number in range(2))
    for key, value in chief.items():
        assert_array_equal(other[key], value, key)
    return chief


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    statuses, logs = launch("fit", folder)
    assert statuses == [0, 0], "\n".join(logs)
    return folder


@pytest.mark.parametrize(
    "key",
    [
        *(f"sharded {name}" for name in CASES),
        "shared som",
        "shared glvq",
        "shared elm",
        "shuffled elm",
        "streamed elm",
    ],
)
def test_workers_end_with_the_model_of_one_device(job, key):
    expected = flat_weights(fitted(key.split(" ", 1)[1]))
    # An ELM's sharpness and reach are calibrated on a sample, which differs for a stream.
    found = results(job)[key]
    close = np.isclose(found, expected, atol=2e-3, rtol=2e-3)
    assert (~close).sum() <= 2 * (key == "streamed elm")


def test_streams_are_summed_where_they_are(job):
    found = results(job)
    som = tfsom.SelfOrganizingMap(4, 5, exact=True, init=ROWS[::10][:20])
    som.fit(ROWS, epochs=4, verbose=0)
    assert_allclose(found["streamed som"], som.output_weights)
    assert list(found["sizes"]) == [20 * 4] * 4
    elm = tfsom.ELMRegressor(10, C=None, standardize=True, seed=0)
    elm.fit(ROWS, TARGETS, verbose=0)
    assert_allclose(found["streamed pinv"], elm.beta, atol=1e-8)
    assert_allclose(found["reordered pinv"], elm.beta, atol=1e-8)
    assert_allclose(found["copies"], 7)


def test_targets_and_weights_tell_shards_apart(job):
    found = results(job)
    assert list(found["levels"]) == ["level=a", "level=b", "level=c", "x"]
    assert_allclose(found["same rows, other targets"], TARGETS.mean() + 5)
    elm = tfsom.ELMRegressor(10, C=None, standardize=True, seed=0)
    elm.fit(ROWS, TARGETS, sample_weight=1 + 2 * (np.arange(len(ROWS)) % 2), verbose=0)
    assert_allclose(found["weights on one worker"], elm.beta, atol=1e-8)


def test_a_sample_of_shards_is_as_good_as_one_of_all_rows(job):
    found = results(job)
    assert_array_equal(found["uneven sample"], np.arange(100))
    assert len(set(found["alternate sample"] // 2)) > 0.9 * len(found["alternate sample"]) > 100


@pytest.mark.parametrize("number", range(2))
def test_one_workers_error_is_raised_on_all(job, number):
    is_data, texts = zip(*json.loads((job / f"errors{number}.json").read_text()), strict=True)
    assert is_data == (True, True, False)
    for cause, text in zip(["infinity", "different columns", "no space left"], texts, strict=True):
        assert cause in text


def test_only_the_chief_writes(job):
    assert not (job / "worker1").exists()
    assert (job / "worker0" / "log.csv").exists()
    som = tfsom.load(job / "worker0" / "som.keras")
    assert som.quantization_error(ROWS) == pytest.approx(results(job)["validation"][-1])


def test_a_job_resumes_after_a_worker_is_killed(tmp_path):
    (survivor, killed), logs = launch("kill", tmp_path)
    assert killed == -signal.SIGKILL
    assert survivor != 0, logs[0]
    statuses, logs = launch("resume", tmp_path)
    assert statuses == [0, 0], "\n".join(logs)
    assert list(results(tmp_path)["epochs"]) == [2, 3]
    assert_allclose(results(tmp_path)["som"], flat_weights(fitted("som")))
