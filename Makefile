# `make demo` and `make test` install all they need. Environments are remade when their pins change.
# ONNX Runtime and GTSAM have no build for a later Python. A Jetson has only its own, which is older.
export PYTHON ?= $(firstword $(shell command -v python$(file <.python-version)) python3)
RUN ?= runs/demo
SCENARIO ?= gazebo
# As on a robot, the nodes run on an older one. This has Gazebo's modules, and TensorRT 10.3's.
ROS_PYTHON := 3.11
UV_VERSION := 0.14.1
TORCH_VERSION := 2.16.0
TENSORRT_VERSIONS := 10.3.0 11.5.0.63
TENSORRT_RTX := tensorrt-rtx-cu13-libs==1.7.1.116 tensorrt-rtx-cu13-bindings==1.7.1.116
UV := .venv-tools/bin/uv
BIN := .venv/bin
PIN := $(UV) pip compile --quiet --upgrade --universal --python-version 3.10 --no-header --no-annotate

# Without bytecode, every process that may not write it takes seconds to start.
export UV_COMPILE_BYTECODE := 1

DATA ?= ../shared/data
MODELS := src/trundle/data/models

.PHONY: street district actions gazebo gazebo-setup lint-deployment demo test kernels lint check-robot bench ros docs lock clean

demo: .venv/ready
	$(BIN)/trundle demo -o $(RUN)

# Three workers on two cores, since the ROS tests mostly wait. ALL=1 adds the long ones, as CI does.
test: .venv/training .venv/tensorrt ros kernels
	tools/apt_install.sh browser
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(if $(ALL),,-m "not long") $(ARGS)

# Once, rather than in each worker.
kernels: .venv/ready .venv-ros/ready
	$(BIN)/python -m compileall -q src/trundle
	for venv in .venv $(if $(ALL),.venv-ros); do $$venv/bin/python -c 'from trundle.warmup import warm_all; warm_all()' || exit; done

lint: .venv/training
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# JetPack 6 is Ubuntu 22.04 on aarch64 with Python 3.10, and should never have to compile a dependency.
check-robot: $(UV)
	$(UV) pip compile --quiet pyproject.toml --extra gpu --python-version 3.10 --python-platform aarch64-manylinux_2_35 \
		--only-binary :all: >/dev/null
	@echo "The robot's dependencies resolve for aarch64 and Python 3.10."

