PYTHON ?= python3
FLINK_PYTHON ?= python3.13
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/pytest -n auto --dist worksteal --ignore tests/stack
PLUGINS := tap-gitlab-st target-sensorsdata

.PHONY: demo sandbox test test-all lint bench generated

demo: $(VENV)/.sandbox  ## Run the real pipe between two stand-in servers
	@$(BIN)/python -m tests.support.demo

sandbox: $(VENV)/.sandbox  ## Start the stand-ins, to try a config of your own
	@$(BIN)/python -m tests.support.sandbox $(ARGS)

test: $(VENV)/.dev  ## The quick tests, which need only Python
	$(PYTEST) -m "not slow" $(ARGS)

test-all: test test-slow test-stack  ## Every test; needs Java and PostgreSQL

.PHONY: test-slow test-stack bench-engines
test-slow: $(VENV)/.dev  ## Meltano, the manual's shell recipes, and long or large runs
	$(PYTEST) -m slow $(ARGS)

test-stack: $(VENV)/.stack $(VENV)/.flink
	$(BIN)/pytest tests/stack $(ARGS)

lint: $(VENV)/.stack
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	for plugin in $(PLUGINS); do $(BIN)/lint-imports --no-logo $$plugin/pyproject.toml || exit; done

bench: $(VENV)/.dev  ## Time both commands beside their peers
	$(BIN)/python -m bench $(ARGS)

bench-engines: $(VENV)/.stack $(VENV)/.flink  ## Time Spark and Flink beside the plain target
	$(BIN)/python -m bench engines $(ARGS)

generated: $(VENV)/.dev  ## Rewrite meltano.yml's settings, each plugin.yml and the tables in docs/
	$(BIN)/python -m tests.support.generated

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Both plugins, and the packages that the stand-in servers need.
$(VENV)/.sandbox: $(PLUGINS:%=%/pyproject.toml) requirements/runtime.txt requirements/sandbox.txt \
		| $(BIN)/python
	$(PIP) -r requirements/runtime.txt -r requirements/sandbox.txt $(PLUGINS:%=-e ./%)
	@touch $@

$(VENV)/.dev: $(VENV)/.sandbox requirements/dev.txt
	$(PIP) -r requirements/runtime.txt -r requirements/dev.txt
	@touch $@

$(VENV)/.stack: $(VENV)/.dev requirements/stack.txt
	$(PIP) -r requirements/stack.txt
	@touch $@

# PyFlink needs an older pyarrow than Spark, and Python 3.13 at most.
$(VENV)/.flink: target-sensorsdata/pyproject.toml requirements/flink.txt | $(BIN)/python
	$(FLINK_PYTHON) -m venv $(VENV)/flink
	$(subst $(BIN),$(VENV)/flink/bin,$(PIP)) -r requirements/runtime.txt -r requirements/flink.txt \
		-e "./target-sensorsdata[flink,postgres]"
	@touch $@
