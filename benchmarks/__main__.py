"""Run tfsom and its peers on the same data, each in a process of its own, and print tables."""

import argparse
import pathlib

from benchmarks import clusters, elm, glvq, inputs, interfaces, langid, som, tables, towers
from benchmarks.harness import Bench

SUITES = som.SUITES | glvq.SUITES | elm.SUITES | langid.SUITES | interfaces.SUITES
SUITES |= towers.SUITES | inputs.SUITES | tables.SUITES | clusters.SUITES


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; by default all")
    parser.add_argument("--cases", nargs="+", metavar="WORD", help="only cases with such a name")
    parser.add_argument("--skip", nargs="+", default=[], metavar="PEER", help="peers to leave out")
    parser.add_argument(
        "--towers", type=int, default=1, help="GPUs, or else CPU devices, for tfsom"
    )
    parser.add_argument(
        "--fashion",
        type=pathlib.Path,
        default="/usr/share/datasets/fashion-mnist",
        help="folder of Fashion-MNIST's idx files (Debian: dataset-fashion-mnist)",
    )
    parser.add_argument(
        "--tables", type=pathlib.Path, default="tables", help="folder of the UCI tables as CSV"
    )
    parser.add_argument(
        "--corpus", type=pathlib.Path, default="languages", help="folder of the language corpus"
    )
    parser.add_argument(
        "--new-languages",
        type=pathlib.Path,
        nargs="+",
        default=[],
        metavar="FILE",
        help="over 300 lines each, in languages that the shipped model lacks",
    )
    parser.add_argument(
        "--cache",
        type=pathlib.Path,
        default=pathlib.Path.home() / ".cache" / "tfsom-benchmarks",
        help="folder for the peers' environments and the prepared data",
    )
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite {', '.join(unknown)}; choose from {', '.join(SUITES)}")
    for name in options.suites or SUITES:
        print(f"\n## {name}\n", flush=True)
        SUITES[name](Bench(options))


main()