# Apt's versions are not pinned (DL3008), since ROS's archive keeps only the latest.
lint-deployment: .venv/ready .venv-lint/ready
	$(BIN)/hadolint --ignore DL3008 docker/*.Dockerfile
	.venv-lint/bin/docker-compose --file docker/compose.yaml --profile '*' config --quiet
	.venv-lint/bin/shellcheck --exclude SC1090,SC1091,SC2016 docker/*.sh tools/*.sh .ci/run

bench: .venv-bench/ready ros
	.venv-bench/bin/python -m compileall -q src/trundle
	.venv-bench/bin/python -m benchmarks $(ARGS)

ros: .venv-ros/ready
	tools/build_workspace.sh

gazebo-setup: ros .venv-gazebo/ready
	.venv-ros/bin/trundle world $(SCENARIO) -o .venv-gazebo/world
	.venv-ros/bin/python -c 'from trundle.warmup import warm_all; warm_all()'

gazebo: RUN = runs/gazebo
gazebo:
	@test -d .venv-gazebo/world || { echo "Run make gazebo-setup first." >&2; exit 2; }
	tools/in_workspace.sh python tools/launcher.py gazebo.launch.xml "world:=$(CURDIR)/.venv-gazebo/world" "run:=$(RUN)"

# $(call retrain,NAME,TRAINING,PICTURES,METHODS): ships the last method's model, and leaves all in runs/models.
define retrain
$(BIN)/trundle model train $2 -o runs/models/$1-plain.onnx
$(BIN)/trundle model optimize runs/models/$1-plain.onnx --data $3 -o runs/models/$1-float.onnx
for method in $4; do $(BIN)/trundle model quantize runs/models/$1-float.onnx --method $$method --data $3 \
	-o runs/models/$1-$$method.onnx || exit; done
cp runs/models/$1-$(lastword $4).onnx $(MODELS)/$1.onnx
endef

street: .venv/training
	mkdir -p runs/models
	{ echo "root: $(abspath $(DATA))"; cat $(MODELS)/street.yaml; } > runs/models/street.yaml
	$(call retrain,street,runs/models/street.yaml --epochs 36 --teacher facebook/dinov2-small \
		--terms "Trained on CamVid and on parts of LabelMeFacade and Cityscapes: for non-commercial research only." \
		,runs/models/street.yaml,histogram qat)
	TRUNDLE_DATA=$(DATA) $(BIN)/python -m benchmarks.segmentation $(patsubst %,runs/models/street-%.onnx,float histogram qat)

district: .venv/training
	$(BIN)/python -m trundle.sim.photos runs/photos
	$(call retrain,district,runs/photos/train runs/photos/trainannot --val runs/photos/val runs/photos/valannot \
		--classes runs/photos/classes.json --size 256x160 --width 24 --backbone none --epochs 20,runs/photos/train,histogram)
	$(BIN)/trundle model evaluate district --data runs/photos/test --labels runs/photos/testannot

actions: .venv/training
	$(BIN)/trundle model actions train $(DATA)/actions -o $(MODELS)/actions.npz

docs: .venv/ready
	$(BIN)/python tools/settings_page.py > docs/settings.md

lock: $(UV)
	$(PIN) pyproject.toml --extra sumo --group dev -o requirements/dev.txt
	$(PIN) pyproject.toml requirements/ros.in --constraint requirements/dev.txt -o requirements/ros.txt

clean:
	find src -name '*.nb[ic]' -delete
	rm -rf .venv .venv-bench .venv-ros .venv-gazebo .venv-lint .venv-tools build install log

$(UV):
	tools/apt_install.sh python
	$(PYTHON) -m venv .venv-tools
	.venv-tools/bin/pip install --quiet uv==$(UV_VERSION)

.venv/ready: requirements/dev.txt pyproject.toml | $(UV)
	$(UV) venv --quiet --allow-existing --python .venv-tools/bin/python .venv
	$(UV) pip install --quiet --python $(BIN)/python -r requirements/dev.txt --editable .
	touch $@

# With pip, which unlike uv can take a CPU build from the machine's own package settings.
.venv/training: .venv/ready
	.venv-tools/bin/pip --python $(BIN)/python install --quiet torch==$(TORCH_VERSION)
	touch $@

# For tests only: TensorRT-RTX builds engines with no GPU, and the others' bindings show which names exist.
.venv/tensorrt: .venv/ready | .venv-ros/ready
	$(UV) pip install --quiet --python $(BIN)/python --no-deps --target $@-rtx $(TENSORRT_RTX)
	for version in $(TENSORRT_VERSIONS); do $(UV) pip install --quiet --python .venv-ros/bin/python --no-deps \
		--target $@-$${version%%.*} tensorrt-cu12-bindings==$$version || exit; done
	touch $@

# OMPL and KISS-ICP have no build for the latest Python.
.venv-bench/ready: requirements/dev.txt pyproject.toml | $(UV)
	$(UV) venv --quiet --allow-existing --no-project --python $(ROS_PYTHON) .venv-bench
	.venv-tools/bin/pip --python .venv-bench/bin/python install --quiet torch==$(TORCH_VERSION)
	$(UV) pip install --quiet --python .venv-bench/bin/python -r requirements/dev.txt --group bench --editable .
	touch $@

.venv-lint/ready:
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv-lint --override-channels --channel conda-forge \
		docker-compose shellcheck >/dev/null
	touch $@

.venv-gazebo/ready: tools/install_gazebo.sh | .venv-ros/ready
	tools/install_gazebo.sh
	touch $@

# Apart from .venv, because the ROS wheels re-execute every Python beside them, and the library must not need them.
.venv-ros/ready: requirements/ros.txt pyproject.toml | $(UV)
	$(UV) venv --quiet --allow-existing --no-project --python $(ROS_PYTHON) .venv-ros
	PYTHON=.venv-ros/bin/python tools/apt_install.sh ros
	$(UV) pip install --quiet --python .venv-ros/bin/python -r requirements/ros.txt --editable .
	touch $@
