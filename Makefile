PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: install demo test test-slow lint lerobot lerobot-v21 bench

install: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 14) or sys.exit("Foldline needs Python 3.11 to 3.13. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv. This takes a few minutes, once."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check $(INSTALL_FLAGS) --constraint constraints.txt --editable '.[dev]'
	@touch $@

demo: $(READY)
	$(BIN)/foldline demo

# Two processes fill two cores, so more threads in each would only wait on one another.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

test: $(READY)
	$(PYTEST) -m "not slow"

test-slow: $(READY)
	$(PYTEST) -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY) .venv-newton/.installed
	$(BIN)/python -m scripts.bench

.venv-newton/.installed:
	$(PYTHON) -m venv .venv-newton
	.venv-newton/bin/python -m pip install --quiet --disable-pip-version-check newton==1.9.0 warp-lang==1.20.1
	@touch $@

# LeRobot's pins conflict with ours, so the tests that train with it need an environment of its own.
LEROBOT_PYTHON ?= python3.12
lerobot: .venv-lerobot/.installed

.venv-lerobot/.installed:
	$(LEROBOT_PYTHON) -m venv .venv-lerobot
	.venv-lerobot/bin/python -m pip install --quiet --disable-pip-version-check uv
	.venv-lerobot/bin/uv pip install --quiet --python .venv-lerobot/bin/python 'lerobot[training]==0.6.1'
	@touch $@

# The last LeRobot that reads v2.1. Its torchvision cannot open video with the newest PyAV.
lerobot-v21: .venv-lerobot-v21/.installed

.venv-lerobot-v21/.installed: .ci/lerobot-v21-unused.txt
	$(LEROBOT_PYTHON) -m venv .venv-lerobot-v21
	.venv-lerobot-v21/bin/python -m pip install --quiet --disable-pip-version-check uv
	.venv-lerobot-v21/bin/uv pip install --quiet --python .venv-lerobot-v21/bin/python --excludes $< lerobot==0.3.3 'av<16'
	@touch $@
