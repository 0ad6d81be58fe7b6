PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS := $(VENV)-peers
JS := client/js
DASHBOARD := aggregator/deniable_aggregator/service/dashboard

.PHONY: demo js test test-windows lint bench clean

demo: $(VENV)/server.installed
	$(BIN)/deniable demo

# Without Node 20 and npm this does nothing, and the JavaScript SDK's tests skip.
HAS_NODE = $(shell command -v npm >/dev/null && node -p 'parseInt(process.versions.node) >= 20' 2>/dev/null)
js: $(if $(filter true,$(HAS_NODE)),$(JS)/node_modules/installed)

# The tests start hundreds of processes, and without cached bytecode each would compile the source.
test: export PYTHONDONTWRITEBYTECODE =
test: $(VENV)/dev.installed js
	$(BIN)/pytest -q -n 3 --dist worksteal -m "not long"

# The SDK's tests on Windows's Python. Needs wine and micromamba.
test-windows:
	PYTHON='$(PYTHON)' .ci/windows

lint: $(VENV)/dev.installed js
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(if $(filter true,$(HAS_NODE)),cd $(JS) && npm run --silent lint)
	$(if $(filter true,$(HAS_NODE)),cd $(DASHBOARD) && $(CURDIR)/$(JS)/node_modules/.bin/biome ci)
	$(BIN)/python -m support.dashboard_types > $(DASHBOARD)/api.d.ts
	$(if $(filter true,$(HAS_NODE)),$(JS)/node_modules/.bin/tsc --project $(DASHBOARD))

# Needs wrk and redis-server. DATA, a folder of tables with counts, adds the accuracy comparison.
bench: export OPENBLAS_NUM_THREADS = 1
bench: $(VENV)/dev.installed $(PEERS)/installed js
	$(BIN)/python -m benchmarks.speed --peers $(PEERS)/bin/python
	$(BIN)/python -m benchmarks.sdk
	$(BIN)/python -m benchmarks.startup
	$(BIN)/python -m benchmarks.growth
	$(BIN)/python -m benchmarks.bounds definitions
	$(BIN)/python -m benchmarks.bounds queries
	$(BIN)/python -m benchmarks.uploads
	$(BIN)/python -m benchmarks.gateway
	$(if $(filter true,$(HAS_NODE)),$(BIN)/python -m benchmarks.javascript)
	$(if $(DATA),$(BIN)/python -m benchmarks.versus --peers $(PEERS)/bin/python --data '$(DATA)')

clean:
	rm -rf $(VENV) $(PEERS) .venv-windows dist $(JS)/node_modules $(JS)/dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Deniable needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra, so that the demo does not wait for the test tools.
$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@

$(PEERS)/installed: benchmarks/peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --requirement $<
	@touch $@

# A machine that cannot reach npm's registry still runs the other tests.
$(JS)/node_modules/installed: $(JS)/package.json
	-cd $(JS) && npm install --silent --ignore-scripts --no-audit --no-fund && touch node_modules/installed
