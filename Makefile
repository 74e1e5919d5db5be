PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: verify test lint report try

# The main job. More options go in ARGS, as in: make verify ARGS="--heavy"
verify: $(INSTALLED)
	$(BIN)/pytest claims/ -n auto $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest tests/ -n auto $(ARGS)

# The suite on the newest allowed releases, or ARGS="--with NAME==VERSION", against the pinned ones.
try: $(INSTALLED)
	$(BIN)/claimsuite try $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Takes no options: the committed report comes from a full run on the usual weights.
report: $(INSTALLED)
	PYTEST_ADDOPTS= $(BIN)/pytest claims/ -n auto --robustness
	cp reports/latest/report.md reports/VERIFICATION.md

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e ".[dev]" >&2
	touch $@
