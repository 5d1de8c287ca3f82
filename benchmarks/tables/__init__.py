"""GLVQ and the ELM with default options on raw tables, beside scikit-learn's defaults."""

import os
import statistics
from typing import Any

from benchmarks.harness import Bench, Table

OURS, PEERS = ("ELM", "GLVQ"), ("Linear", "RBF SVM", "Boosting")
OTHERS = ("digits", "satimage_train", "segment", "letter")


def _rows(bench: Bench, paths: list[str], models: list[str]) -> list[dict[str, Any]]:
    table, found = Table("Table", *models), []
    for path in filter(bench.wants, paths):
        found.append(bench.run("tables.models.compare", path=path, names=models))
        table.row(os.path.basename(path).removesuffix(".csv"), *map(_cell, found[-1].values()))
    for name, part in {"Mean": found, "odd tables": found[::2], "even tables": found[1::2]}.items():
        if part:
            table.row(name, *(_cell(_overall([own[model] for own in part])) for model in models))
    print()
    return found


def _overall(results: list[dict[str, float]]) -> dict[str, float]:
    keys = results[0]
    return {
        key: (sum if key == "seconds" else statistics.mean)(own[key] for own in results)
        for key in keys
    }


def _cell(result: dict[str, float]) -> str:
    calibration = f", {result['calibration']:.3f}" if "calibration" in result else ""
    return f"{100 * result['score']:.1f}{calibration}, {result['seconds']:.2f} s"


def tables(bench: Bench) -> None:
    """Each cell is the accuracy or R² × 100, the calibration error, and the time of all fits."""
    peers = [name for name in PEERS if name not in bench.options.skip]
    folder = bench.options.tables
    for kind, ours in {"classification": OURS, "regression": OURS[:1]}.items():
        _rows(bench, sorted(map(os.fspath, (folder / kind).glob("*.csv"))), [*ours, *peers])
    _rows(bench, [os.fspath(folder / f"{name}.csv") for name in OTHERS], [*OURS, *peers])


SUITES = {"tables": tables}
