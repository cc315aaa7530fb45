PYTHON ?= python3
BIN := .venv/bin
NODE := tests/protocol/node
AGENTS := tests/daemon/agents/programs
VSCODE := clients/vscode
VSIX := $(VSCODE)/dist/skyd.vsix
HAS_NPM := $(shell command -v npm)

.PHONY: demo test test-slow test-sandbox lint bench vsix installs

demo: .venv/.installed
	cd examples/nightly && ../../$(BIN)/skyd evolve --workload 'python nightly.py'

test: MARKS = not slow
test-slow: MARKS = slow
test-sandbox: MARKS = sandbox
test-slow test-sandbox: $(if $(HAS_NPM),$(AGENTS)/node_modules)
test test-slow test-sandbox: .venv/.installed-dev $(if $(HAS_NPM),$(NODE)/node_modules $(VSIX))
	$(BIN)/python -m compileall -q daemon  # the sandbox cannot write bytecode, and would compile the runner each time
	$(BIN)/pytest -q -n 3 --dist loadfile -m '$(MARKS)'

lint: .venv/.installed-dev $(VSCODE)/node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd $(VSCODE) && npm run --silent lint

bench: .venv/.installed-dev
	$(BIN)/python -m tests.benchmarks.first_gain
	$(BIN)/python -m tests.benchmarks.verdicts
	$(BIN)/python -m tests.benchmarks.self_comparison --seeds 1
	$(BIN)/python -m tests.benchmarks.profiles shares
	$(BIN)/python -m tests.benchmarks.profiles demo
	$(BIN)/python -m tests.benchmarks.sdk
	$(BIN)/python -m tests.benchmarks.editor
	$(BIN)/python -m tests.benchmarks.viewers
	$(BIN)/python -m tests.benchmarks.quality
	$(BIN)/python -m tests.benchmarks.algorithms
	$(BIN)/python -m tests.benchmarks.crashes
	$(BIN)/python -m tests.benchmarks.long_life
	$(BIN)/python -m tests.benchmarks.cluster
	$(BIN)/python -m tests.benchmarks.peers

installs: .venv/.installed-dev
	$(BIN)/python -m tests.installing $(FROM)

vsix: $(VSIX)

$(VSIX): $(VSCODE)/node_modules $(VSCODE)/README.md $(wildcard $(VSCODE)/src/*.ts)
	cd $(VSCODE) && npm run --silent package

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.installed

$(NODE)/node_modules $(AGENTS)/node_modules $(VSCODE)/node_modules: %/node_modules: %/package.json
	cd $* && npm install --silent --no-package-lock --ignore-scripts --no-audit --no-fund
	touch $@
