PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: train test benchmarks

# Sets up, then trains on the bundled sample.
train: $(VENV)/.core
	$(BIN)/python -m textcnn_keras.train

# Sets up, then lints, checks types and tests.
test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile

# Sets up, then measures accuracy and speed beside the peers. Goes on after an interruption.
benchmarks: $(VENV)/.benchmarks
	$(BIN)/python benchmarks/accuracy.py default "TF-IDF SVM" fastText
	$(BIN)/python benchmarks/few_labels.py rows "rows and pool" "names and pool"
	$(BIN)/python benchmarks/speed.py predict train

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".[dev]"
	touch $@

$(VENV)/.benchmarks: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".[benchmarks]"
	touch $@
