PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs benchmarks

demo: $(VENV)/.with-core
	$(BIN)/sosdecomp demo

test: $(VENV)/.with-test
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.with-docs
	rm -rf docs/lectures
	$(BIN)/sosdecomp lectures docs/lectures
	env -u MPLBACKEND $(BIN)/sphinx-build -q -W --keep-going docs docs/_build/html

benchmarks: $(VENV)/.with-benchmarks
	$(BIN)/python -m benchmarks

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.with-core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
