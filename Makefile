PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= constraints.txt
# PyTorch's own package index for a smaller build; see docs/configuration.md.
TORCH_INDEX ?=
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check $(addprefix --constraint ,$(CONSTRAINTS))
PYTEST := $(BIN)/pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder

.PHONY: train setup sweep ui test-fast test test-soak lint bench

train: $(VENV)/.installed
	@$(BIN)/deltasweep train $(ARGS)

setup: $(VENV)/.installed

sweep: $(VENV)/.installed
	@$(BIN)/deltasweep train -m train.lr=0.01,0.02,0.05,0.1,0.2,0.5,1,2 train.l2_lambda=0,0.03,0.1,0.3,1,3,10,30 $(ARGS)

ui: $(VENV)/.installed
	@$(BIN)/deltasweep ui $(ARGS)

test-fast: $(VENV)/.installed
	$(PYTEST) -m 'not studies and not slow and not soak' $(ARGS)

test: $(VENV)/.installed
	$(PYTEST) -m 'not soak' $(ARGS)

test-soak: $(VENV)/.installed
	$(PYTEST) -m soak $(ARGS)

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed
	@$(INSTALL) --editable '.[bench]'
	$(BIN)/python -m benchmarks $(ARGS)

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "deltasweep needs Python 3.11 or newer: run make PYTHON=python3.11")'
	@echo "Installing into $(VENV); the first time takes a few minutes."
	@test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@test -z "$(TORCH_INDEX)" || $(INSTALL) --index-url $(TORCH_INDEX) --no-deps torch
	@$(INSTALL) --editable '.[dev]'
	@touch $@
