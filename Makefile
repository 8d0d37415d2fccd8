PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test setup bench

run: .venv/installed
	$(BIN)/harness run --agent bcd --partner bc_test

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadfile

setup: .venv/installed-dev

bench: .venv/installed-dev .venv-jaxmarl/installed
	$(BIN)/python benchmarks/run.py --jaxmarl .venv-jaxmarl/bin/python $(ONLY)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/installed

.venv-jaxmarl/installed:
	$(PYTHON) -m venv .venv-jaxmarl
	.venv-jaxmarl/bin/pip install --quiet jaxmarl==0.2.0
	touch $@
