PYTHON ?= python3
BIN := .venv/bin

DATA ?= datasets/facades

.PHONY: demo test gpu-figures install

demo: install
	$(BIN)/ponoms demo $(ARGS)

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

gpu-figures: install
	test "$(DATA)" != datasets/facades -o -d datasets/facades || $(BIN)/ponoms dataset facades
	$(BIN)/python benchmarks/gpu_figures.py "$(DATA)" $(ARGS)

install: .venv/.installed

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[dev]"
	touch $@
