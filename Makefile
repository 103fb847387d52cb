PYTHON ?= python3
INSTALL := .venv/bin/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: setup run test gpu-check

# What the main job needs, and no more.
run: .venv/installed-main
	.venv/bin/python train.py experiment=window2

# Every extra, and the development tools.
setup: .venv/installed-all

test: setup
	.venv/bin/python -m pytest -n 2 --dist worksteal

# The GPU's tests and timings, as two tables.
gpu-check: setup
	.venv/bin/python scripts/gpu_check.py

# A virtual environment doesn't survive a move, so this file says where it was made.
ifneq ($(shell cat .venv/place 2>/dev/null),$(CURDIR))
.PHONY: .venv/place
endif

.venv/place:
	$(PYTHON) -m venv --clear .venv
	echo "$(CURDIR)" > $@

.venv/installed-main: .venv/place pyproject.toml constraints.txt
	$(INSTALL) -e .
	touch $@

.venv/installed-all: .venv/place pyproject.toml constraints.txt
	$(INSTALL) -e ".[dev]"
	touch $@ .venv/installed-main
