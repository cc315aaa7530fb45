PYTHON ?= python3
BIN := .venv/bin
NODE := tests/protocol/node

.PHONY: demo test lint bench

demo: .venv/.installed
	$(BIN)/skyd evolve examples/orders.py::repeat_customers

test: .venv/.installed-dev $(if $(shell command -v npm),$(NODE)/node_modules)
	$(BIN)/pytest -q -n 2

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-dev
	$(BIN)/python -m tests.benchmarks.first_gain
	$(BIN)/python -m tests.benchmarks.sdk

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.installed

$(NODE)/node_modules: $(NODE)/package.json
	cd $(NODE) && npm install --silent --no-package-lock --ignore-scripts --no-audit --no-fund
	touch $@
