# The targets are implemented in tools/ and described in docs/toolchain.md.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: help venv up guests guest-setup down test lint e2e soak bench pulumi lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:/ && NF == 2 { printf "make %-11s %s\n", $$1, $$2 }' Makefile

up: ## Set up everything, start the sandbox, and build the cluster of stacks/dev.yaml on it
guests: ## The same with nodes that boot, and SSH to one; needs Linux and root
down: ## Destroy those clusters and stop the sandboxes
test: ## Run the unit tests; needs only Python
e2e: ## Run the real engine against a sandbox
soak: ## Run every end-to-end test, including those too slow for CI
bench: ## Benchmark against Heat, OpenTofu and direct API calls
pulumi: ## Only install Pulumi into .venv
guest-setup: ## Only install the system packages and build the images that guests need

up guests guest-setup down test e2e soak bench pulumi: venv
	@exec $(BIN)/python -m tools $@ $(ARGS)

lint: venv ## Check style, types and imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

lock: venv ## Update uv.lock, requirements.txt and the sandbox's lock file
	$(BIN)/uv lock $(ARGS)
	$(BIN)/uv export --quiet --frozen --no-dev --no-hashes --no-annotate --output-file requirements.txt
	$(BIN)/uv pip compile --quiet --universal --no-annotate --custom-compile-command 'make lock' $(ARGS) \
		--python-version "$$($(BIN)/python -c 'from oscluster.sandbox.interpreter import PYTHON_VERSION as v; print(v)')" \
		oscluster/sandbox/requirements.in --output-file oscluster/sandbox/requirements.lock

venv: ## Only create or update .venv
	@exec $(PYTHON) tools/bootstrap.py
