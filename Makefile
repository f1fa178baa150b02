PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/uv/bin/uv)
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install run test test-services faults lint bench

run: $(INSTALLED)
	$(BIN)/regua run

install: $(INSTALLED)

test: $(INSTALLED)
	$(BIN)/pytest -q -n auto --maxprocesses 4

# Real servers and clean installs. A test whose service is missing skips, unless CI is set.
test-services: $(INSTALLED)
	UV=$(abspath $(UV)) $(BIN)/pytest -q -m service

faults: $(INSTALLED)
	$(BIN)/python -m tests.faults.harness $(SEED)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src/regua
	$(BIN)/lint-imports --no-cache

# For some rows alone, or smaller: make bench ROWS="http memory" SCALE=0.1
bench: $(INSTALLED)
	UV=$(abspath $(UV)) $(BIN)/python -m benchmarks $(ROWS) --scale $(or $(SCALE),1)
	$(if $(ROWS)$(SCALE),,$(BIN)/python -m benchmarks.pages)

$(INSTALLED): pyproject.toml | $(UV)
	$(UV) sync --python $(PYTHON)
	touch $@

.tools/uv/bin/uv:
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet --disable-pip-version-check 'uv>=0.9,<1'
