"""Files that are replaced whole or not at all, at a local path or at a URL of `tf.io.gfile`."""

import contextlib
import errno
import os
import pathlib
import posixpath
import shutil
import tempfile
from collections.abc import Iterator

import tensorflow as tf

Path = str | os.PathLike[str]


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[pathlib.Path]:
    """A local draft to write, which takes the place of `path` only once it is whole.

    If the draft is a folder, each of its files replaces its namesake, and other files stay.
    """
    target = _resolved(path)
    parent, name = os.path.split(target)
    try:
        tf.io.gfile.makedirs(parent)
        # A rename is atomic only within one file system.
        beside = None if _is_url(target) else parent
        with tempfile.TemporaryDirectory(prefix=_draft_prefix(name), dir=beside) as folder:
            draft = pathlib.Path(folder, pathlib.Path(path).name)
            yield draft
            (_upload if _is_url(target) else _move)(draft, target)
    except (OSError, tf.errors.OpError) as error:
        cause = getattr(error, "strerror", None) or getattr(error, "message", error)
        number = getattr(error, "errno", None) or errno.EIO
        raise OSError(number, f"Cannot write {path}, which is left as it was: {cause}") from error


@contextlib.contextmanager
def local_copy(path: Path) -> Iterator[Path]:
    """`path` itself or, for a URL, a temporary copy of the same name."""
    if not exists(path):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    if not _is_url(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = pathlib.Path(folder, pathlib.Path(path).name)
        tf.io.gfile.copy(path, copy)
        yield copy


def exists(path: Path) -> bool:
    return tf.io.gfile.exists(path)


def remove(path: Path) -> None:
    """Delete a file if it is there, and the drafts of it that a kill has left."""
    parent, name = os.path.split(_resolved(path))
    for entry in tf.io.gfile.listdir(parent):
        if entry.startswith(_draft_prefix(name)):
            tf.io.gfile.rmtree(tf.io.gfile.join(parent, entry))
    if exists(path):
        tf.io.gfile.remove(path)


def _is_url(path: Path) -> bool:
    return "://" in os.fspath(path)


def _resolved(path: Path) -> str:
    """Through links, so that a link stays one."""
    return os.fspath(path).rstrip("/") if _is_url(path) else os.path.realpath(path)


def _draft_prefix(name: str) -> str:
    return f".saving-{name[:100]}-"


def _files(draft: pathlib.Path) -> list[tuple[pathlib.Path, tuple[str, ...]]]:
    """Each file with its path inside the draft. The top level, which names the rest, comes last."""
    found = [(own, own.relative_to(draft).parts) for own in (draft, *draft.rglob("*"))]
    return sorted((pair for pair in found if pair[0].is_file()), key=lambda pair: -len(pair[1]))


def _move(draft: pathlib.Path, target: str) -> None:
    moves = [(source, pathlib.Path(target, *parts)) for source, parts in _files(draft)]
    for source, place in moves:
        with source.open("rb+") as file:
            os.fsync(file.fileno())
        if place.exists():
            shutil.copymode(place, source)
        place.parent.mkdir(parents=True, exist_ok=True)
    for source, place in moves:
        source.replace(place)


def _upload(draft: pathlib.Path, target: str) -> None:
    folder = posixpath.join(posixpath.dirname(target), draft.parent.name)
    moves = []
    tf.io.gfile.makedirs(folder)
    try:
        for number, (source, parts) in enumerate(_files(draft)):
            moves.append((f"{folder}/{number}", posixpath.join(target, *parts)))
            tf.io.gfile.copy(source, moves[-1][0])
        for copy, place in moves:
            tf.io.gfile.makedirs(posixpath.dirname(place))
            tf.io.gfile.rename(copy, place, overwrite=True)
    finally:
        tf.io.gfile.rmtree(folder)
