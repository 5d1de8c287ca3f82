PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# Plain TensorFlow brings no CUDA libraries.
EXTRAS ?= dev$(shell command -v nvidia-smi >/dev/null && echo ,gpu)

.PHONY: example test test-oldest lint docs benchmark

example: .venv/installed
	$(BIN)/python example.py $(ARGS)

# NumPy's idle threads spin, and would slow the other test process.
test test-oldest: export OPENBLAS_NUM_THREADS = 1

test: .venv/installed
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

# The suite on the oldest Python and release series that tfsom allows, which are Colab's.
test-oldest:
	python3.13 -m venv --clear .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet --editable ".[dev]" \
		$(shell sed 's/>=\([0-9.]*\).*/~=\1.0/' requirements.txt)
	.venv-oldest/bin/python -m pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/installed
	$(BIN)/mkdocs build --strict

benchmark: .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: setup.py requirements.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]"
	touch $@
