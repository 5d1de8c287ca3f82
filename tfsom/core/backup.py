"""The state of an unfinished fit, as one file that is replaced whole after each epoch."""

import io
import json
import pathlib
import shutil
import tempfile
import zipfile
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import saving, workers

FILE_NAME = "backup.npz"

# Lists of arrays, by name.
Arrays = dict[str, list[np.ndarray]]


class Backup:
    """Only the chief touches the folder; it sends what it finds there to the other workers."""

    def __init__(self, folder: saving.Path, strategy: tf.distribute.Strategy) -> None:
        self.path, self.writes = pathlib.Path(folder, FILE_NAME), workers.is_chief(strategy)
        if self.writes:
            _check_writable(self.path.parent)
        content = self.path.read_bytes() if self.writes and self.path.exists() else b""
        content = workers.from_chief(strategy, np.frombuffer(content, np.uint8)).tobytes()
        self.facts: dict[str, Any] = {}
        self.arrays: Arrays = {}
        if content:
            self._read(content)

    def check(self, identity: dict[str, Any], sample: np.ndarray) -> None:
        """Refuse to go on from another fit's state. A stream's `sample` may differ by chance."""
        numbers = np.ma.masked_invalid(
            np.zeros((1, 1)) if sample.dtype.kind == "O" else sample.astype(float)
        )
        mean, spread = numbers.mean(axis=0).filled(np.nan), numbers.std(axis=0).filled(np.nan)
        self._moments = [mean, spread]
        self._identity = json.loads(json.dumps(identity))
        earlier = self.facts.get("identity", self._identity)
        changed = [key for key in earlier | identity if earlier.get(key) != self._identity.get(key)]
        if self.arrays and not changed:
            old_mean, old_spread = self.arrays["moments"]
            leeway = 0.25 * np.maximum(spread, old_spread) + 1e-12 * np.abs(mean)
            changed = ["the data's values"] if (np.abs(mean - old_mean) > leeway).any() else []
        if changed:
            raise ValueError(
                f"{self.path} is from a fit that differs in: {', '.join(changed)}. Delete it, or "
                "use another `backup_dir`."
            )

    def write(self, facts: dict[str, Any], arrays: Arrays) -> None:
        if not self.writes:
            return
        arrays = arrays | {"moments": self._moments}
        sizes = {name: len(own) for name, own in arrays.items()}
        header = facts | {
            "identity": self._identity,
            "sizes": sizes,
            "format_version": saving.FORMAT_VERSION,
        }
        named: dict[str, Any] = {
            f"{name}{place}": array
            for name, own in arrays.items()
            for place, array in enumerate(own)
        }
        with saving.replacing(self.path) as draft:
            np.savez(draft, header=json.dumps(header, default=float), **named)

    def remove(self) -> None:
        """Delete the file, and the drafts that a kill has left."""
        if self.writes:
            self.path.unlink(missing_ok=True)
            for draft in self.path.parent.glob(f"{saving.draft_prefix(self.path)}*"):
                shutil.rmtree(draft)

    def _read(self, content: bytes) -> None:
        try:
            with np.load(io.BytesIO(content)) as file:
                self.facts = saving.check_version(json.loads(file["header"].item()))
                self.arrays = {
                    name: [file[f"{name}{place}"] for place in range(size)]
                    for name, size in self.facts["sizes"].items()
                }
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(
                f"{self.path} cannot be resumed ({error}). Delete it to start afresh."
            ) from error


def _check_writable(folder: pathlib.Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(
            f"`backup_dir` must be a folder that can be written to: {error}"
        ) from error
