# Every target sets up what it needs in .venv, and builds under build/.
PYTHON ?= python3
VENV := $(CURDIR)/.venv
PIP := $(VENV)/bin/pip --disable-pip-version-check install --quiet
GIVEN_PATH := $(PATH)
export PATH := $(VENV)/bin:$(PATH)

# The C++ tests build the CUDA back end wherever it compiles, with or without a GPU.
TILEWORK_CUDA ?= $(if $(shell command -v nvcc),ON,OFF)
# For the package. The other builds always treat warnings as errors.
TILEWORK_WERROR ?= OFF
EMULATED := $(CURDIR)/build/test/tests/emulator/libtilework_emulated.so

.PHONY: run test test-cpp test-neon test-python test-gpu test-sanitize test-clang test-slow fuzz
.PHONY: test-platforms wheel bench costs lint format package provider clean
.NOTPARALLEL:

run: package
	tilework demo

test: test-cpp test-neon test-python

test-cpp: package build/test/build.ninja
	cmake --build build/test
	ctest --test-dir build/test --output-on-failure --parallel 2

# On AArch64 itself, test-cpp has run the NEON kernels.
test-neon: $(VENV)/.tools
ifneq ($(shell uname -m),aarch64)
	tools/need-packages g++-aarch64-linux-gnu qemu-user googletest
	cmake --preset aarch64
	cmake --build build/aarch64
	ctest --test-dir build/aarch64 --output-on-failure --parallel 2 --exclude-regex generic
endif

test-python: package provider $(VENV)/.test build/test/build.ninja
	tools/need-packages pkg-config git
	cmake --build build/test
	pytest
ifeq ($(shell uname -m),x86_64)
	LD_PRELOAD=$(EMULATED) pytest -k '(cuda or test_gpu) and not frameworks'
endif

# With the packages that are installed, outside .venv, and with no network.
test-gpu:
	PATH='$(GIVEN_PATH)' PYTHON=$(PYTHON) tools/test-gpu $(STEPS)

CLANG = tools/need-packages libgtest-dev clang libomp-dev libclang-rt-dev

# Kernels that cannot run here would only lengthen the slowest build.
LACKS_AVX512 = $(shell grep -qw avx2 /proc/cpuinfo && ! grep -qw avx512f /proc/cpuinfo && echo yes)
OPTIONS_sanitize = -DTILEWORK_INSTRUCTION_SETS='$(if $(LACKS_AVX512),generic avx2)'

test-sanitize test-clang: test-%: $(VENV)/.tools
	$(CLANG)
	cmake --preset $* $(OPTIONS_$*)
	cmake --build build/$*
	ctest --test-dir build/$* --output-on-failure --parallel 2

# The corpus grows from run to run, and an input that fails is left beside it.
FUZZ ?= -max_total_time=300
FUZZERS ?= descriptors base_operators graphs onnx
fuzz: package $(VENV)/.test
	$(CLANG)
	cmake --preset sanitize $(OPTIONS_sanitize)
	cmake --build build/sanitize
	pytest --quiet tests/python/test_onnx_backend.py tests/python/test_onnx_structure.py \
	  tests/python/test_blocks.py tests/python/test_decoder_operators.py \
	  tests/python/test_control_flow.py tests/python/test_onnx_contrib.py \
	  -k "not each_opset" --save-models build/corpus/onnx
	for name in $(FUZZERS); do \
	  mkdir -p build/corpus/$$name && OMP_WAIT_POLICY=passive build/sanitize/tests/fuzz/fuzz_$$name \
	    build/corpus/$$name -artifact_prefix=build/corpus/ -verbosity=0 -print_funcs=0 \
	    -max_len=$$([ $$name = onnx ] && echo 8192 || echo 256) -len_control=0 -timeout=30 \
	    -rss_limit_mb=2048 -malloc_limit_mb=512 $(FUZZ) || exit; \
	done

test-slow: package provider $(VENV)/.slow test-clang
	tools/need-packages libgl1 libglib2.0-0
	pytest -m slow
	python -m bench.scaling

test-platforms: $(VENV)/.platforms
	tools/need-packages googletest llvm wine wine64
	tools/test-platforms $(PLATFORMS)

wheel:
	tools/build-wheel

bench: package provider $(VENV)/.bench
	python -m bench $(ARGS)

costs: package build/test/build.ninja
	cmake --build build/test --target costs
	build/test/bench/costs/costs

C_FILES = $(shell find include src provider python tests examples bench -name '*.[ch]' -o -name '*.[ch]pp' -o -name '*.cu*')

lint: package provider build/test/build.ninja $(VENV)/.test $(VENV)/.lint
	clang-format --dry-run --Werror $(C_FILES)
	ruff check
	ruff format --check
	mypy
	tools/tidy build/test build/python build/provider

format: $(VENV)/.lint
	clang-format -i $(C_FILES)
	ruff check --fix-only
	ruff format

# Builds incrementally, and installs the package into .venv.
package: $(VENV)/.tools
	@echo "Building Tilework; the first time takes a few minutes."
	$(PIP) --no-build-isolation -Cbuild-dir=build/python -Ccmake.define.CMAKE_EXPORT_COMPILE_COMMANDS=ON \
	  -Ccmake.define.TILEWORK_WERROR=$(TILEWORK_WERROR) .

# The plug-in for ONNX Runtime. Its build fetches that project's headers from conda-forge.
provider: package
	$(PIP) --no-build-isolation -Cbuild-dir=$(CURDIR)/build/provider -Ccmake.define.CMAKE_EXPORT_COMPILE_COMMANDS=ON \
	  -Ccmake.define.TILEWORK_WERROR=$(TILEWORK_WERROR) ./provider

clean:
	rm -rf build .venv

# The tests link the objects that were compiled for the package.
build/test/build.ninja: $(VENV)/.tools | package
	tools/need-packages libgtest-dev qemu-user
	cmake --preset test -DTILEWORK_CUDA=$(TILEWORK_CUDA) -DTILEWORK_OBJECTS_FROM=$(CURDIR)/build/python

$(VENV)/.tools: tools/requirements-build.txt
	tools/need-python $(PYTHON)
	$(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade pip -r $<
	touch $@

$(VENV)/.test $(VENV)/.slow $(VENV)/.bench $(VENV)/.lint $(VENV)/.platforms: $(VENV)/.%: tools/requirements-%.txt $(VENV)/.tools
	$(PIP) -r $<
	touch $@
