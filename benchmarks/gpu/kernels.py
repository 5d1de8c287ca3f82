"""The exported programs, launched through JAX in the order in which TensorFlow launches them."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.extend.backend
import jax.numpy as jnp
import numpy as np

from benchmarks import gpu

Arrays = dict[str, np.ndarray]

jax.config.update("jax_enable_x64", True)


@functools.cache
def compiled(stablehlo: str) -> Callable[..., list[jax.Array]]:
    backend = jax.extend.backend.get_backend()
    program = backend.compile_and_load(stablehlo, backend.devices()[:1])
    return lambda *arguments: program.execute(arguments)


def call(stablehlo: np.ndarray, *arguments: np.ndarray) -> list[np.ndarray]:
    return jax.device_get(compiled(stablehlo.item())(*jax.device_put(arguments)))


def fit(x: Any, exported: Arrays) -> np.ndarray:
    """The codebook that `epoch.epochs` ends with."""
    sums, update, match = (compiled(exported[name].item()) for name in ("sums", "update", "match"))
    names = "chosen", "origin", "factor", "w", "mass", "probe", "steps", "searched"
    *drawing, w, mass, probe, steps, searched = jax.device_put([exported[name] for name in names])
    smoothing = jax.device_put([exported[name] for name in gpu.SMOOTHING])
    rows, logs, ranges = _gathered(jax.device_put(x), *drawing), [], exported["ranges"].tolist()
    for step, (start, stop, first, last) in zip(_unstacked(steps), ranges, strict=True):
        (units,) = _blocks(searched, first, last, len(w))
        blocks = _blocks(rows, start, stop, int(exported["block_rows"]))
        total = functools.reduce(_add, (sums(block, w, units)[0] for block in blocks))
        w, mass = update(w, mass, total, step, *smoothing)
        logs.append(match(probe, w))
    jax.block_until_ready(logs)
    return np.asarray(w) / exported["factor"] + exported["origin"]


def search(x: Any, prototypes: np.ndarray, exported: Arrays, count: int = 1) -> np.ndarray:
    """As `shortlist.in_float32`, with −1 for the rows that it leaves to the host."""
    program, w = compiled(exported[f"best_{count}"].item()), jax.device_put(prototypes)
    blocks = _blocks(jax.device_put(x), 0, len(x), int(exported["block_rows"]))
    return np.asarray(_joined([program(block, w)[0] for block in blocks]))[: len(x)]


# The rest stands for the plain TensorFlow ops between the programs.
_add, _joined, _unstacked = map(jax.jit, (jnp.add, jnp.concatenate, jnp.unstack))


@jax.jit
def _gathered(x: Any, chosen: Any, origin: Any, factor: Any) -> jax.Array:
    z = (x[chosen] - origin.astype(x.dtype)) * factor.astype(x.dtype)
    return jnp.pad(z, [(0, 0), (0, 1)], constant_values=1)


@functools.partial(jax.jit, static_argnums=(1, 2, 3))
def _blocks(values: Any, start: int, stop: int, size: int) -> list[jax.Array]:
    """values[start:stop] in blocks of one size, filled up with zeros."""
    padding = [(0, (start - stop) % size)] + [(0, 0)] * (values.ndim - 1)
    padded = jnp.pad(values[start:stop], padding)
    return jnp.split(padded, len(padded) // size)
