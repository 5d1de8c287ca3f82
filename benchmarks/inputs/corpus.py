"""A sparse corpus that every installation has: TF-IDF of the installed packages' docstrings."""

import pathlib
import re
import sysconfig

import numpy as np
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer

DOCUMENTS, TERMS, LEAST_WORDS = 30_000, 30_000, 12


def _docstrings(path: pathlib.Path) -> list[str]:
    return re.findall(r'(?s)"""(.*?)"""', path.read_text(errors="replace"))


def prepare(path: str) -> None:
    files = sorted(pathlib.Path(sysconfig.get_path("purelib")).rglob("*.py"))
    texts = {text for file in files for text in _docstrings(file)}
    texts = sorted(text for text in texts if len(text.split()) >= LEAST_WORDS)
    chosen = np.random.default_rng(0).permutation(len(texts))[:DOCUMENTS]
    vectorizer = TfidfVectorizer(max_features=TERMS, dtype=np.float32)
    scipy.sparse.save_npz(path, vectorizer.fit_transform(texts[i] for i in chosen))
