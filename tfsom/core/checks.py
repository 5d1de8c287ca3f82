"""Errors, and checks of options that name the argument, what is accepted and what arrived."""

import functools
import math
import numbers
import os
import pathlib
import random
from collections.abc import Collection
from typing import Any

import numpy as np


class DataError(ValueError):
    """The data cannot be used."""


class NotFittedError(ValueError):
    """The model has not been fitted."""


def choice(name: str, value: Any, accepted: Collection[Any]) -> Any:
    """`value`, if it is one of `accepted`."""
    if not isinstance(value, str | int | None) or value not in accepted:
        options = ", ".join(map(repr, accepted))
        raise ValueError(f"`{name}` must be one of {options}. Received: {value!r}")
    return value


def is_auto(value: Any) -> bool:
    """Whether an option leaves the choice to the fit."""
    return isinstance(value, str) and value == "auto"


def flag(name: str, value: Any) -> bool:
    """`value`, if it is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"`{name}` must be True or False. Received: {value!r}")
    return bool(value)


def integer(name: str, value: Any, minimum: int = 1) -> int:
    """`value` as an int, if it is a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise ValueError(f"`{name}` must be an integer of at least {minimum}. Received: {value!r}")
    return int(value)


def number(name: str, value: Any, interval: str) -> float:
    """`value` as a float, if it lies in an interval written as "(0, 1]" or "[0, inf)"."""
    low, high = map(float, interval[1:-1].split(","))
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    point = float(value) if real else math.nan
    on_closed_end = (point == low and interval[0] == "[") or (point == high and interval[-1] == "]")
    if not (low < point < high or on_closed_end):
        raise ValueError(f"`{name}` must be a number in {interval}. Received: {value!r}")
    return point


def optional_number(name: str, value: Any, interval: str) -> float | None:
    """As `number`, or None."""
    return None if value is None else number(name, value, interval)


def room_for(what: str, size: float, remedy: str) -> None:
    """Refuse `size` bytes if they and a copy would not fit in memory."""
    if 2 * size > memory_size():
        raise MemoryError(
            f"{what} would take {size / 1e9:,.1f} GB, over half of the "
            f"{memory_size() / 1e9:,.1f} GB of memory. {remedy}"
        )


@functools.cache
def memory_size(root: pathlib.Path = pathlib.Path("/")) -> float:
    """The machine's bytes, or a container's cap if lower. Windows has no such call."""
    if os.name != "posix":
        return math.inf
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    listing, groups = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        # Version 1 of cgroups names its controllers. In both, the cap of any parent holds.
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        own = pathlib.Path(group.lstrip("/"))
        caps = (groups / controllers / folder / name for folder in (own, *own.parents))
        texts = (cap.read_text().strip() for cap in caps if os.access(cap, os.R_OK))
        sizes += [int(text) for text in texts if text.isdigit()]
    return min(sizes)


def same_process() -> None:
    """Refuse to work in a fork of a process that has: TensorFlow's threads did not come along."""
    if _first_process() != os.getpid():
        raise RuntimeError(
            "TensorFlow cannot run in a process that was forked after it started. Start processes "
            'by spawn, as with `multiprocessing.get_context("spawn")`.'
        )


_first_process = functools.cache(os.getpid)


def some_seed(seed: int | None) -> int:
    """`seed`, or else one from what `keras.utils.set_random_seed` fixes."""
    return random.getrandbits(63) if seed is None else seed
