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

# The rounds that made the shipped weights, from those of version 0.2.0.
WORK := build/weights
TRAIN = $(BIN)/python -m cartcore.training.$(1) --anatomy $(ANATOMY)
ROUND := --bfloat16 --batch-size 8 --crop-px 192 --learning-rate 1e-3 --pool-slabs 240

weights: .venv/.installed-for-tests
	$(if $(ANATOMY),,$(error Give ANATOMY, the folder with the OAI label maps: see docs/training.md))
	mkdir -p $(WORK)
	git show 01a78a5:cartcore/network/unet.onnx > $(WORK)/start.onnx
	$(call TRAIN,pretrain) $(ROUND) --steps 5000 --knees 70 --start-from $(WORK)/start.onnx --out $(WORK)/first.onnx
	$(call TRAIN,pretrain) $(ROUND) --steps 11300 --knees 120 --start-from $(WORK)/first.onnx --out $(WORK)/second.onnx
	$(BIN)/python -m cartcore.training.blend $(WORK)/first.onnx $(WORK)/second.onnx --out $(WORK)/unet.onnx
	$(call TRAIN,quantise) --source $(WORK)/unet.onnx --out $(WORK)/unet-int8.onnx
