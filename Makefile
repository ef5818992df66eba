# Every target sets up the virtual environment that it needs.
PYTHON ?= $(shell for name in python3 python3.12 python3.13 python3.14; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test test-lowest lint docs notebooks refresh-notebooks calibration benchmark constraints

demo: $(READY)
	$(BIN)/bayesprov demo

test: $(READY)
	$(BIN)/python -m pytest -q -n 2

# The tests on the oldest version of each dependency that pyproject.toml allows.
# Those use features of their own dependencies that are deprecated by now.
test-lowest: $(READY)
	$(BIN)/python -m pip install -q uv
	$(BIN)/uv venv -q --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip compile -q --resolution lowest-direct pyproject.toml -o .venv-lowest/pins.txt
	$(BIN)/uv pip install -q --python .venv-lowest -c .venv-lowest/pins.txt -e ".[dev]"
	.venv-lowest/bin/python -m pytest -q -n 2 -W ignore::DeprecationWarning

docs: $(READY)
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[docs]"
	$(BIN)/python -m zensical build --clean --strict
	@echo "Open site/index.html. For its search, serve it: $(BIN)/python -m zensical serve"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

notebooks: $(READY)
	$(BIN)/python notebooks/run.py

refresh-notebooks: $(READY)
	$(BIN)/python notebooks/run.py --refresh

calibration: $(READY)
	$(BIN)/python -m pytest -q -n 2 -m slow

benchmark: $(READY)
	$(BIN)/python -m benchmarks.sampler
	$(BIN)/python -m benchmarks.calls
	$(BIN)/python -m benchmarks.processes
	$(BIN)/python -m benchmarks.reading
	$(BIN)/python -m benchmarks.gee

$(READY): pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "bayesprov needs Python 3.12 or newer. Name it with PYTHON=."; exit 1; }
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[dev]"
	touch $@

constraints:
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt
