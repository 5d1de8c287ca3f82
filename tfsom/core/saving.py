"""Model files: Keras' `.keras` archive, with a format version, written all or nothing."""

import contextlib
import json
import os
import pathlib
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from typing import Any

import keras

FORMAT_VERSION = 1
PACKAGE = "tfsom"

Path = str | os.PathLike[str]


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[pathlib.Path]:
    """A scratch path to write, which takes the place of `path` only once it is whole."""
    target = pathlib.Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=draft_prefix(target), dir=target.parent) as folder:
        draft = pathlib.Path(folder, pathlib.Path(path).name)
        try:
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        except OSError as error:
            cause = error.strerror or error
            raise OSError(
                error.errno, f"Cannot write {path}, which is left as it was: {cause}"
            ) from error
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def draft_prefix(path: pathlib.Path) -> str:
    """How the scratch folders for `path` begin."""
    return f".saving-{path.name[:100]}-"


def check_version(config: dict[str, Any]) -> dict[str, Any]:
    """A saved config without its format version, if this release can read it."""
    options = dict(config)
    version = options.pop("format_version", None)
    if version != FORMAT_VERSION:
        raise ValueError(
            f"The model was saved in format {version!r}, and this release of tfsom reads format "
            f"{FORMAT_VERSION}. Upgrade tfsom."
        )
    return options


def load(path: Path) -> Any:
    """Open a model that `save` wrote.

    The file only chooses one of tfsom's own models and gives it options and arrays, so no code
    from it runs. Open a Keras model that contains tfsom layers with `keras.models.load_model`.
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if damaged := archive.testzip():
                    raise ValueError(f"{damaged} fails its checksum, so the file is damaged.")
                saved = json.loads(archive.read("config.json"))
            model = _model_class(saved["registered_name"]).from_config(saved["config"])
            model.build_from_config(saved["build_config"])
            model.load_weights(path)
        # A damaged archive can fail in zipfile, zlib, json, h5py or Keras, each in its own way.
        except Exception as error:
            cause = (
                error if type(error) is ValueError else f"it is damaged or no model ({error!r})."
            )
            raise ValueError(f"Cannot load {os.fspath(path)}: {cause}") from error
    return model


def _model_class(name: str) -> Any:
    found = keras.saving.get_registered_object(name) if name.startswith(f"{PACKAGE}>") else None
    if not (isinstance(found, type) and issubclass(found, keras.Model)):
        raise ValueError(
            f"it holds a {name!r}, which is not a tfsom model. Use keras.models.load_model."
        )
    return found
