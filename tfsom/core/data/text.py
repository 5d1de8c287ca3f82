"""What a column of text stands for: a category, times, or numbers that were typed as text.

The functions on tensors serve tables, datasets and exported models alike.
"""

import collections
import functools
import itertools
import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import graphs
from tfsom.core.checks import DataError
from tfsom.core.data.features import CATEGORY, LEFT_OUT, TIME, Column
from tfsom.core.distribute import workers

MOST_LEVELS = 64
# Counting a stream's column stops at so many levels, so that it takes little memory.
MOST_COUNTED = 1_000_000
# Unless the common levels have this share of the rows, a column is left out.
LEAST_SHARE = 0.15
JUDGED_LEVELS = 1000

_DATE = (
    r"(\d{4})[-/](0[1-9]|1[0-2])[-/]([0-3]\d)"
    r"(?:[T ](\d\d):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:Z|UTC|([-+])(\d\d):?(\d\d)?)?)?"
)
_NUMBER = re.compile(
    r"(?:USD|EUR|GBP|CHF|JPY)?[-+−<>~≈$€£¥ ]*[.,]?\d+(?P<fraction>[\d.,' ]*\d)?(?:[eE][-+]?\d+)?"
    r"(?P<unit> ?(?!st$|nd$|rd$|th$)(?:[^\W\d]|[%°/$€£¥²³]){1,8}[23]?)?"
)
_OTHER_DATE = re.compile(r"\d\d?([-./])\d\d?\1\d\d(?:\d\d)?(?: [\d: APM]+)?")

Counts = collections.Counter[Any]


def as_level(item: Any) -> Any:
    """A value as a category knows it, and JSON holds it; "" for a missing one."""
    if isinstance(item, np.generic):
        item = item.item()
    if isinstance(item, bytes):
        item = item.decode(errors="replace")
    return item if isinstance(item, int | float) else str(item).strip(" \t\n\v\f\r")


def count(distinct: Sequence[Any], codes: np.ndarray) -> Counts:
    """How often each level is in `distinct[codes]`."""
    counts: Counts = collections.Counter()
    totals = np.bincount(codes + 1, minlength=len(distinct) + 1)[1:].tolist()
    for level, total in zip(map(as_level, distinct), totals, strict=True):
        counts[level] += total
    del counts[""]
    return counts


def of_all_workers(counts: dict[str, Counts], strategy: Any) -> dict[str, Counts]:
    """Each column's counts over all workers. Those who have the same rows count once."""
    if workers.count(strategy) == 1:
        return counts
    own = json.dumps({name: sorted(found.items(), key=str) for name, found in counts.items()})
    every = workers.exchange(strategy, [np.frombuffer(own.encode(), np.uint8)])
    merged: dict[str, Counts] = collections.defaultdict(collections.Counter)
    for message in sorted({part[0].tobytes() for part in every}):
        for name, pairs in json.loads(message).items():
            merged[name].update(dict(pairs))
    return dict(merged)


