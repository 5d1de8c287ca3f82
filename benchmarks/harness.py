"""Processes, peer environments and tables. Imports nothing heavy, so that it weighs on no run."""

import argparse
import json
import os
import pathlib
import subprocess
import sys
import venv
from typing import Any

ROOT = pathlib.Path(__file__).parent.parent
SMALL_TABLES = ("iris", "digits", "raw-segment", "raw-satimage_train")


class Bench:
    """Runs benchmark functions in fresh processes."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.cache: pathlib.Path = options.cache.resolve()
        self.cache.mkdir(parents=True, exist_ok=True)

    def wants(self, case: str) -> bool:
        """Whether `--cases` lets this case run."""
        return not self.options.cases or any(word in case for word in self.options.cases)

    def run(self, function: str, peers: str | None = None, **arguments: Any) -> Any:
        """Call `benchmarks.<function>` here, or in the environment of the suite `peers`."""
        python = self._environment(peers) if peers else sys.executable
        command = [python, "-m", "benchmarks.worker", function, json.dumps(arguments)]
        command.append(str(1 if peers else self.options.towers))
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{function} failed:\n{done.stderr[-3000:]}")
        return json.loads(done.stdout.splitlines()[-1])

    def data(self, name: str) -> str:
        """The path of a prepared data set, as `.npz`."""
        path = self.cache / f"{name}.npz"
        if not path.exists():
            folders = {
                key: os.fspath(vars(self.options)[key].resolve()) for key in ("fashion", "tables")
            }
            self.run("data.prepare", name=name, path=os.fspath(path), folders=folders)
        return os.fspath(path)

    def _environment(self, suite: str) -> str:
        folder, wanted = self.cache / f"{suite}-peers", ROOT / "benchmarks" / suite / "peers.txt"
        python, installed = os.fspath(folder / "bin" / "python"), folder / "peers.txt"
        if not installed.exists() or installed.read_text() != wanted.read_text():
            print(f"Installing peers into {folder}", file=sys.stderr)
            venv.create(folder, with_pip=True)
            subprocess.run([python, "-m", "pip", "install", "-qr", wanted], check=True)
            installed.write_text(wanted.read_text())
        return python


class Table:
    """A Markdown table, printed row by row as results arrive."""

    def __init__(self, *columns: str) -> None:
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells: object) -> None:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
