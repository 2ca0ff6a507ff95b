PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-all lint compat docs

demo: .venv/installed
	$(BIN)/radarc export hood --target cortex-a53

test: .venv/installed-dev
	$(PYTEST) -m "not slow"

test-all: .venv/installed-dev
	$(PYTEST)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(wildcard firmware_templates/*/*.[ch])
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	RADARC_ALL_DOCS=1 $(BIN)/pytest tests/test_docs.py

# TensorFlow is large, and tflite-runtime needs NumPy 1 and Python 3.11, so each has an
# environment of its own.
compat: demo
	$(PYTHON) -m venv .venv/tensorflow
	.venv/tensorflow/bin/python -m pip install -c constraints.txt -e '.[dev,tensorflow]' platformio scons
	python3.11 -m venv .venv/tflite-runtime
	.venv/tflite-runtime/bin/python -m pip install tflite-runtime==2.14.0 'numpy<2'
	.venv/tensorflow/bin/python tests/compat/check_bundle.py tensorflow build/hood-cortex-a53
	.venv/tflite-runtime/bin/python tests/compat/check_bundle.py tflite_runtime build/hood-cortex-a53
	.venv/tensorflow/bin/pytest tests/compat

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -c constraints.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -c constraints.txt -e '.[dev]'
	touch $@ .venv/installed