def interpret(name: str, counts: Counts, declared: bool) -> Column:
    """The column that has these counts. A `declared` category is never taken for anything else."""
    judged = [str(level) for level in itertools.islice(counts, JUDGED_LEVELS)]
    if not counts:
        return Column(name, LEFT_OUT, reason="it has no values")
    if not declared:
        if 2 * sum(bool(re.fullmatch(_DATE, own, re.ASCII)) for own in judged) > len(judged):
            return Column(name, TIME)
        if 2 * len(dates := list(filter(_OTHER_DATE.fullmatch, judged))) > len(judged):
            raise DataError(
                f"Column {name!r} holds dates as text, such as {dates[0]!r}, whose day and month "
                "could be in either order. Convert it, as with `pandas.to_datetime`, or drop it."
            )
        _refuse_numbers(name, judged, list(counts.values()))
    rows = counts.total()
    least = max(min(rows // 40, 5), rows // 500, 2)
    common = [level for level, total in counts.items() if total >= least]
    common = sorted(common, key=lambda level: (-counts[level], str(level)))[:MOST_LEVELS]
    share = sum(counts[level] for level in common) / rows
    if share < LEAST_SHARE or len(counts) > max(rows / 2, 10):
        return Column(name, LEFT_OUT, reason="nearly all of its levels are rare")
    rare = list(counts.keys() - common)
    if len(rare) == 1:
        common.append(rare.pop())
    levels = sorted(common, key=lambda level: (isinstance(level, str), level))
    return Column(name, CATEGORY, tuple(levels), tuple(sorted(_hashes(rare).tolist())))


def _refuse_numbers(name: str, levels: list[str], totals: list[int]) -> None:
    """Most rows must be numbers with one unit. "2WD" and "4WD" are too few to be measurements."""
    by_unit: dict[str, list[tuple[int, re.Match[str]]]] = collections.defaultdict(list)
    for level, total in zip(levels, totals, strict=False):
        if match := _NUMBER.fullmatch(level):
            # A unit that stands apart may change from row to row, as from g to kg.
            unit = match["unit"] or ""
            by_unit[" " if unit.startswith(" ") else unit].append((total, match))
    others = [level for level in levels if not _NUMBER.fullmatch(level)]
    for unit, found in by_unit.items():
        most_rows = 2 * sum(total for total, _ in found) > sum(totals[: len(levels)])
        most_levels = len(found) > 8 and 2 * len(found) > len(levels)
        measured = not unit[:1].isalpha() or any(match["fraction"] for _, match in found)
        if most_levels or (most_rows and measured):
            beside = f", beside {others[0][:40]!r}" if others else ""
            raise DataError(
                f"Column {name!r} holds numbers as text, such as {found[0][1][0][:40]!r}{beside}. "
                "Convert it to numbers, with NaN for gaps, or drop it. If they are codes, give the "
                "column a categorical type or, in a dataset, a letter before each."
            )


def as_tensor(levels: Sequence[Any]) -> tf.Tensor:
    """Results of `as_level` as the text that `normalized` gives for them."""
    texts = [own if isinstance(own, float) else _spelled(own) for own in levels]
    if places := [place for place, own in enumerate(texts) if not isinstance(own, bytes)]:
        spelled = normalized(tf.constant([float(texts[place]) for place in places], tf.float64))
        for place, own in zip(places, spelled.numpy(), strict=True):
            texts[place] = own
    return tf.constant(texts, tf.string)


def _spelled(level: str | int) -> bytes:
    return (level if isinstance(level, str) else str(int(level))).encode(errors="replace")


def normalized(values: tf.Tensor) -> tf.Tensor:
    """Text or numbers as text, which is empty for a missing value. 1 and 1.0 are the same."""
    if values.dtype == tf.string:
        return tf.strings.strip(values)
    whole = tf.strings.as_string(tf.cast(values, tf.int64))
    if not values.dtype.is_floating:
        return whole
    values = tf.cast(values, tf.float64)
    spelled = tf.where(
        values == tf.round(values), whole, tf.strings.as_string(values, 16, scientific=True)
    )
    return tf.where(tf.math.is_nan(values), "", spelled)


def _hashed(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(texts, 2**63 - 1)


def _hashes(levels: Sequence[Any]) -> np.ndarray:
    with tf.init_scope():
        return _hashed(as_tensor(levels)).numpy() if levels else np.zeros(0, np.int64)


@functools.lru_cache(1024)
def _lookup(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """The sorted hashes of all known levels, and the feature of each."""
    hashes = np.r_[_hashes(column.levels), np.array(column.rare, np.int64)]
    order = np.argsort(hashes)
    return hashes[order], np.minimum(order, len(column.levels))


def level_numbers(column: Column, texts: tf.Tensor) -> tf.Tensor:
    """The category's feature for each `normalized` text; −1 for one that it has never seen."""
    return _looked_up(texts, *_lookup(column))


@graphs.lean
def _looked_up(texts: tf.Tensor, hashes: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
    own = _hashed(texts)
    places = tf.searchsorted(hashes[:-1], own)
    return tf.where(tf.gather(hashes, places) == own, tf.gather(features, places), -1)


def one_hot(column: Column) -> np.ndarray:
    """The features of each level number, after a first row of NaN for a missing value."""
    width = len(column.features)
    return np.r_[np.full((1, width), np.nan), np.eye(width)].astype(np.float32)


@graphs.lean
def seconds(texts: tf.Tensor) -> tf.Tensor:
    """ISO 8601 dates as seconds since 1970, in UTC unless they say otherwise; else NaN."""
    valid = tf.strings.regex_full_match(texts, _DATE)
    fields = tf.strings.regex_replace(
        tf.where(valid, texts, "1970-01-01"), _DATE, r"\1 \2 \3 0\4 0\5 0\6 \70\8 \70\9"
    )
    fields = tf.io.decode_csv(fields, [tf.constant([], tf.float64)] * 8, field_delim=" ")
    year, month, day, hour, minute, second, zone_hours, zone_minutes = fields
    # Years that start in March have their leap day last.
    year, month = year + (month - 3) // 12, (month - 3) % 12
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day
    minutes = 60 * (24 * (days - 719_469) + hour - zone_hours) + minute - zone_minutes
    return tf.where(valid, 60 * minutes + second, np.nan)
