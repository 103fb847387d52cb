PYTHON ?= python3
STAMP := .venv/installed

.PHONY: setup run test

setup: $(STAMP)

run: setup
	.venv/bin/python train.py experiment=window2

test: setup
	.venv/bin/python -m pytest -n 2

# A virtual environment doesn't survive a move, so the stamp says where it was made.
ifneq ($(shell cat $(STAMP) 2>/dev/null),$(CURDIR))
.PHONY: $(STAMP)
CLEAR := --clear
endif

$(STAMP): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(CLEAR) .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[dev]"
	echo "$(CURDIR)" > $@
