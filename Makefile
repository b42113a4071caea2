# make bench      measure the checked-out commit and build the dashboard   (FILTER=regex)
# make history    measure earlier commits too                              (MINUTES=30 FILTER=regex)
# make compare    hold the working tree against the main branch            (FILTER=regex BASE=name)
# make profile    profile one case on two commits, with native frames      (FILTER=regex BASE COMMIT)
# make calibrate  measure how often the gate and the history are right     (TRIALS=names FILTER=regex)
# make export     write all results as one table                           (FILE=name.csv or .json)
# make test       run the tests of the library                             (ISA=all)
# make peers      compare with NumPy, SciPy, PyTorch, TensorFlow and JAX   (FILTER=regex)
# make models     race whole PyTorch models after pack_model               (FILTER=regex)
# make figures    write the stored runs of `make peers` into the docs
# make study      run one of benchmarks/studies                            (NAME=contention)
# make pipeline   break the add chain down by stage                        (ARGS="--device gpu")
# make gpu-check  test and time the GPU kernels                            (PYTHON=one with CuPy)
# make lint, test-tracker, test-guest, sanitize, test-races and the other checks: see docs/checks.md
PYTHON ?= python3
NEWEST_PYTHON ?= python3.15
# The instruction sets that the extension is built for: host, all, or the name of one.
ISA ?= $(or $(KERNELOPS_BUILD_ISA),$(filter-out numpy,$(KERNELOPS_ISA)),host)
MINUTES ?= 30
SHARE ?= 1/1
BASE ?= MAINLINE
COMMIT ?= WORKTREE
FILE ?= .asv/results.csv
BIN := .venv/bin
WORKERS ?= -n auto --maxprocesses 8 --dist worksteal
# The tracker's tests run asv and a browser, and take longer than all the others.
GATE_TESTS := tests/gate
DASHBOARD_TESTS := tests/dashboard tests/history
TRACKER_TESTS := $(GATE_TESTS) $(DASHBOARD_TESTS)
SUITE_TESTS := tests/benchmarks tests/project/test_own_kernel.py
# A pattern may hold a $, which make would expand.
override FILTER := $(value FILTER)
export FILTER
# Many containers set this. Each of the hundreds of Pythons that asv starts would compile pip anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench history compare profile calibrate export test peers models figures study pipeline gpu-check lint extension
.PHONY: test-suite test-emulated test-oldest test-newest test-torch test-tracker test-gate test-dashboard test-guest sanitize fuzz test-races test-wide test-peers test-huge test-packages test-aarch64
.DEFAULT_GOAL := test

# What was measured is published even if a case failed. The status $(2) means that nothing was.
define then_publish
	@$(1); status=$$?; [ $$status != "$(2)" ] && $(BIN)/asv publish && echo && $(BIN)/asv-paired summary && \
	echo "To open the dashboard, run: $(BIN)/asv preview --browser" && \
	exit $$status
endef

bench: .venv/bench.txt
	$(call then_publish,$(BIN)/asv run $(if $(value FILTER),--bench "$$FILTER"),1)

history: .venv/bench.txt
	$(call then_publish,$(BIN)/asv-paired history --minutes $(MINUTES) --share $(SHARE) "$$FILTER")

compare: .venv/bench.txt
	$(BIN)/asv continuous "$(BASE)" WORKTREE $(if $(value FILTER),--bench "$$FILTER") $(ARGS)

profile: .venv/bench.txt
	$(BIN)/asv-paired profile "$(BASE)" "$(COMMIT)" "$$FILTER"

calibrate: .venv/bench.txt
	$(BIN)/asv-paired calibrate --trials "$(TRIALS)" "$$FILTER"

export: .venv/bench.txt
	$(BIN)/asv-paired export "$(FILE)"

test: extension .venv/bench.txt
	$(BIN)/python -m pytest -q $(WORKERS) $(addprefix --ignore ,$(TRACKER_TESTS) $(SUITE_TESTS)) -m "not emulated"

