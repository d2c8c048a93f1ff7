# make lint: formatting, static analysis and script checks. PARTS narrows the C and CUDA checks.
# clang-tidy reads CUDA as the emulated build does, and a file of two precisions in single.

LINT_FOLDERS := $(sort $(wildcard $(foreach a,$(PARTS) $(TESTED),$(FOLDER_$a) validate/$a) \
                  $(if $(filter common,$(PARTS)),common validate/shim)))
LINT_FILES := $(wildcard validate/*.h) $(shell find $(LINT_FOLDERS) -regex '.*\.\(c\|h\|cu\|cuh\|cpp\)')
TIDY_MARKS := $(patsubst %,$(BUILD)/lint/%.ok,$(filter %.c %.cu %.cpp,$(LINT_FILES)))
# The analyser's steps per function. Its own default, 225000, takes three times as long.
TIDY_STEPS ?= 60000
TIDY_BITS = $(if $(filter %_real.c %_real.cu,$<),-DTC_REAL_BITS=32)
MPI_INCLUDES = $(patsubst -I%,-isystem %,$(filter -I%,$(shell $(MPICC) -show)))
SCRIPTS = $(shell grep -rlsE '^.!/(usr/)?bin/(env )?(ba)?sh' .ci run validate)
PYTHON_SCRIPTS = $(shell grep -lsE '^.!/usr/bin/env python' $(filter-out %.py,$(wildcard run/*)))
TYPED_PYTHON = $(shell find * -name '*.py' ! -name 'test_*' ! -name conftest.py ! -path 'build/*')

.PHONY: lint-format lint-scripts
lint: lint-format lint-scripts $(TIDY_MARKS)

lint-format:
	$(call show,lint) clang-format --dry-run -Werror $(LINT_FILES)

lint-scripts:
	shellcheck -x $(SCRIPTS)
	ruff check . $(PYTHON_SCRIPTS)
	ruff format --check . $(PYTHON_SCRIPTS)
	mypy --scripts-are-modules $(TYPED_PYTHON) $(PYTHON_SCRIPTS)

$(BUILD)/lint/%.ok: % .clang-tidy $(filter %.h %.cuh,$(LINT_FILES)) \
                    | $(foreach a,$(PARTS),$(GENERATED_HEADERS_$a))
	@mkdir -p $(@D)
	$(call show,tidy) clang-tidy --quiet $< -- -fno-caret-diagnostics -DTC_CHECKING_BUILD \
	  -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_STEPS) \
	  $(if $(filter %.c,$<),$(C_FLAGS) $(MPI_INCLUDES),$(SHIM_FLAGS)) $(TIDY_BITS)
	@touch $@
