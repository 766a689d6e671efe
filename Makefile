PYTHON ?= python3
# Relative, because the folder's own path may have a space.
BIN := .venv/bin
# Each stamp says that an extra of pyproject.toml is installed.
READER := .venv/book.installed
DEVELOPER := .venv/dev.installed

# Kernels are started by name, so the environment's own Python has to come first.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: help book lab check test test-newest lint notebooks paper seeds bench lock clean

help: ## List these commands
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{ printf "make %-12s %s\n", $$1, $$2 }'

# One process a core, each with one thread. Outputs are stored as nbval will make them.
book check test notebooks seeds: export OMP_NUM_THREADS = 1
book check test notebooks seeds: export OPENBLAS_NUM_THREADS = 1
book check test test-newest notebooks paper seeds: export TQDM_DISABLE = 1

book: $(READER) ## Build _build/html, running only the chapters that have changed
	@$(BIN)/jupyter-book build . --warningiserror --nitpick --keep-going --all --quiet

# Containers often run as root. The server still asks for its token.
lab: $(READER) ## Open the notebooks in JupyterLab
	$(BIN)/jupyter lab chapters/start/welcome.ipynb --ServerApp.root_dir=. --allow-root

PYTEST := $(BIN)/pytest --quiet -n auto --maxprocesses 4
RUFF := $(BIN)/ruff check . && $(BIN)/ruff format --check .
check: $(DEVELOPER) ## Run Ruff and the quick unit tests
	$(RUFF)
	$(PYTEST) --dist worksteal tests -m "not slow and not deep"

ifdef CHAPTER
NOTEBOOKS = $(or $(wildcard chapters/*/$(CHAPTER).ipynb),$(error There is no chapter "$(CHAPTER)"))
TESTS := tests/book -k "$(CHAPTER)"
test: export SGDBOOK_LAB_CHAPTER = $(CHAPTER)
else
NOTEBOOKS := chapters
TESTS := tests $(if $(ALL),tests/installation.py -k "not newest")
endif
test: $(DEVELOPER) ## Run the unit tests and every notebook. CHAPTER=name: only one. ALL=1: all that CI runs
	$(PYTEST) --dist worksteal $(TESTS) -m "not $(if $(ALL),subsumed,deep)"
	$(PYTEST) --dist loadscope $(NOTEBOOKS) -W default \
		--nbval --nbval-current-env --nbval-cell-timeout 600 --nbval-sanitize-with tests/nbval.cfg

test-newest: $(DEVELOPER) ## Install the library with the newest dependencies, and test it
	$(BIN)/pytest tests/installation.py -k newest

lint: $(DEVELOPER) ## Run Ruff and mypy
	$(RUFF)
	$(BIN)/mypy

notebooks: $(READER) ## Refresh the stored outputs and the generated pages. Takes CHAPTER=name
	$(BIN)/python -m sgdbook refresh $(CHAPTER)

paper: $(READER) ## Record the experiments of CHAPTER=name at the paper's scale
	$(BIN)/python -m sgdbook paper $(CHAPTER)

seeds: $(READER) ## Check every claim on 20 seeds. Takes CHAPTER=name
	$(BIN)/python tests/seeds.py $(CHAPTER)

bench: $(DEVELOPER) ## Time the library, or only CASES=names. CASES=figures times the sliders
	$(BIN)/python tests/benchmarks/$(if $(filter figures,$(CASES)),figures.py $(CHAPTER),run.py $(CASES))

LOCK := uv pip compile pyproject.toml --universal --python-version 3.11 --no-header --no-annotate --quiet
lock: ## Pin the dependencies, with uv. UPGRADE=--upgrade takes the newest
	$(LOCK) --all-extras --output-file constraints.txt $(UPGRADE)
	$(LOCK) --resolution lowest-direct --output-file tests/constraints-oldest.txt $(UPGRADE)

clean: ## Delete the built book, and the outputs that are kept for it
	rm -rf _build dist

$(DEVELOPER): $(READER)
.venv/%.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "sgdcurves needs Python 3.11 or newer: make PYTHON=python3.11")'
	@echo "Installing the $* extra into .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --constraint constraints.txt hatchling editables
	@$(BIN)/pip install --quiet --constraint constraints.txt --no-build-isolation --editable '.[$*]'
	@touch $@
