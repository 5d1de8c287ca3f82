"""A corpus folder: a subfolder of UTF-8 text files for each language, with a text on each line."""

import itertools
import os
import pathlib
from collections.abc import Iterator, Mapping

import numpy as np

from tfsom.core.checks import DataError
from tfsom.core.data.rows import Batch

LINES_IN_A_TURN = 1024

Files = dict[str, list[pathlib.Path]]


def find(folder: str | os.PathLike[str], codes: Mapping[str, str] | None = None) -> Files:
    """Each language's files: those at any depth that end in `.txt` or have no suffix.

    `codes` maps the names of subfolders to languages, and only those subfolders are read.
    """
    root = pathlib.Path(folder)
    if not os.path.isdir(root):
        raise DataError(f"{str(folder)[:200]!r} is no folder. Give texts as a list, with labels.")
    if codes is None:
        codes = {path.name: path.name for path in root.iterdir() if _counts(path) and path.is_dir()}
    if not codes:
        raise DataError(f"{root} has no subfolders. It needs one for each language.")
    files: Files = {}
    for name, code in sorted(codes.items()):
        own = sorted(_text_files(root / name)) if (root / name).is_dir() else []
        if next(lines(own), None) is None:
            raise DataError(f"The language {code!r} has no text in `.txt` files in {root / name}.")
        files.setdefault(code, []).extend(own)
    return files


def lines(files: list[pathlib.Path]) -> Iterator[str]:
    """The lines that are not blank."""
    for path in files:
        try:
            with path.open(encoding="utf-8-sig") as file:
                for line in filter(None, map(str.strip, file)):
                    if "\0" in line:
                        raise DataError(f"{path} is not UTF-8 text: it holds NUL bytes.")
                    yield line
        except UnicodeDecodeError as error:
            raise DataError(f"{path} is not UTF-8 text: {error.reason}.") from error
        except OSError as error:
            raise DataError(f"{path} could not be read: {error.strerror}.") from error


def in_turn(files: Files) -> Iterator[Batch]:
    """Every line once, a batch from each language in turn."""
    readers = {code: lines(own) for code, own in files.items()}
    while readers:
        for code, reader in list(readers.items()):
            if texts := [line.encode() for line in itertools.islice(reader, LINES_IN_A_TURN)]:
                yield Batch(np.array(texts, object), np.full(len(texts), code))
            else:
                del readers[code]


def _text_files(folder: pathlib.Path) -> Iterator[pathlib.Path]:
    for path in filter(_counts, folder.iterdir()):
        if path.is_dir():
            yield from _text_files(path)
        elif path.suffix.lower() in ("", ".txt"):
            yield path


def _counts(path: pathlib.Path) -> bool:
    """Not what a system or an editor leaves behind, such as `.DS_Store` or `__MACOSX`."""
    return not (path.name.startswith((".", "__", "~$")) or path.name.endswith("~"))
