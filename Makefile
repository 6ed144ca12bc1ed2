PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: train test

# Sets up, then trains on the bundled sample.
train: $(VENV)/.core
	$(BIN)/python -m textcnn_keras.train

# Sets up, then lints, checks types and tests.
test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".[dev]"
	touch $@
