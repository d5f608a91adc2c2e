PYTHON ?= python3
BIN := .venv/bin
# The CPU build of torch is all that the tests need, where pip can find one.
TORCH ?= torch==2.13.0

.PHONY: run test lint weights

run: .venv/.installed
	$(BIN)/cartcore app

test: .venv/.installed-for-tests
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-for-tests: .venv/.installed
	$(BIN)/pip install --quiet $(TORCH) --editable ".[test]"
	touch $@

POOL_SLABS ?= 800
FOLDERS := --anatomy $(ANATOMY) --work build/weights
PRETRAIN := $(BIN)/python -m cartcore.training.pretrain $(FOLDERS) --pool-slabs $(POOL_SLABS)

weights: .venv/.installed-for-tests
	$(if $(ANATOMY),,$(error Give ANATOMY, the folder with the two label maps: see docs/training.md))
	$(PRETRAIN) --seed 1 --steps 3000 --knees 120
	$(PRETRAIN) --seed 2 --steps 16000 --knees 400 --start-from build/weights/checkpoint.npz
	$(BIN)/python -m cartcore.training.quantise $(FOLDERS)
	$(BIN)/python -m cartcore.training.pretrain_borders $(FOLDERS)
