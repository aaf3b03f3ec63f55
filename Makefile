# Each target sets up what it needs, in .venv.
PYTHON ?= python3
ARGS ?= algo=pg env=cartpole
BIN := .venv/bin

.PHONY: run test lint install benchmark

run: install
	$(BIN)/python -m rlharness $(ARGS)

test: install
	$(BIN)/python -m pytest -q -n 2

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

benchmark: install .venv-peers/installed
	$(BIN)/python -m benchmarks.throughput
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.learning

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

# rejax and gymnax ask for an older JAX than SBX does, and work with the newer one.
.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -r benchmarks/peers.txt
	.venv-peers/bin/pip install --no-deps rejax==0.1.3 gymnax==0.0.9
	touch $@
