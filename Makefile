PYTHON ?= python3

.PHONY: test
test: .venv/installed
	.venv/bin/python -m pytest -q

.venv/installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install -q -e '.[test]'
	touch $@
