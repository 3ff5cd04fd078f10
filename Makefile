# A front for CMake and scripts/. CONTRIBUTING.md describes the targets and options.

BUILD ?= build
RUNTIME ?= on
WERROR ?= on
PACKAGES ?= on
JOBS ?= $(shell nproc)
TEST_WORKERS ?= 3
FUZZ_SECONDS ?= 600
# Not taken from the environment, where PYTHON is often set for other programs.
PYTHON =
ONLY =
SINCE = HEAD
GPU =
VERBOSE =

COMMA := ,
VENV := $(CURDIR)/.venv
TORCH_PYTHON := $(if $(PYTHON),$(shell command -v '$(PYTHON)'),$(VENV)/bin/python)
ifeq ($(TORCH_PYTHON),)
$(error PYTHON=$(PYTHON) is not a program)
endif
NEEDS_VENV := $(if $(PYTHON)$(filter off,$(RUNTIME)),,yes)

packages = $(if $(filter off,$(PACKAGES)),,scripts/install-packages.sh $1)
configure = scripts/configure.sh '$1' -DMUSTER_WERROR=$(WERROR) $2
OPTIONS := -DMUSTER_RUNTIME=$(RUNTIME) -DMUSTER_PYTHON='$(TORCH_PYTHON)'
SANITIZED := $(BUILD)-sanitized
RACES := $(BUILD)-races
FUZZ := $(BUILD)-fuzz
KIT := $(BUILD)-gpu-kit
HAS_KIT := $(wildcard $(KIT))
# A machine that is given a kit has no .venv.
GPU_PYTHON := $(if $(HAS_KIT),$(or $(wildcard $(TORCH_PYTHON)),python3),$(TORCH_PYTHON))
EMULATOR := CUDA_VISIBLE_DEVICES=$${CUDA_VISIBLE_DEVICES-0} tests/support/emulated-gpu/run '$(GPU_PYTHON)'
# With no Python, the runtime is built as far as it needs no LibTorch.
SANITIZED_OPTIONS := -DMUSTER_RUNTIME=$(RUNTIME) -DMUSTER_PYTHON=false -DMUSTER_TESTS=on
FUZZ_OPTIONS := -DMUSTER_RUNTIME=$(RUNTIME) -DMUSTER_PYTHON=false -DMUSTER_TESTS=off -DMUSTER_FUZZ=on
MUSTER := '$(BUILD)/bin/muster'
export MUSTER_BIN := $(if $(filter /%,$(BUILD)),,$(CURDIR)/)$(BUILD)/bin
# tests/support/harness/kubernetes.py looks in the same place.
PROGRAMS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/muster/programs
export CONDA_EXE ?= $(realpath $(PROGRAMS)/conda/bin/conda)
PYTEST := .venv/bin/python -m pytest -n $(TEST_WORKERS) --dist loadgroup
CTEST := ctest --output-on-failure --no-tests=error -j $(JOBS) --test-dir

.PHONY: all demo check test test-full bench lint format generate clean configure-tests build-tests
.PHONY: image package test-programs test-sanitized test-races fuzz gpu-kit test-gpu
.NOTPARALLEL:

all:
	@$(call packages,build $(if $(NEEDS_VENV),venv))
	@$(if $(NEEDS_VENV),scripts/install-venv.sh runtime)
	@$(call configure,$(BUILD),$(OPTIONS) -DMUSTER_TESTS=off)
	cmake --build '$(BUILD)' -j $(JOBS)

demo: all
	@$(call packages,data)
	$(MUSTER) run examples/fashion-mnist.yaml

image: all
	scripts/build-images.sh '$(BUILD)/bin' '$(BUILD)' muster $(if $(filter off,$(RUNTIME)),,muster-train)

package: all
	python3 package/backend.py '$(BUILD)'

test-programs:
	@$(if $(filter off,$(PACKAGES)),,scripts/install-test-programs.sh '$(PROGRAMS)')

configure-tests:
	@$(call packages,venv)
	@scripts/install-venv.sh runtime lint test & venv=$$!; \
	  $(or $(call packages,build data lint test slurm),true); apt=$$?; wait $$venv && exit $$apt
	@$(call configure,$(BUILD),$(OPTIONS) -DMUSTER_TESTS=on)

build-tests: configure-tests
	cmake --build '$(BUILD)' -j $(JOBS) --target all bench-programs

