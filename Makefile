PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PYTEST := $(BIN)/pytest --numprocesses=2 --dist=loadfile

.PHONY: train setup sweep ui test-fast test test-soak lint bench

train: .venv/.installed
	@$(BIN)/deltasweep train $(ARGS)

setup: .venv/.installed

sweep: .venv/.installed
	@$(BIN)/deltasweep train -m train.lr=0.01,0.02,0.05,0.1,0.2,0.5,1,2 train.l2_lambda=0,0.03,0.1,0.3,1,3,10,30 $(ARGS)

ui: .venv/.installed
	@$(BIN)/deltasweep ui $(ARGS)

test-fast: .venv/.installed
	$(PYTEST) tests/unit tests/integration $(ARGS)

test: .venv/.installed
	$(PYTEST) tests/system tests/integration tests/unit $(ARGS)

test-soak: .venv/.installed
	$(PYTEST) tests/soak $(ARGS)

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed
	@$(INSTALL) --editable '.[bench]'
	$(BIN)/python -m benchmarks $(ARGS)

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "deltasweep needs Python 3.11 or newer: run make PYTHON=python3.11")'
	@echo "Installing into .venv; the first time takes a few minutes."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(INSTALL) --editable '.[dev]'
	@touch $@