test-suite: extension .venv/bench.txt
	$(BIN)/python -m pytest -q $(WORKERS) $(SUITE_TESTS) -m "not emulated"

test-emulated: extension .venv/bench.txt
	$(BIN)/python -m pytest -q $(WORKERS) -m emulated

test-torch: extension .venv-torch/torch-tests.txt
	.venv-torch/bin/python -m pytest -q -W default tests/torch

test-tracker: test-gate test-dashboard

test-gate: .venv/test.txt .venv/bench.txt
	$(BIN)/python -m pytest -q $(WORKERS) $(GATE_TESTS)

test-dashboard: extension .venv/bench.txt
	$(BIN)/python -m pytest -q $(WORKERS) $(DASHBOARD_TESTS)

test-guest: .venv/test.txt .venv/bench.txt
	$(BIN)/python -m pytest -q tests/guest

peers: extension .venv-peers/peers.txt
	.venv-peers/bin/python -m benchmarks.peers "$$FILTER"

models: extension .venv-peers/models.txt
	.venv-peers/bin/python -m benchmarks.peers.models "$$FILTER"

figures: .venv/bench.txt
	$(BIN)/python -m benchmarks.plugin.performance

study: extension .venv/studies.txt
	$(BIN)/python -m benchmarks.studies.$(or $(NAME),$(error give NAME: see docs/performance.md)) $(if $(value FILTER),"$$FILTER")

pipeline: extension
	$(BIN)/python -m benchmarks.pipeline $(ARGS)

gpu-check:
	$(PYTHON) -m benchmarks.gpu_check $(ARGS)

lint: .venv/lint.txt .venv/test.txt .venv/bench.txt
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $$(git ls-files '*.cpp' '*.h' '*.cu' '*.cuh')

extension: .venv/test.txt
	@echo "Building the extension; the first time takes a minute or two."
	KERNELOPS_BUILD_ISA=$(ISA) $(BIN)/python setup.py -q build_ext --inplace

# Builds the package into build/$(1) with the flags $(2), and runs pytest $(4) on it, after $(3).
# CUDA cannot start beside a sanitizer, so any card is hidden.
define test_variant
	KERNELOPS_REQUIRE_NATIVE=1 KERNELOPS_BUILD_ISA=baseline KERNELOPS_CXXFLAGS="$(2)" \
	$(BIN)/python setup.py -q build --build-lib build/$(1)
	CUDA_VISIBLE_DEVICES= $(3) $(BIN)/python -P -m pytest -q -o pythonpath=build/$(1) --import-mode=append \
	-m "not emulated and not gpu and not fallback" $(4)
endef
KERNEL_TESTS := $(WORKERS) tests/library --ignore tests/library/test_installation.py
CHECKED := -O1 -g1 -UNDEBUG -DKERNELOPS_OVERSUBSCRIBE
preload = LD_PRELOAD="$$($(CXX) -print-file-name=$(1)) $$($(CXX) -print-file-name=libstdc++.so)"
# With -Og, the instrumented code compiles in half the time.
SANITIZED := $(CHECKED) -Og -march=native -fsanitize=address,undefined -fno-sanitize-recover=all
ASAN := ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 $(call preload,libasan.so)

sanitize: .venv/test.txt
	$(call test_variant,sanitize,$(SANITIZED),KERNELOPS_TEST_EXAMPLES=30 $(ASAN),$(KERNEL_TESTS))

fuzz: .venv/test.txt
	$(call test_variant,sanitize,$(SANITIZED),KERNELOPS_FUZZ_SECONDS=$(or $(FUZZ_SECONDS),600) $(ASAN),\
	tests/library/test_fuzzing.py)

# The library and the runtime with the oldest NumPy, and with the newest NumPy on the newest Python.
test-oldest: .venv-oldest/oldest.txt
test-newest: .venv-newest/newest.txt
test-oldest test-newest: BIN = .venv-$*/bin
# With the same compiler and flags as the first Python, both reuse the objects of its kernels.
setting = $(1)="$${$(1):-$$($(PYTHON) -c 'import sysconfig as s; print(*map(s.get_config_var, "$(2)".split()))')}"
test-oldest test-newest: test-%:
	$(call setting,CXX,CXX) $(call setting,CXXFLAGS,CFLAGS) $(call test_variant,$*,,,$(KERNEL_TESTS) tests/runtime -m "not emulated and not gpu")

