PYTHON ?= python3
# The version that the tests run on. Set it to another, or to an index's CPU or CUDA build, as you like.
TORCH ?= torch==2.13.0
BIN := .venv/bin
# Each test process computes on one core. Many tests start Python, which should not compile alloop each time.
# glibc is told to keep the memory that is freed, since asking the kernel for it again is slow.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=1073741824 \
	$(BIN)/pytest

.PHONY: install demo quick test lint docs bench

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet '$(TORCH)' uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/alloop demo $(ARGS)
	@echo 'For `alloop` to be found in this shell, first run `source $(BIN)/activate`.'

test: install
	tests/install-browser $(BIN)/python
	$(PYTEST) -n 2 --dist loadgroup $(ARGS)

quick: install
	$(PYTEST) -q $(addprefix tests/,store/test_pool_and_log.py \
		evaluation/test_metric_intervals.py evaluation/test_estimated_gain.py acquisition/test_scores.py \
		files/test_read_write.py test_interface.py)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: install
	$(BIN)/python docs/generate.py

# alloop beside its peers, then on a million items. docs/results.md says what DATA holds.
bench: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --requirements benchmarks/requirements.txt
	$(BIN)/python benchmarks/speed.py --data '$(DATA)'
	$(BIN)/python benchmarks/scale.py --data '$(DATA)'
