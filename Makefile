# Each target sets up what it needs in .venv. ARGS goes to the program that the target runs:
#   make test ARGS="-k schedule"    make demo ARGS=photo.jpg    make bench ARGS="-k matmul"

PYTHON ?= python3
VENV ?= .venv
EXAMPLES ?= 5000
BIN := $(VENV)/bin
SANITIZED := build/sanitize/site

export PATH := $(abspath $(BIN)):$(PATH)
export PYTHONPATH := $(CURDIR)

.PHONY: build test frameworks demo bench peers lint fuzz sanitize dist clean
.PRECIOUS: $(VENV)/.has-%

build: $(VENV)/.has-build
	$(BIN)/python setup.py --quiet build_ext --inplace

test: build $(VENV)/.has-test
	$(BIN)/python -m pytest -q -n auto $(ARGS)

# Large downloads. Without them, the tests that use PyTorch or JAX are skipped.
frameworks: $(VENV)/.has-frameworks

demo: build $(VENV)/.has-demo
	$(BIN)/python examples/photo.py $(ARGS)

bench: build $(VENV)/.has-bench
	$(BIN)/python -m bench $(ARGS)

# More for the benchmarks to compare with.
peers: $(VENV)/.has-peers

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $$(find tensorir -name '*.pyx' -o -name '*.pxd')
	$(BIN)/mypy
	$(BIN)/lint-imports

# The randomised tests, on EXAMPLES programs each.
fuzz: build $(VENV)/.has-test
	TENSORIR_FUZZ_EXAMPLES=$(EXAMPLES) $(BIN)/python -m pytest -q -n auto \
	$$(grep -rl --include='test_*.py' TENSORIR_FUZZ_EXAMPLES tests) $(ARGS)

# The tests, on a separate copy of the package whose core is built with GCC's AddressSanitizer.
# Python never frees everything, so leaks are left to the tests that watch the resident size.
sanitize: build $(VENV)/.has-test
	TENSORIR_BUILD=sanitize $(BIN)/python setup.py --quiet build --build-lib $(SANITIZED)
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc \
	PYTHONPATH=$(CURDIR)/$(SANITIZED):$(CURDIR) \
	$(BIN)/pytest -q -n auto -o pythonpath= $(ARGS)

dist: $(VENV)/.has-dist
	$(BIN)/pyproject-build

clean:
	rm -rf build dist tensorir.egg-info
	find tensorir -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$@ -c 'import site; print("$(CURDIR)", file=open(site.getsitepackages()[0] + "/tensorir.pth", "w"))'

# pip has no way to install a project's requirements without also building the project.
define LIST_REQUIREMENTS
import sys, tomllib
settings = tomllib.load(open("pyproject.toml", "rb"))
project = settings["project"]
basics = settings["build-system"]["requires"] + project["dependencies"]
print(*basics, *project["optional-dependencies"].get(sys.argv[1], []), sep="\n")
endef
export LIST_REQUIREMENTS

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -c "$$LIST_REQUIREMENTS" $* > $@.txt
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r $@.txt
	mv $@.txt $@
