"""The file of the pretrained model: a NumPy archive, with the table in 8 bits."""

import json
import pathlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfsom.core import files
from tfsom.core.model import Model

PATH = pathlib.Path(__file__).with_name("model.npz")
# Steps of this share of the table's standard deviation cost no accuracy, and compress well.
STEP = 0.27


def write(
    model: Model, sample_words: Mapping[str, Mapping[bytes, float]], path: files.Path
) -> None:
    """Store a model, and counts of some words of each language for `with_languages`."""
    weights = model.get_weights()
    table = int(np.argmax([weight.size for weight in weights]))
    step = STEP * float(weights[table].std())
    weights[table] = np.clip(np.round(weights[table] / step), -127, 127).astype(np.int8)
    # The trigrams' surprisals are coarse already, and their limits need not be finer.
    weights = [own.astype(np.float16) if own.dtype == np.float64 else own for own in weights]
    header = {"config": model.get_config(), "layout": model.get_build_config(), "step": step}
    words = {
        code: {word.decode(): round(count) for word, count in sorted(counts.items())}
        for code, counts in sample_words.items()
    }
    with files.replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, *weights, header=_pack(header), words=_pack(words))


def read_model() -> tuple[dict[str, Any], dict[str, Any], list[np.ndarray]]:
    """The config, the build config and the weights."""
    with np.load(PATH) as file:
        header = json.loads(file["header"].tobytes())
        weights = [file[name] for name in file.files if name.startswith("arr_")]
    weights = [w * np.float32(header["step"]) if w.dtype == np.int8 else w for w in weights]
    return header["config"], header["layout"], weights


def read_words() -> dict[str, dict[bytes, float]]:
    """Counts of words by language, from texts that the model was not trained on."""
    with np.load(PATH) as file:
        words = json.loads(file["words"].tobytes())
    return {code: {word.encode(): n for word, n in own.items()} for code, own in words.items()}


def _pack(value: Any) -> np.ndarray:
    return np.frombuffer(
        json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(), np.uint8
    )
