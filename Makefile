# Each target sets up .venv by itself, with only what it needs, from Python 3.11 to 3.13.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: book figures test test-slow lint sync bench bench-ppo gpu-wheels gpu-check constraints

book: .venv/.book  ## Pass options like this: make book ARGS="error_bound --profile smoke"
	$(BIN)/linmem build $(ARGS)

figures: book  ## The README's.
	cp $(addprefix _build/figures/,$(notdir $(wildcard book/figures/*.png))) book/figures

# Idle threads spin, so tests that run side by side get one thread each.
test test-slow: export PJRT_NPROC = 1
test test-slow: export OPENBLAS_NUM_THREADS = 1

test: .venv/.installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

test-slow: .venv/.installed  ## Whole books from nothing, and the first release's notebooks.
	$(BIN)/pytest --numprocesses 2 -m slow $(ARGS)
	@# The filters' exact arithmetic must survive the compiler's default flags too.
	XLA_FLAGS= $(BIN)/pytest --numprocesses 2 tests/memory/test_bayes.py tests/memory/test_fast_paths.py

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/linmem sync --check

sync: .venv/.book
	$(BIN)/linmem sync $(ARGS)

bench: .venv/.book  ## OTHER=path also times the commands of another checkout.
	$(BIN)/pip install --quiet -c constraints.txt -e ".[bench]"
	$(BIN)/python benchmarks/filtering.py
	$(BIN)/python benchmarks/evaluation.py
	$(BIN)/python benchmarks/training.py
	$(BIN)/python benchmarks/streaming.py $(OTHER)
	$(BIN)/python benchmarks/commands.py $(OTHER)

bench-ppo: .venv/.book  ## The peer needs PyTorch, so it gets an environment of its own.
	$(PYTHON) -m venv .venv/peer
	.venv/peer/bin/pip install --quiet torch==2.13.0 stable-baselines3
	$(BIN)/python benchmarks/ppo.py .venv/peer/bin/python

GPU_PYTHON ?= 3.12
gpu-wheels:  ## What gpu-check needs on a Linux machine that has only JAX, and that Python.
	$(PYTHON) -m pip download --quiet --no-deps --only-binary=:all: --dest .wheels \
		--python-version $(GPU_PYTHON) --platform manylinux_2_28_x86_64 \
		--platform manylinux_2_27_x86_64 --platform manylinux2014_x86_64 \
		-c constraints.txt -r benchmarks/gpu_wheels.txt

gpu-check:  ## Uses $(PYTHON) and its JAX, with .wheels if they are there. It needs no network.
	test ! -d .wheels || $(PYTHON) -m pip install --quiet --no-index --no-deps --upgrade \
		--target _build/site .wheels/*.whl
	PYTHONPATH=lib:_build/site $(PYTHON) benchmarks/gpu_check.py $(ARGS)

constraints:  ## Needs uv.
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev --extra bench pyproject.toml -o constraints.txt

.venv/.installed: .venv/.book  # With the tools for tests and lint.
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	@touch $@

.venv/.book: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
		"linmem needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv; the first time takes a few minutes."
	$(BIN)/pip install --quiet -c constraints.txt -e .
	@touch $@
