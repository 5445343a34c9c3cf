# Every target sets up what it needs in a virtual environment of its own.
PYTHON ?= python3
VENV ?= .venv
# Extra CMake definitions, such as GRAMIAN_WERROR=ON.
DEFINES ?=

BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/pip install --quiet
SOURCES := pyproject.toml CMakeLists.txt $(shell find cmake cpp python -type f -not -name '*.pyc')
# Without build isolation the compiler's paths stay put, so that rebuilds are incremental.
INSTALL := $(PIP_INSTALL) --no-build-isolation $(addprefix -C cmake.define.,$(DEFINES))
BUILD := build/$(notdir $(VENV))
BUILD_REQUIRES := import tomllib; \
	print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")

.PHONY: demo docs test test-floors test-windows windows-wheel bench lint format sanitize sanitize-threads wheel clean

demo: $(VENV)/.base
	$(BIN)/python examples/demo.py

test: $(VENV)/.test
	$(BIN)/pytest -q $(ARGS)

test-floors:
	mkdir -p build
	$(PYTHON) .ci/floors.py > build/floors.txt
	PIP_CONSTRAINT=build/floors.txt $(MAKE) --no-print-directory test VENV=$(VENV)-floors

# From Linux on x86-64. The wheel needs micromamba, and its tests need Wine.
WINDOWS := PATH="$(abspath $(BIN)):$$PATH" DEFINES="$(DEFINES)" .ci/windows
windows-wheel: $(VENV)/.windows
	$(WINDOWS) wheel

test-windows: windows-wheel
	$(WINDOWS) test $(ARGS)

docs: $(VENV)/.docs
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/site
	@echo "Open build/site/index.html."

bench: $(VENV)/.bench
	$(BIN)/pytest -q -rs benchmarks $(ARGS)
	$(BIN)/python benchmarks/report.py

lint: $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run -Werror $(filter cpp/%,$(SOURCES))

format: $(VENV)/.lint
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(filter cpp/%,$(SOURCES))

# The interpreter is not instrumented, so the sanitizer's runtime is preloaded, and with it the C++
# library whose exceptions it intercepts. CPython never frees some objects, hence no leak check.
define sanitized
	$(BIN)/pip install --quiet --no-build-isolation --no-deps --upgrade --target build/$@/site \
		-C build-dir=build/$@ -C install.strip=false -C cmake.define.GRAMIAN_SANITIZE=$(1) .
	GRAMIAN_SANITIZED=1 PYTHONPATH=$(CURDIR)/build/$@/site ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0:allocator_may_return_null=1 \
		LD_PRELOAD="$$($(CXX) -print-file-name=$(2)) $$($(CXX) -print-file-name=libstdc++.so)" \
		$(BIN)/pytest -q --capture=sys $(3)
endef

sanitize: $(VENV)/.test
	$(call sanitized,address$(,)undefined,libasan.so,$(ARGS))

# Polars crashes on import under this sanitizer, and OpenBLAS's own threads alarm it.
THREADED := $(addprefix tests/,core models/sgd models/robust/test_robust.py inference/test_predict.py \
	models/least_squares/test_few_rows.py models/streams/test_streams_faults.py data/test_sparse_input.py)
sanitize-threads: export TSAN_OPTIONS := suppressions=$(CURDIR)/.ci/tsan-suppressions.txt
sanitize-threads: export OPENBLAS_NUM_THREADS := 1
sanitize-threads: $(VENV)/.test
	$(call sanitized,thread,libtsan.so,$(THREADED) -k "(thread or bits) and not fork" $(ARGS))

wheel: $(VENV)/.tools
	rm -rf dist
	$(BIN)/python -m build

clean:
	rm -rf $(VENV) $(VENV)-floors build dist

, := ,

$(VENV)/.tools: pyproject.toml
	@echo "Installing the build tools in $(VENV)."
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -c '$(BUILD_REQUIRES)' > $(VENV)/build-requires.txt
	$(PIP_INSTALL) --upgrade pip build cmake ninja -r $(VENV)/build-requires.txt
	touch $@

$(VENV)/.windows: $(VENV)/.tools
	$(PIP_INSTALL) uv "$$(grep -o 'ziglang>=[^;]*' pyproject.toml)"
	touch $@

$(VENV)/.base: $(VENV)/.tools $(SOURCES)
	@echo "Compiling the C++ core for this processor. The first time, it takes a minute or two."
	@$(INSTALL) -C build-dir=$(BUILD)-native -C cmake.define.GRAMIAN_NATIVE=ON .
	touch $@

# This build serves the demo too, which must not replace it with one for a single SIMD target.
$(VENV)/.test $(VENV)/.bench $(VENV)/.docs $(VENV)/.lint: $(VENV)/.%: $(VENV)/.tools $(SOURCES)
	@echo "Compiling the C++ core for all processors. The first time, it takes two or three minutes."
	@$(INSTALL) -C build-dir=$(BUILD) ".[$*]"
	touch $@ $(VENV)/.base
