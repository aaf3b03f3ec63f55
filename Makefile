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
	$(BIN)/python -m benchmarks.costs
	$(BIN)/python -m benchmarks.learning

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -r benchmarks/peers.txt
	touch $@
