# Each target sets up what it needs, in .venv.
PYTHON ?= python3
ARGS ?= algo=pg env=cartpole
BIN := .venv/bin

.PHONY: run test lint install benchmark results

run: .venv/installed
	$(BIN)/python -m rlharness $(ARGS)

test: .venv/installed-dev .venv-clients/installed
	$(BIN)/python -m pytest -q -n 2

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

benchmark: .venv/installed-dev .venv-peers/installed
	$(BIN)/python -m benchmarks.targets
	$(BIN)/python -m benchmarks.throughput wide
	$(BIN)/python -m benchmarks.costs
	$(BIN)/python -m benchmarks.workers
	$(BIN)/python -m benchmarks.scaling
	$(BIN)/python -m benchmarks.cluster
	$(BIN)/python -m benchmarks.buffers
	$(BIN)/python -m benchmarks.kills
	$(BIN)/python -m benchmarks.studies

results: .venv/installed-dev .venv-peers/installed
	$(BIN)/python -m benchmarks.results
	$(BIN)/python -m benchmarks.learning
	$(BIN)/python -m benchmarks.games

install: .venv/installed

.venv/installed: requirements.txt requirements-serve.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install -r requirements-dev.txt
	touch $@

# Real clients for the tests. tritonclient pins a package that ONNX needs a newer version of.
.venv-clients/installed: Makefile
	$(PYTHON) -m venv .venv-clients
	.venv-clients/bin/pip install 'tritonclient[http]==2.76.0'
	if command -v npm; then npm install --prefix .venv-clients --ignore-scripts --no-audit onnxruntime-web@1.31.1; fi
	touch $@

.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -r benchmarks/peers.txt
	touch $@
