# Each target builds the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := -m pytest -q -n 2 --dist loadfile $(TESTS)
# Tests and benchmarks start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-exhaustive test-oldest test-bounds examples sklearn-suite integrations lint
.PHONY: wheel-check git-check platform-check benchmark figures

demo: $(VENV)/.has-plot
	mkdir -p build
	$(BIN)/maxmargin train examples/penguins.csv --target species --cv 5 -o build/penguins.model
	$(BIN)/maxmargin evaluate build/penguins.model examples/penguins.csv

test: $(VENV)/.has-test
	$(BIN)/python $(PYTEST) -m "not wordnet and not exhaustive"

test-exhaustive: $(VENV)/.has-test
	$(BIN)/python $(PYTEST) -m exhaustive

# Each package at its lower bound in pyproject.toml. Those releases have wheels for Python 3.11.
test-oldest: $(VENV)/.has-tools
	$(BIN)/uv venv --quiet --clear --python 3.11 build/oldest
	$(BIN)/uv pip install --python build/oldest --resolution lowest-direct --editable ".[test]"
	NUMBA_CACHE_DIR=$(CURDIR)/build/oldest-cache build/oldest/bin/python $(PYTEST)

test-bounds: $(VENV)/.has-test
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(CURDIR)/build/bounds-cache $(BIN)/python $(PYTEST)

# The manual's examples on WordNet, which must be installed. One downloads a sentence model.
examples: $(VENV)/.has-test $(VENV)/.has-examples
	$(BIN)/python -m pytest -q -m wordnet tests/test_docs.py

sklearn-suite: $(VENV)/.has-test
	$(BIN)/python tests/sklearn_suite.py

# These packages are many and large, so they get an environment of their own.
integrations: $(VENV)/.has-tools
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python build/integrations
	$(BIN)/uv pip install --quiet --python build/integrations --editable ".[integrations]"
	build/integrations/bin/python -m pytest -q --disable-warnings tests/integrations

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check:
	PYTHON=$(PYTHON) .ci/check-wheel

# The same checks, on the last commit as pip installs it from a git URL.
git-check:
	PYTHON=$(PYTHON) SOURCE="git+file://$(CURDIR)@$$(git rev-parse HEAD)" .ci/check-wheel

platform-check: $(VENV)/.has-tools
	UV=$(BIN)/uv .ci/check-platforms

# These settings would force an older BLAS kernel on every solver.
MEASURE := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE
MEASURE += LIBLINEAR_MULTICORE=$(VENV)/multicore $(BIN)/python -m

benchmark: $(VENV)/.has-benchmark $(VENV)/multicore
	$(MEASURE) benchmarks $(SUITES)

figures: $(VENV)/.has-benchmark $(VENV)/multicore
	$(MEASURE) benchmarks.figures $(FIGURES)

# Multi-core LIBLINEAR has the other edition's import name, so it gets a folder of its own.
$(VENV)/multicore: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-deps --target $@ liblinear-multicore

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
