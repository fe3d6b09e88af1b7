PYTHON ?= python3
DATA ?= mnist norb stl10 nyu ucf101 tiny_imagenet
# A GPU gives other digits, so it is used only when asked for: DEVICE=cuda
DEVICE ?= cpu
VENV_BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
# Inside the conda environment of environment.yml, use that and make no .venv.
ifeq ($(notdir $(CONDA_PREFIX)),replicate-book)
BIN := $(CONDA_PREFIX)/bin
READY :=
else
BIN := $(VENV_BIN)
READY := .venv/ready
endif

.PHONY: help setup lab run book data reproduce test lint bench

help: ## list the targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile

setup: $(READY) ## create .venv with everything

.venv/ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("error: Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@echo "Installing the project and PyTorch. This takes a few minutes, once."
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

# A working copy is made once, and then never replaced: it holds the reader's edits.
WORKING_COPIES := $(patsubst notebooks/%,lab/%,$(wildcard notebooks/*.ipynb))

lab/%.ipynb:
	@mkdir -p lab
	cp notebooks/$*.ipynb $@

lab: setup $(WORKING_COPIES) ## open JupyterLab on working copies of the chapters, in lab/
	$(BIN)/jupyter lab --LabApp.default_url=/lab/tree/lab

run: setup ## execute every notebook on the quick profile, and build that HTML
	$(BIN)/replicate run --profile quick --device $(DEVICE)
	$(BIN)/replicate book --profile quick

book: setup ## build the published edition in _build/html, without training
	$(BIN)/replicate book

data: setup ## fetch the real data sets that are missing
	@for name in $(DATA); do $(BIN)/python data_scripts/fetch_$$name.py || exit; done

# DATA, if it is given, is fetched besides what the chapters need.
reproduce: setup $(if $(filter file,$(origin DATA)),,data) ## run CHAPTERS on the real data, and compare
	$(BIN)/python data_scripts/fetch_for.py $(CHAPTERS) $(SEEDS:%=--seeds %)
	$(BIN)/replicate run $(CHAPTERS) --profile cpu --device $(DEVICE) $(SEEDS:%=-p seeds=%)
	$(BIN)/replicate compare $(CHAPTERS) --strict

test: export OMP_WAIT_POLICY = PASSIVE# two processes share the cores, so idle threads must not spin
test: setup ## run the tests, the notebooks included
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: setup ## ruff on everything, mypy and the floors of imports on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup ## time the library beside its peers; it needs MNIST and Tiny ImageNet
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python benchmarks/speed/run.py $(BENCH)
