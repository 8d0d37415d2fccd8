PYTHON ?= python3
BIN := .venv/bin
UV := .venv-uv/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode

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

# Any Python can install uv, which then finds or fetches the one in .python-version. It starts outside this folder,
# where pyenv would insist on having that version already.
$(UV):
	cd / && $(PYTHON) -m venv "$(CURDIR)/.venv-uv"
	.venv-uv/bin/pip install --quiet 'uv>=0.14'

.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear .venv

.venv/installed: pyproject.toml .venv/pyvenv.cfg | $(UV)
	$(INSTALL) --python .venv --group window --editable .
	touch $@

.venv/installed-dev: pyproject.toml .venv/pyvenv.cfg | $(UV)
	$(INSTALL) --python .venv --group window --editable '.[dev]'
	touch $@ .venv/installed

.venv-jaxmarl/installed: .python-version | $(UV)
	$(UV) venv --quiet --clear .venv-jaxmarl
	$(INSTALL) --python .venv-jaxmarl jaxmarl==0.2.0
	touch $@
