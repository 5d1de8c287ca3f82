"""A map's clusters beside those of other methods, by the adjusted Rand index."""

import os
import statistics

from benchmarks.harness import Bench, Table


def clusters(bench: Bench) -> None:
    folder = bench.options.tables
    paths = [*sorted(map(os.fspath, (folder / "clusters").glob("*.csv"))), "digits.csv"]
    ours = bench.run("clusters.ours.compare", paths=paths)
    peers = bench.run("clusters.peers.compare", "clusters", paths=paths)
    rows = [theirs | own for theirs, own in zip(peers, ours, strict=True)]
    table = Table("Set", *rows[0])
    for path, row in zip(paths, rows, strict=True):
        table.row(os.path.basename(path).removesuffix(".csv"), *(f"{v:.2f}" for v in row.values()))
    for name, part in {"Mean": rows[:-1], "odd": rows[:-1:2], "even": rows[1:-1:2]}.items():
        table.row(name, *(f"{statistics.mean(own[key] for own in part):.3f}" for key in rows[0]))
    print()
    table = Table("Cytometry", "Mean", "Worst")
    found = bench.run("clusters.ours.cytometry", path=os.fspath(folder / "cytometry.csv"))
    for name, scores in found.items():
        table.row(name, *(f"{score:.3f}" for score in scores))


def speed(bench: Bench) -> None:
    table = Table("Job", "Fit, s", "Clustering, s", "Agreement")
    for rows, size in (1_000_000, []), (100_000, [100, 100]):
        found = bench.run("clusters.ours.timed", rows=rows, size=size)
        table.row(f"tfsom, {rows:,} rows {size or ''}", *(f"{value:.2f}" for value in found))
    found = bench.run("clusters.peers.hdbscan", "clusters", rows=100_000)
    table.row("HDBSCAN, 100,000 rows", "", *(f"{value:.2f}" for value in found))


SUITES = {"clusters": clusters, "clusters-speed": speed}
