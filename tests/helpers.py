import pathlib
import subprocess
import sys

import numpy as np

import tfsom

ROOT = pathlib.Path(__file__).parent.parent


def fitted(x, m=4, n=5, *, fit=None, epochs=5, **options):
    som = tfsom.SelfOrganizingMap(m, n, **{"seed": 0} | options)
    som.fit(x, epochs=epochs, verbose=0, **fit or {})
    return som


def with_weights(weights, m, n, **options):
    weights = np.asarray(weights, float)
    return fitted(weights, m, n, epochs=0, init=weights, **options)


def run_python(*arguments, cwd=ROOT):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
