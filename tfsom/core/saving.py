"""Model files: Keras' `.keras` archive, with a format version."""

import io
import json
import os
import zipfile
from typing import Any

import keras

from tfsom.core import files

FORMAT_VERSION = 2
PACKAGE = "tfsom"


class WeightsBuffer(io.BytesIO):
    """A `.weights.h5` file in memory. HDF5 ends the process if a write to a disk fails."""

    def __str__(self) -> str:
        """Keras tells the format by this name."""
        return "buffer.weights.h5"


def check_version(config: dict[str, Any]) -> dict[str, Any]:
    """A saved config without its format version, if this release can read it."""
    options = dict(config)
    version = options.pop("format_version", None)
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"The model was saved in format {version!r}, and this release of tfsom reads up to "
            f"format {FORMAT_VERSION}. Upgrade tfsom."
        )
    return options


def load(path: files.Path) -> Any:
    """Open a model that `save` wrote.

    The file only chooses one of tfsom's own models and gives it options and arrays, so no code
    from it runs. Open a Keras model that contains tfsom layers with `keras.models.load_model`.
    """
    with files.local_copy(path) as local, open(local, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if damaged := archive.testzip():
                    raise ValueError(f"{damaged} fails its checksum, so the file is damaged.")
                saved = json.loads(archive.read("config.json"))
            model = _model_class(saved["registered_name"]).from_config(saved["config"])
            model.build_from_config(saved["build_config"])
            model.load_weights(local)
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
