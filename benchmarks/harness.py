"""Processes, peer environments and tables. Imports nothing heavy, so that it weighs on no run."""

import argparse
import contextlib
import functools
import json
import os
import pathlib
import socket
import subprocess
import sys
import venv
from typing import Any

ROOT = pathlib.Path(__file__).parent.parent
HOST = "127.0.0.1"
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
        towers = arguments.pop("towers", 1 if peers else self.options.towers)
        return _result(function, _start(python, function, arguments, towers))

    def run_workers(self, function: str, count: int, **arguments: Any) -> Any:
        """The chief's result of so many workers on this machine, each pinned to a core."""
        with contextlib.ExitStack() as stack:
            servers = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
            cluster = {"worker": [f"{HOST}:{server.getsockname()[1]}" for server in servers]}
        processes = []
        for index, core in enumerate(sorted(os.sched_getaffinity(0))[:count]):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            env = os.environ | ({"TF_CONFIG": config, "no_grpc_proxy": HOST} if count > 1 else {})
            pin = functools.partial(os.sched_setaffinity, 0, {core})
            own = arguments | {"worker": index, "workers": count}
            processes.append(_start(sys.executable, function, own, 1, env=env, preexec_fn=pin))
        results = [_result(function, process) for process in processes]
        return results[0]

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


def _start(python: str, function: str, arguments: Any, towers: int, **how: Any) -> Any:
    command = [python, "-m", "benchmarks.worker", function, json.dumps(arguments), str(towers)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=ROOT, text=True, **pipes, **how)


def _result(function: str, process: Any) -> Any:
    output, errors = process.communicate()
    if process.returncode:
        sys.exit(f"{function} failed:\n{errors[-3000:]}")
    return json.loads(output.splitlines()[-1])


class Table:
    """A Markdown table, printed row by row as results arrive."""

    def __init__(self, *columns: str) -> None:
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells: object) -> None:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
