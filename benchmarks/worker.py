"""The inside of a benchmark process: calls one function, and prints its result as JSON."""

import contextlib
import importlib
import json
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any


def timed(
    call: Callable[[], Any], budget: float = 4.0, slow: float = 10
) -> tuple[Any, dict[str, float]]:
    """The result of `call`, its first time, its median warm time and the peak memory in MB.

    It is repeated up to five times, or until `budget` seconds are spent. A first call of over
    `slow` seconds is not repeated, since warming up is then of no account.
    """
    times: list[float] = []
    while not times or (times[0] < slow and len(times) < 6 and sum(times[1:]) < budget):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return result, {
        "first": times[0],
        "warm": statistics.median(times[1:] or times),
        "mb": _peak_megabytes(),
    }


def timed_with_added_memory(call: Callable[[], Any]) -> dict[str, float]:
    """The times of `timed`, and by how much the peak memory rose."""
    before, timing = _peak_megabytes(), timed(call)[1]
    return timing | {"mb": timing["mb"] - before}


def _peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def on_towers(count: int) -> contextlib.AbstractContextManager:
    """The scope in which tfsom's models train on so many devices."""
    if count == 1 and "TF_CONFIG" not in os.environ:
        return contextlib.nullcontext()
    import tensorflow as tf

    if count == 1:
        return tf.distribute.MultiWorkerMirroredStrategy().scope()
    kind = "GPU" if tf.config.list_physical_devices("GPU") else "CPU"
    processor = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(
        processor, [tf.config.LogicalDeviceConfiguration()] * count
    )
    return tf.distribute.MirroredStrategy(tf.config.list_logical_devices(kind)[:count]).scope()


if __name__ == "__main__":
    module, name = f"benchmarks.{sys.argv[1]}".rsplit(".", 1)
    with on_towers(int(sys.argv[3])):
        answer = getattr(importlib.import_module(module), name)(**json.loads(sys.argv[2]))
    print(f"\n{json.dumps(answer)}")