# TSan needs fixed addresses, and cannot see into OpenBLAS's threads. It has a thread of its own,
# which one test would count. In the long chain, threads rewrite the inputs of each other's adds.
test-races: .venv/test.txt
	$(call test_variant,races,$(CHECKED) -fsanitize=thread,setarch -R env OPENBLAS_NUM_THREADS=1 \
	TSAN_OPTIONS=suppressions=$(CURDIR)/tests/tsan.supp:halt_on_error=1:die_after_fork=0:allocator_may_return_null=1 $(call preload,libtsan.so),\
	$(WORKERS) tests/library/test_threads.py tests/runtime -k "not start_late and not long_chain")

test-wide: .venv/test.txt
	$(call test_variant,wide,-O1 -UNDEBUG -mavx2 -mfma -DKERNELOPS_EMULATE_AVX512,,$(KERNEL_TESTS))

test-peers: extension .venv-peers/peers.txt
	.venv-peers/bin/python -m pytest -q -W default $(patsubst %,tests/on_request/test_%.py,peers formulations)

test-huge test-packages: test-%: extension
	$(BIN)/python -m pytest -q -rs tests/on_request/test_$*.py

test-aarch64:
	tests/on_request/aarch64 $(WORKERS)

IS_NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
# These have no wheel for some Pythons and platforms. What needs one is skipped without it.
OPTIONAL := '^(astropy|cupy|cuda-toolkit|flox|numbagg|pandas|playwright|polars|py-spy|pyarrow|tensorflow|xarray)'

# Compiling every module ahead takes most of the time, and few of them are ever imported.
PIP_INSTALL = $(@D)/bin/python -m pip install -q --no-compile

# Installs one extra of setup.cfg, without building the package.
define install_extra
	@test -d $(@D) || $(PYTHON) $(IS_NEW_ENOUGH) || { echo "kernelops needs Python 3.11 or later, and \
	$(PYTHON) is $$($(PYTHON) -V 2>&1). Name another, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	test -d $(@D) || $(PYTHON) -m venv $(@D) || { rm -rf $(@D); exit 1; }
	@$(@D)/bin/python $(IS_NEW_ENOUGH) || { echo "$(@D) has no working Python 3.11 or later. \
	Delete that folder, and run make again." >&2; exit 1; }
	@$(@D)/bin/python -c 'import configparser; c = configparser.ConfigParser(); c.read("setup.cfg"); \
	print(c["options"]["install_requires"], c["options.extras_require"]["$*"])' > $@.new
	grep -vE $(OPTIONAL) $@.new | $(PIP_INSTALL) -r /dev/stdin
	@! grep -qE $(OPTIONAL) $@.new || \
	grep -E $(OPTIONAL) $@.new | $(PIP_INSTALL) --only-binary :all: -r /dev/stdin 2> /dev/null || \
	grep -E $(OPTIONAL) $@.new | while read -r name; do \
	$(PIP_INSTALL) --only-binary :all: "$$name" || echo "Going on without $$name"; done
	$(if $(filter bench,$*),$(PIP_INSTALL) --no-deps -e tracker)
	@mv $@.new $@
endef

.venv/%.txt: setup.cfg tracker/pyproject.toml
	$(install_extra)

.venv-peers/%.txt: setup.cfg
	$(install_extra)

# Nothing is optional here, since a later install would upgrade NumPy.
.venv-oldest/%.txt: OPTIONAL = '^-'
.venv-oldest/%.txt: setup.cfg
	$(install_extra)

.venv-newest/%.txt: override PYTHON = $(NEWEST_PYTHON)
.venv-newest/%.txt: setup.cfg
	$(install_extra)

# PyTorch has a folder of its own, so that all other tests run without it.
.venv-torch/%.txt: setup.cfg
	$(install_extra)
