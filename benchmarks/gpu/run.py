"""Run the exported kernels through JAX, beside fastersom, and print tables. Needs no TensorFlow."""

import argparse
import functools
import os
import pathlib
import statistics
import time
import timeit
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import torch

from benchmarks import gpu
from benchmarks.gpu import kernels, precision
from benchmarks.gpu.kernels import Arrays
from benchmarks.harness import Table
from benchmarks.som import QUANTIZATION_BAR, TOPOGRAPHIC_BAR, WIDTHS, peers

REPEATS = 21


def load(folder: pathlib.Path, *parts: object) -> Arrays:
    return dict(np.load(folder / f"{'-'.join(map(str, parts))}.npz"))


def warm_ms(call: Callable[[], Any]) -> float:
    """The median of many calls, each of which ends with its result on the host."""
    return 1000 * statistics.median(timeit.repeat(call, number=1, repeat=REPEATS + 1)[1:])


def mean_errors(x: np.ndarray, codebooks: list[np.ndarray], side: int) -> np.ndarray:
    """The quantization error and the topographic error."""
    errors = []
    for codebook in codebooks:
        pairs, distances = precision.two_nearest(x, codebook)
        apart = np.abs(np.diff(np.divmod(pairs, side))).max(axis=0) > 1
        errors.append([distances.mean(), apart.mean()])
    return np.mean(errors, axis=0)


def compare(folder: pathlib.Path, x: np.ndarray, side: int) -> None:
    """A default fit and its `predict`, at the first width whose topographic error is low enough."""
    programs = load(folder, "map", side)
    first = load(folder, "fit", side, WIDTHS[0], 0) | programs
    start = time.perf_counter()
    for name in ("sums", "update", "match"):
        kernels.compiled(first[name].item())
    compiled = time.perf_counter()
    peer = peers._fastersom(side, side).fit(x)
    print(f"\n## {side}x{side}\n\nOur programs compile in {compiled - start:.1f} s, and ", end="")
    print(f"fastersom's first fit takes {time.perf_counter() - compiled:.1f} s.")

    theirs = [peers._fastersom(side, side, seed).fit(x).weights_ for seed in gpu.SEEDS]
    bar = mean_errors(x, theirs, side)
    for width in WIDTHS:
        fits = [load(folder, "fit", side, width, seed) | programs for seed in gpu.SEEDS]
        codebooks = [kernels.fit(x, exported) for exported in fits]
        quantization, topographic = mean_errors(x, codebooks, side)
        if ordered := topographic <= bar[1] + TOPOGRAPHIC_BAR:
            break
    verdict = "counts" if ordered and quantization <= QUANTIZATION_BAR * bar[0] else "is worse"
    print(f"At width {width}, QE is {quantization / bar[0]:.3f} of the peer's and TE ", end="")
    print(f"{topographic - bar[1]:+.3f}, so the map {verdict}.")
    print(f"A fit's work on the host took {1000 * programs['host_seconds']:.0f} ms in the export.")
    search = load(folder, "search", gpu.FEATURES, side**2)
    _, wrong, _ = precision.wrong_and_unsure(x, codebooks[0], search)
    unsure = np.mean(kernels.search(x, codebooks[0], search) < 0)
    print(f"The search finds {wrong} wrong BMUs, and leaves {unsure:.2%} of rows to the host.\n")

    table = Table("Job", "Rows start on", "fastersom ms", "tfsom ms", "Speed")
    jobs = {
        "fit": (peers._fastersom(side, side).fit, lambda x: kernels.fit(x, fits[0])),
        "search": (peer.predict, lambda x: kernels.search(x, codebooks[0], search)),
    }
    sources = {
        "the GPU": (torch.as_tensor(x, device=peers._device()), jax.device_put(x)),
        "the host": (x, x),
    }
    for job, calls in jobs.items():
        for source, rows in sources.items():
            pairs = zip(calls, rows, strict=True)
            times = [warm_ms(functools.partial(call, own)) for call, own in pairs]
            table.row(job, source, *(f"{ms:.1f}" for ms in times), f"{times[0] / times[1]:.2f}×")


def check_searches(folder: pathlib.Path) -> None:
    print("\n## BMUs on hard data\n")
    table = Table("Features", "Units", "Answers", "Wrong", "Left open", "Error, of the tolerance")
    for shape in gpu.SEARCHES:
        exported, tally, share = load(folder, "search", *shape), np.zeros(3, int), 0.0
        for x, prototypes in precision.hard_cases(*shape):
            tally += precision.wrong_and_unsure(x, prototypes, exported)
            share = max(share, precision.share_of_tolerance(x, prototypes, exported))
        table.row(*shape, *tally, f"{share:.2f}")


def check_elm(folder: pathlib.Path) -> None:
    print("\n## How far the ELM's sums move its predictions\n")
    table = Table("Features", "C", "In float64", "In float32")
    for features in gpu.ELM_FEATURES:
        for C in (1, 1e4):
            shifts = precision.elm_shifts(load(folder, "elm", features), C)
            table.row(features, f"{C:g}", *(f"{shift:.1e}" for shift in shifts))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu.run", description=__doc__)
    parser.add_argument("folder", type=pathlib.Path, help="what `export` wrote")
    folder, x = parser.parse_args().folder, gpu.patches()
    # JAX would take most of the memory that torch needs.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    print(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}, torch {torch.__version__}")
    for side in gpu.SIDES:
        compare(folder, x, side)
    check_searches(folder)
    check_elm(folder)


if __name__ == "__main__":
    main()
