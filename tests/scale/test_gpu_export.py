"""The kernel benchmark reaches into tfsom, and must follow its changes."""

import numpy as np

from benchmarks import gpu
from benchmarks.gpu import export


def test_the_programs_take_the_arguments_that_the_run_step_gives(tmp_path, monkeypatch, rng):
    small = {"SIDES": [8], "SEEDS": [0], "SEARCHES": [(3, 20)], "ELM_FEATURES": [4]}
    small["patches"] = lambda: rng.random((5000, 6), np.float32)
    for name, value in small.items():
        monkeypatch.setattr(gpu, name, value)
    monkeypatch.setattr(export, "WIDTHS", [0.5])
    export.export(tmp_path)
    programs = {name: own for path in tmp_path.iterdir() for name, own in np.load(path).items()}
    counts = {"sums": 3, "update": 4 + len(gpu.SMOOTHING), "match": 2, "best_1": 2, "float64": 3}
    for name, count in counts.items():
        (signature,) = (line for line in programs[name].item().splitlines() if "@main" in line)
        assert signature.count("%arg") == count, name
