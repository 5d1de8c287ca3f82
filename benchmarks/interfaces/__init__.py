"""Every public method through every interface, to find what is out of proportion."""

from benchmarks.harness import Bench, Table

SIZES = (100, 20_000, 200_000)


def methods(bench: Bench) -> None:
    """Warm milliseconds, as array / DataFrame / dataset / estimator."""
    table = Table("Method", "1 row", *(f"{rows:,} rows" for rows in SIZES))
    for model in filter(bench.wants, ["som", "glvq", "elm", "elm regressor", "network", "langid"]):
        for method, cells in bench.run("interfaces.ours.methods", name=model, sizes=SIZES).items():
            table.row(f"{model}: `{method}`", *cells)


def repeats(bench: Bench) -> None:
    """Two hundred fits of each estimator, on data of changing shape."""
    table = Table("Estimator", "Peak MB after 20", "After 200", "Median ms")
    for name, cells in bench.run("interfaces.ours.repeats").items():
        table.row(name, *cells)


SUITES = {f"interfaces-{suite.__name__}": suite for suite in (methods, repeats)}
