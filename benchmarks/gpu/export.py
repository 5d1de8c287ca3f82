"""Write what tfsom would run on a GPU with TF32 to a folder. Needs TensorFlow, and no GPU."""

import argparse
import itertools
import pathlib
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf

import tfsom
from benchmarks import gpu
from benchmarks.som import WIDTHS
from benchmarks.worker import timed
from tfsom.core import blocks, devices, graphs
from tfsom.core.data.rows import Batch
from tfsom.core.scaling import Scaling
from tfsom.core.search import distances, shortlist
from tfsom.elm import hidden, sums
from tfsom.som.training import batch, epoch

GPU = devices.Device(gpu=True, tf32=True)
ELM_UNITS = 1000


def stablehlo(function: Callable[..., Any], *arguments: Any) -> str:
    """The XLA program of a function. Of one that works in even blocks, that of one block."""
    with (
        mock.patch.object(blocks, "sum_even_blocks", lambda own, parts, _: own(*parts)),
        mock.patch.object(blocks, "map_even_blocks", lambda own, x, *_: own(x)),
    ):
        compiled = tf.function(function, jit_compile=True, autograph=False)
        tensors = map(graphs.as_tensor, arguments)
        return compiled.experimental_get_compiler_ir(*tensors)(stage="stablehlo")


def first_block(rows: Any, prototypes: Any) -> tf.Tensor:
    return blocks._even_blocks([rows], sum(prototypes.shape))[0][0]


def default_fit(x: np.ndarray, side: int, **options: Any) -> dict[str, Any]:
    """What a fit hands to the GPU. The epochs themselves are left out."""
    found: dict[str, Any] = {}

    def rows(x: np.ndarray, chosen: np.ndarray, *embedding: Any) -> np.ndarray:
        found.update(chosen=chosen, embedding=embedding)
        return x[:1]

    def epochs(units: Any, _: Any, probe: Any, plan: epoch.Plan, rule: epoch.Rule) -> Any:
        assert "plan" not in found, "All epochs are expected in one call."
        found.update(units=units, probe=probe, plan=plan, rule=rule)
        shape = len(plan.steps), len(probe)
        return units, np.zeros((*shape, 2), int), np.ones(shape)

    with mock.patch.multiple(batch, _epochs=epochs, _gathered=rows, _uploaded=np.asarray):
        tfsom.SelfOrganizingMap(side, side, **options).fit(x, verbose=0)
    return found


def map_programs(x: np.ndarray, side: int) -> dict[str, Any]:
    fit, timing = timed(lambda: default_fit(x, side, seed=0))
    (w, mass), rule, probe = fit["units"], fit["rule"], fit["probe"]
    block, every = first_block(probe, w), np.arange(side**2, dtype=np.int32)
    total, step = tf.zeros([side**2, probe.shape[1]]), fit["plan"].steps[0]
    kind, *smoothing = tf.nest.flatten(rule.smoothing)

    def add_up(rows: Any, w: Any, searched: Any) -> Any:
        return epoch.sums(Batch(rows), w, searched, rule)

    def update(w: Any, mass: Any, total: Any, step: Any, *smoothing: Any) -> Any:
        own = rule._replace(smoothing=tf.nest.pack_sequence_as(rule.smoothing, [kind, *smoothing]))
        return epoch.update(epoch.Units(w, mass), total, epoch.Step(*tf.unstack(step)), own)

    return {
        "host_seconds": timing["warm"],
        "block_rows": len(block),
        "sums": stablehlo(add_up, block, w, every),
        "update": stablehlo(update, w, mass, total, step, *smoothing),
        **dict(zip(gpu.SMOOTHING, smoothing, strict=True)),
    }


def map_inputs(x: np.ndarray, side: int, width: float, seed: int) -> dict[str, Any]:
    fit = default_fit(x, side, final_radius=2 * width, seed=seed)
    (w, mass), rule, probe, plan = (fit[name] for name in ("units", "rule", "probe", "plan"))
    origin, factor, _ = fit["embedding"]
    return plan._asdict() | {
        "chosen": fit["chosen"].astype(np.int32),
        "origin": origin,
        "factor": factor,
        "w": w,
        "mass": mass,
        "probe": probe,
        "match": stablehlo(lambda rows, w: epoch.match(rows, w, rule.for_sums()), probe, w),
    }


def search_programs(features: int, units: int) -> dict[str, Any]:
    prototypes = tf.zeros([units, features], tf.float64)
    block = first_block(tf.zeros([1, features]), prototypes)

    def shortlisted(count: int) -> str:
        return stablehlo(
            lambda x, w: shortlist.in_float32.__wrapped__(x, w, count), block, prototypes
        )

    def scores(x: Any, w: Any) -> Any:
        score = distances.Scorer(w)
        reach = distances.reach(x, score.norms, 1)
        return score(x), reach, distances.tolerance(reach, features)

    return {
        "block_rows": len(block),
        "best_1": shortlisted(1),
        "best_2": shortlisted(2),
        "scores": stablehlo(scores, block, tf.cast(prototypes, tf.float32)),
    }


def elm_programs(features: int) -> dict[str, Any]:
    """The sums in float64, as under TF32, and in float32, which tfsom does not trust there."""
    kernel, bias = hidden.draw(features, ELM_UNITS, "sigmoid", "normal", np.random.default_rng(0))
    rows, columns = sums.BLOCK_VALUES // ELM_UNITS // 64 * 64, ELM_UNITS + 2
    x, y = tf.zeros([rows, features]), tf.zeros([rows, 1], tf.float64)

    def program(dtype: tf.DType) -> str:
        def strips(x: Any, y: Any, shift: Any) -> Any:
            layer = hidden.Hidden.of(Scaling.identity(features), kernel, bias, "sigmoid", dtype)
            own = Batch(x, y, tf.ones(rows, tf.float64))
            return sums._lower_strips.__wrapped__(own, layer, tf.cast(shift, dtype))[0]

        return stablehlo(strips, x, y, bias)

    return {
        "block_rows": rows,
        "kernel": kernel,
        "bias": bias,
        "places": sums._symmetric(np.arange(columns**2), columns).astype(np.int32),
        "float64": program(tf.float64),
        "float32": program(tf.float32),
    }


def export(folder: pathlib.Path) -> None:
    def save(name: str, arrays: dict[str, Any]) -> None:
        np.savez_compressed(folder / f"{name}.npz", **arrays)

    folder.mkdir(parents=True, exist_ok=True)
    x = gpu.patches()
    with mock.patch.object(devices, "current", return_value=GPU):
        for side in gpu.SIDES:
            save(f"map-{side}", map_programs(x, side))
            for width, seed in itertools.product(WIDTHS, gpu.SEEDS):
                save(f"fit-{side}-{width}-{seed}", map_inputs(x, side, width, seed))
        for features, units in gpu.SEARCHES:
            save(f"search-{features}-{units}", search_programs(features, units))
        for features in gpu.ELM_FEATURES:
            save(f"elm-{features}", elm_programs(features))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu.export", description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    export(parser.parse_args().folder)
