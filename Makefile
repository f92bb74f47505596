PYTHON ?= python3
BIN := .venv/bin
PIP_LOCKED := $(BIN)/pip install --quiet --no-compile --constraint requirements.lock
# Where ci/install-packages puts Rust on Ubuntu.
export PATH := /usr/lib/rust-1.97/bin:$(PATH)
RUST := Cargo.toml Cargo.lock $(shell find crates -type f)
SCRIPTS := .ci/run ci/fuzz ci/install-packages ci/nightly crates/fuzz/instrument

.PHONY: test-dashboard-and-compile demo-packages
.PHONY: setup packages demo test lint test-rust test-python test-install test-faults fuzz soak
.PHONY: test-manual test-products bench bench-more bench-gate endurance results reference clean
.NOTPARALLEL:

setup: packages .venv/pqdns.stamp

packages:
	@ci/install-packages

.venv/locked.stamp: requirements.lock
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	@touch $@

.venv/pqdns.stamp: .venv/locked.stamp pyproject.toml ci/hatch_build.py $(RUST)
	cargo build --release --locked --workspace
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@

# Only what the demo needs: no importer, dashboard, other products or tools for development.
.venv/demo.stamp: requirements.lock pyproject.toml ci/hatch_build.py $(RUST)
	$(PYTHON) -m venv .venv
	$(PIP_LOCKED) hatchling editables
	@echo "Compiling the Rust programs takes a few minutes."
	PQDNS_DEMO_ONLY=1 $(PIP_LOCKED) --no-build-isolation --editable .
	@touch $@

demo-packages:
	@ci/install-packages --demo

demo: $(if $(wildcard .venv/locked.stamp),setup,demo-packages .venv/demo.stamp)
	$(BIN)/pqdns run scenarios/demo.yaml

# pytest comes last, since it ends by saying what was skipped or left out.
test: lint test-dashboard-and-compile test-rust test-python

# The browser's tests leave a core idle. If compiling fails, test-rust says so.
test-dashboard-and-compile: setup
	nice -n 19 cargo test --release --locked --workspace --no-run --quiet & \
	$(NPM) test; status=$$?; wait; exit $$status

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	cargo fmt --all --check
	cargo clippy --release --locked --workspace --all-targets --all-features -- -D warnings
	shellcheck $(SCRIPTS)

test-rust: setup
	cargo test --release --locked --workspace

# Three files at a time, since cells mostly wait for their links.
test-python: setup
	$(BIN)/pytest --numprocesses 3 --dist loadfile

# Installs a wheel and a git URL into clean environments. It downloads their dependencies.
test-install: setup
	$(BIN)/pytest -m install

# Every fault trial and every limit. `make test` has a few of them.
test-faults: setup
	$(BIN)/pytest -m 'faults or not faults' testbed/tests/faults

# Every resolver with every server. The first time, it builds PowerDNS Recursor.
test-products: setup
	$(BIN)/pytest -m products

# Every command in the manual, with the long ones made smaller. `make test` runs the quick ones.
test-manual: setup
	$(BIN)/pytest -m manual testbed/tests/manual

# Ten minutes for each parser.
fuzz: setup
	ci/fuzz

# Ten minutes, with every transport side by side.
soak: setup
	$(BIN)/python ci/bench/soak.py

# The table of docs/performance.md. It takes 30 minutes, on an idle machine.
bench: setup
	@ci/install-packages ci/bench/packages.txt
	$(BIN)/python ci/bench/peers.py

# What that table leaves out. One that misses its target does not stop the rest.
bench-more: setup
	@ci/install-packages ci/bench/packages.txt
	-$(BIN)/python ci/bench/algorithms.py
	-$(BIN)/python ci/bench/api.py
	-$(BIN)/python ci/bench/cells.py
	-$(BIN)/python ci/bench/importing.py
	-$(BIN)/python ci/bench/long_replay.py
	-$(BIN)/python ci/bench/misses.py
	-$(BIN)/python ci/bench/scale.py
	-$(BIN)/python ci/bench/sidecar.py
	-$(BIN)/python ci/bench/signer.py --signer testbed/pqdns/_native/pqdns-signer
	-$(BIN)/python ci/bench/watching.py

# A matrix of 1,000 cells that is killed three times, and then a replay of two hours.
endurance: setup
	$(BIN)/python ci/bench/endurance.py matrix
	$(BIN)/python ci/bench/endurance.py replay

# Tries the regression gate on real faults, and on none. It measures for over half an hour.
bench-gate: setup
	$(BIN)/python ci/bench/gate.py

# Measures the results in scenarios/results again, on an idle machine and from a clean checkout.
results: setup
	$(BIN)/python ci/results.py

# Rewrites what is generated from the scenario model and the routes.
reference: setup
	$(BIN)/python ci/reference.py
	$(BIN)/python -m pqdns_api.openapi >api/openapi.json

include ci/cluster/cluster.mk dashboard/dashboard.mk

clean:
	rm -rf .venv target dist dashboard/dist dashboard/node_modules testbed/pqdns/_native
