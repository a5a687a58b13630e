# `make demo` and `make test` install all they need. Environments are remade when their pins change.
PYTHON ?= python3
RUN ?= runs/demo
UV_VERSION := 0.14.0
UV := .venv-tools/bin/uv
BIN := .venv/bin
PIN := $(UV) pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate

.PHONY: demo test lint check-robot bench ros docs lock clean-kernels clean

demo: .venv/ready
	$(BIN)/trundle demo -o $(RUN)

test: .venv/ready ros
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# JetPack 6 is Ubuntu 22.04 on aarch64 with Python 3.10, and should never have to compile a dependency.
check-robot: $(UV)
	$(UV) pip compile --quiet pyproject.toml --python-version 3.10 --python-platform aarch64-manylinux_2_35 \
		--only-binary :all: >/dev/null
	@echo "The robot's dependencies resolve for aarch64 and Python 3.10."

bench: .venv/ready
	$(UV) pip install --quiet --python $(BIN)/python --group bench --constraint requirements/dev.txt
	$(BIN)/python -m benchmarks $(ARGS)

ros: .venv-ros/ready
	tools/build_workspace.sh

docs: .venv/ready
	$(BIN)/python tools/settings_page.py > docs/settings.md

lock: $(UV)
	$(PIN) pyproject.toml --group dev -o requirements/dev.txt
	$(PIN) pyproject.toml requirements/ros.in --constraint requirements/dev.txt -o requirements/ros.txt

clean-kernels:
	find src -name '*.nb[ic]' -delete

clean: clean-kernels
	rm -rf .venv .venv-ros .venv-tools build install log

$(UV):
	tools/apt_install.sh python
	$(PYTHON) -m venv .venv-tools
	.venv-tools/bin/pip install --quiet uv==$(UV_VERSION)

.venv/ready: requirements/dev.txt pyproject.toml | $(UV)
	$(UV) venv --quiet --allow-existing --python .venv-tools/bin/python .venv
	$(UV) pip install --quiet --python $(BIN)/python -r requirements/dev.txt --editable .
	touch $@

# Apart from .venv, because the ROS wheels re-execute every Python beside them, and the library must not need them.
.venv-ros/ready: requirements/ros.txt pyproject.toml | $(UV)
	tools/apt_install.sh ros
	$(UV) venv --quiet --allow-existing --python .venv-tools/bin/python .venv-ros
	$(UV) pip install --quiet --python .venv-ros/bin/python -r requirements/ros.txt --editable .
	touch $@
