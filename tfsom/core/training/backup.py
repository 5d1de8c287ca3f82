"""The state of an unfinished fit, as one file that is replaced whole after each epoch."""

import dataclasses
import io
import json
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import files, saving
from tfsom.core.data import fingerprints, sampling
from tfsom.core.data.fingerprints import Fingerprint
from tfsom.core.data.rows import Rows
from tfsom.core.distribute import workers

FILE_NAME = "backup.npz"

# What a fit of format 1 did by default, where that is now "auto".
FORMAT_1_DEFAULTS: dict[str, dict[str, Any]] = {
    "SelfOrganizingMap": {"standardize": False},
    "GLVQ": {"standardize": True, "prototypes_per_class": 1},
    "ELMClassifier": {"standardize": True},
    "ELMRegressor": {"standardize": True},
    "NetworkClassifier": {"standardize": True},
}

# Lists of arrays, by name.
Arrays = dict[str, list[np.ndarray]]


def arrays_of(state: Any) -> list[np.ndarray]:
    return [np.asarray(leaf) for leaf in tf.nest.flatten(state) if _is_array(leaf)]


def with_arrays(state: Any, arrays: list[np.ndarray]) -> Any:
    """A state of the same structure, from what `arrays_of` gave."""
    rest = iter(arrays)

    def replaced(leaf: Any) -> Any:
        if not _is_array(leaf):
            return leaf
        return tf.constant(next(rest)) if tf.is_tensor(leaf) else next(rest)[()]

    return tf.nest.map_structure(replaced, state)


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, tf.Tensor | np.ndarray | np.generic)


class Backup:
    """Only the chief touches the folder; it sends what it finds there to the other workers."""

    def __init__(self, folder: files.Path, strategy: tf.distribute.Strategy) -> None:
        self.path, self.writes = tf.io.gfile.join(folder, FILE_NAME), workers.is_chief(strategy)
        content = self._open(folder) if self.writes else b""
        content = workers.from_chief(strategy, np.frombuffer(content, np.uint8)).tobytes()
        self.facts: dict[str, Any] = {}
        self.arrays: Arrays = {}
        if content:
            self._read(content)

    def check(self, identity: dict[str, Any], data: Mapping[str, Rows]) -> None:
        """Refuse to go on from a fit with another `identity` or other `data`. Reads the data."""
        self._identity = json.loads(json.dumps(identity))
        self._fingerprints: Arrays = {}
        earlier = self.facts.get("identity", self._identity)
        changed = [key for key in earlier if earlier[key] != self._identity.get(key)]
        # A model's size may follow from its data, which is then the cause to name first.
        for name, rows in data.items() if set(changed) <= {"counts", "size", "units"} else []:
            old = Fingerprint(*self.arrays[name]) if name in self.arrays else None
            now = fingerprints.fingerprint(rows, old.scaling if old else None)
            self._fingerprints[name] = list(now)
            if old and (part := fingerprints.difference(rows, now, old)):
                changed.insert(0, f"the {name}'s {part}")
        if self.in_format_1 and not changed and self._differs_in_format_1(data["data"]):
            changed.append("the data's rows")
        if changed:
            raise ValueError(
                f"{self.path} is from a fit that differs in: {', '.join(changed)}. Delete it, or "
                "use another `backup_dir`."
            )

    def write(self, facts: dict[str, Any], arrays: Arrays) -> None:
        if not self.writes:
            return
        arrays = arrays | self._fingerprints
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
        with files.replacing(self.path) as draft:
            np.savez(draft, header=json.dumps(header, default=float), **named)

    @property
    def in_format_1(self) -> bool:
        return "moments" in self.arrays

    def continued(self, options: Any) -> Any:
        """The options to go on with: a fit that began under former defaults ends under them."""
        earlier = self.facts["identity"] if self.in_format_1 else {}
        former = {
            name: value
            for name, value in FORMAT_1_DEFAULTS.get(earlier.get("model", ""), {}).items()
            if earlier.get(name, value) == value and vars(options).get(name) == "auto"
        }
        if "prototypes_per_class" in former and earlier["relevance"] is None:
            former["relevance"] = None
        return dataclasses.replace(options, **former) if former else options

    def remove(self) -> None:
        if self.writes:
            files.remove(self.path)

    def _open(self, folder: files.Path) -> bytes:
        """The file's content, if there is one. A folder that cannot be written to fails now."""
        trial = f"{self.path}.trial"
        try:
            with files.replacing(trial) as draft:
                draft.touch()
            files.remove(trial)
        except OSError as error:
            raise ValueError(
                f"`backup_dir` must be a folder that can be written to, and {folder} is not: "
                f"{error.__cause__}"
            ) from error
        if not files.exists(self.path):
            return b""
        with tf.io.gfile.GFile(self.path, "rb") as file:
            return file.read()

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
        if self.in_format_1:
            self._migrate_format_1()

    def _migrate_format_1(self) -> None:
        """Its identity counted the rows, and knew only column names that were text."""
        identity = self.facts["identity"]
        del identity["format_version"]
        self.facts["rows"] = identity.pop("rows")
        if identity["features"].endswith("names=None)"):
            del identity["features"]

    def _differs_in_format_1(self, rows: Rows) -> bool:
        """That format knows only the number of rows, and the moments of a sample."""
        old_mean, old_spread = self.arrays["moments"]
        if self.facts["rows"] not in (0, rows.count):
            return True
        if rows.extremes is None:
            return False
        sample = np.ma.masked_invalid(sampling.fixed_sample(rows, 20_000).data.x.astype(float))
        mean, spread = sample.mean(axis=0).filled(np.nan), sample.std(axis=0).filled(np.nan)
        if mean.shape != old_mean.shape:
            return True
        leeway = 0.25 * np.maximum(spread, old_spread) + 1e-12 * np.abs(mean)
        return bool((np.abs(mean - old_mean) > leeway).any())
