PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --prefer-binary --editable

DATA ?= datasets/facades

.PHONY: demo test test-napari checks pytest docs gpu-figures install

demo: install
	$(BIN)/ponoms demo $(ARGS)

# The checks use the time that the tests spend waiting.
test: .venv/.installed-dev
	$(MAKE) --jobs 2 --no-print-directory checks pytest

checks: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mkdocs build --strict

pytest: .venv/.installed-dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

# Qt is too heavy for `make test`. On Linux this needs xvfb-run and Mesa's OpenGL.
test-napari: .venv/.installed-dev
	$(INSTALL) ".[dev,napari]" "napari[pyqt6]"
	$(if $(shell command -v xvfb-run),xvfb-run --auto-servernum) $(BIN)/pytest tests/viewer/real_napari.py $(ARGS)

docs: .venv/.installed-dev
	$(BIN)/python scripts/reference.py
	$(BIN)/mkdocs build --strict

gpu-figures: .venv/.installed-dev
	test "$(DATA)" != datasets/facades -o -d datasets/facades || $(BIN)/ponoms dataset facades
	$(BIN)/python benchmarks/gpu_figures.py "$(DATA)" $(ARGS)

install: .venv/.installed

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/.installed-dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) ".[dev]"
	touch $@ .venv/.installed