check: build-tests
	scripts/check.sh '$(BUILD)' '$(SINCE)' $(PYTEST) -q

# clang-tidy needs the headers that the build generates.
lint: build-tests
	scripts/lint.sh '$(BUILD)' $(ONLY)

# The linters get the cores that the tests leave idle while they wait.
test: test-programs build-tests
	$(CTEST) '$(BUILD)'
	nice -n 19 scripts/lint.sh '$(BUILD)' > '$(BUILD)/lint.log' 2>&1 & lint=$$!; \
	  $(PYTEST) -m 'not slow'; tested=$$?; \
	  wait $$lint; linted=$$?; cat '$(BUILD)/lint.log'; exit $$((tested || linted))

test-full: test
	@$(call packages,slurm-accounting)
	@$(if $(filter off,$(PACKAGES)),,scripts/install-conda-packages.sh '$(PROGRAMS)' old-pytorch apptainer)
	@OTHER_VENV='$(PROGRAMS)/pytorch-2.14' scripts/install-venv.sh pytorch-2.14
	@OTHER_VENV='$(PROGRAMS)/ray' scripts/install-venv.sh ray
	$(PYTEST) -m slow
	@$(MAKE) --no-print-directory test-sanitized test-races
	@$(MAKE) --no-print-directory fuzz FUZZ_SECONDS=30

test-sanitized:
	@$(call packages,build test)
	@$(call configure,$(SANITIZED),$(SANITIZED_OPTIONS) -DMUSTER_SANITIZE=address$(COMMA)undefined)
	cmake --build '$(SANITIZED)' -j $(JOBS) --target unit-tests
	$(CTEST) '$(SANITIZED)'

# Without address randomisation, which newer kernels spread wider than ThreadSanitizer allows.
test-races:
	@$(call packages,build test)
	@$(call configure,$(RACES),$(SANITIZED_OPTIONS) -DMUSTER_RUNTIME=on -DMUSTER_SANITIZE=thread)
	cmake --build '$(RACES)' -j $(JOBS) --target collectives-tests
	setarch -R $(CTEST) '$(RACES)' -R collectives

gpu-kit:
	@$(call packages,build)
	@test -f '$(BUILD)/build.ninja' || $(call configure,$(BUILD),-DMUSTER_RUNTIME=off -DMUSTER_TESTS=off)
	cmake --build '$(BUILD)' -j $(JOBS) --target muster-portable muster-agent
	python3 bench/gpu/kit.py '$(BUILD)' '$(KIT)'

test-gpu: $(if $(HAS_KIT),,all)
	$(if $(filter-out emulated,$(GPU)),$(error GPU must be emulated, or left out))
	$(if $(GPU),$(EMULATOR)) '$(GPU_PYTHON)' bench/check_gpu.py $(if $(VERBOSE),--verbose) \
	  $(if $(HAS_KIT),--kit '$(KIT)' --build '$(BUILD)-gpu',--build '$(BUILD)') $(ONLY)

fuzz:
	@$(call packages,build fuzz)
	@CXX=clang++-16 $(call configure,$(FUZZ),$(FUZZ_OPTIONS) -DMUSTER_SANITIZE=address$(COMMA)undefined)
	cmake --build '$(FUZZ)' -j $(JOBS) --target fuzzers
	scripts/fuzz.sh '$(FUZZ)' $(FUZZ_SECONDS) $(ONLY)

bench: all
	cmake --build '$(BUILD)' -j $(JOBS) --target bench-programs
	@$(call packages,venv data slurm bench)
	@scripts/install-venv.sh runtime test
	@$(MAKE) --no-print-directory test-programs
	.venv/bin/python bench/run.py $(ONLY)

format:
	@$(call packages,venv lint)
	@scripts/install-venv.sh lint
	scripts/format.sh $(ONLY)

generate: all
	$(MUSTER) schema > docs/trainingjob.schema.json
	$(MUSTER) schema --kind Sweep > docs/sweep.schema.json
	$(MUSTER) schema -o markdown > docs/reference.md
	$(MUSTER) schema -o crd > charts/muster/files/trainingjob.crd.yaml
	$(MUSTER) schema --kind Sweep -o crd > charts/muster/files/sweep.crd.yaml

clean:
	rm -rf '$(BUILD)' '$(SANITIZED)' '$(RACES)' '$(FUZZ)' '$(KIT)' '$(BUILD)-gpu'
