# Targets: all (the default), emulated, sanitized, test, lint, cuda-report, bundle, install, dist,
# clean; lqcd, scf or md for one app. Site settings are in Makefile.inc; docs/building.md has the rest.

# A bundle is for another machine, so by default it is not built for this one's processor.
ifeq ($(filter bundle,$(MAKECMDGOALS))-$(shell uname -m),bundle-x86_64)
SIMD ?= x86-64-v3
BUILD ?= build/portable
endif
include Makefile.inc

VERSION := 0.1.0
BUILD ?= build
APPS := lqcd scf md
FOLDER_lqcd := lqcd
FOLDER_scf := scf
FOLDER_md := namd-kernel
# A run/*.mk may add a program: with TOOLS += NAME, FOLDER_NAME is built as an app's folder is.
include $(wildcard run/*.mk)
PROGRAMS := $(APPS) $(TOOLS)
# The folders of tests, below validate/. Those that come after the apps' run every program.
JOINT_PARTS := $(notdir $(wildcard validate/gpu validate/cluster validate/studies validate/released))
ALL_PARTS := common $(APPS) $(JOINT_PARTS)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-builtin-rules

# Ask the shell once, not at every use.
MPICC := $(MPICC)
NVCC := $(NVCC)
CUDA_LIBS := $(if $(NVCC),$(CUDA_LIBS))
LIBRARY_CFLAGS := $(patsubst -I%,-isystem %,$(LIBRARY_CFLAGS))
LIBRARY_LIBS := $(LIBRARY_LIBS)
ifneq ($(origin CC),default)
export MPICH_CC := $(CC)
export OMPI_CC := $(CC)
endif

# ---- Flags. WERROR=1 makes warnings errors; V=1 shows the commands.

WARNINGS := -Wall -Wextra -Wshadow -Wvla $(if $(WERROR),-Werror)
INCLUDES := -I. -I$(BUILD)/generated $(LIBRARY_CFLAGS) -D_GNU_SOURCE -DTC_VERSION='"$(VERSION)"' \
            $(CPPFLAGS)
C_FLAGS = -std=c17 -pthread -ffp-contract=fast -fno-math-errno $(SIMD_FLAGS) $(WARNINGS) \
          -Wmissing-prototypes $(INCLUDES) $(CFLAGS)
# One PTX serves every architecture, since making it takes three quarters of nvcc's time.
PTX := compute_$(firstword $(CUDA_ARCH))
NVCC_FLAGS = -std=c++17 $(foreach a,$(CUDA_ARCH:%=sm_%) $(PTX),-gencode arch=$(PTX),code=$a) \
             -Xcompiler -Wall,-Wextra $(if $(WERROR),-Werror all-warnings -Xcompiler -Werror) \
             $(INCLUDES) $(NVCCFLAGS)
SHIM_FLAGS = -x c++ -std=c++17 -pthread -DTC_CHECKING_BUILD -Ivalidate/shim $(WARNINGS) \
             -Wno-unknown-pragmas -Wno-missing-braces $(INCLUDES) $(CXXFLAGS)
# gcc compiles a long kernel much faster if its checks are calls.
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -DTC_CHECKING_BUILD \
            $(if $(findstring clang,$(CC)),,--param=asan-instrumentation-with-call-threshold=100)
LIBS := $(LIBRARY_LIBS) -pthread -ldl -lm

ifdef V
show =
else
show = @printf '  %-5s %s\n' '$1' '$(patsubst $(BUILD)/%,%,$@)';
endif

# ---- Sources. A *_real.c or *_real.cu file is compiled once per precision. An app's rules.mk may
# add GENERATED_<app> (C or CUDA sources) and GENERATED_HEADERS_<app>, below $(BUILD)/generated.

-include $(foreach a,$(APPS),$(FOLDER_$a)/rules.mk)

DEVICE_SOURCES := $(wildcard common/*/*.cu)
WITHOUT_DEVICE := $(wildcard common/*/*_absent.c)
SHIM_SOURCES := $(wildcard validate/shim/*.c validate/shim/*.cpp)
COMMON_SOURCES := $(filter-out $(WITHOUT_DEVICE),$(wildcard common/*/*.c))
files_of = $(wildcard $(foreach f,$(FOLDER_$1),$(addprefix $f/,$2)))
host_sources = $(filter-out %/main.c $(call files_of,$1,cuda/*.c generate/*.c), \
                 $(call files_of,$1,*.c */*.c)) \
               $(filter %.c,$(GENERATED_$1))
cuda_sources = $(call files_of,$1,cuda/*.c cuda/*.cu) $(filter %.cu,$(GENERATED_$1))

# $(call objects,FOLDER,SOURCES)
objects = $(addprefix $(BUILD)/objects/$1/,$(foreach s,$(patsubst $(BUILD)/%,%,$2), \
            $(if $(filter %_real.c %_real.cu,$s),$s.32.o $s.64.o,$s.o)))

# What a program of app $1 (or "common") links, by build. The emulated one reuses the C objects.
native_objects = $(call objects,native,$2 $(COMMON_SOURCES) $(call host_sources,$1) \
                   $(if $(NVCC),$(DEVICE_SOURCES) $(call cuda_sources,$1),$(WITHOUT_DEVICE)))
shim_sources = $2 $(COMMON_SOURCES) $(call host_sources,$1) $(call cuda_sources,$1) \
               $(DEVICE_SOURCES) $(SHIM_SOURCES)
emulated_objects = $(call objects,native,$(filter %.c,$(shim_sources))) \
                   $(call objects,emulated,$(filter-out %.c,$(shim_sources)))
sanitized_objects = $(call objects,sanitized,$(shim_sources))

native_folder := $(BUILD)
emulated_folder := $(BUILD)/emulated
sanitized_folder := $(BUILD)/sanitized
native_libs := $(if $(NVCC),$(CUDA_LIBS) -lstdc++)
emulated_libs := -lstdc++
sanitized_libs := $(SANITIZE) -lstdc++ $(if $(findstring clang,$(CC)),-fsanitize-link-c++-runtime)

# ---- Compiling

SETTINGS := $(BUILD)/flags/c
COMMAND_c = $(MPICC) $(C_FLAGS)
COMMAND_cuda = $(NVCC) $(NVCC_FLAGS)
COMMAND_shim = $(CXX) $(SHIM_FLAGS)
# Of our own libraries only those in use are kept. A site's all stay, since MPI may look for one
# at run time, as Cray MPICH does for -lmpi_gtl_cuda.
COMMAND_link = $(MPICC) -Wl,--no-as-needed $(LDFLAGS)
BEFORE_OURS := -Wl,--as-needed
AFTER_OURS := -Wl,--no-as-needed $(LDLIBS)
# What ptxas says of each kernel is kept beside the object, for cuda-report; the rest is shown.
NOTES_cuda = --resource-usage 2>$(@:.o=.ptxas); status=$$?; \
             grep -v '^ptxas info\|bytes stack frame' $(@:.o=.ptxas) >&2; exit $$status

# $(BUILD)/flags/TOOL is rewritten when that tool's flags change, or what "native" means.
SETTINGS_c := $(COMMAND_c) $(shell $(MPICC) $(SIMD_FLAGS) -dM -E -x c /dev/null | sort | cksum)
SETTINGS_cuda := $(COMMAND_cuda)
SETTINGS_shim := $(COMMAND_shim)
SETTINGS_link := $(COMMAND_link) $(LIBS) $(CUDA_LIBS) $(AFTER_OURS)
c_string = "$(subst ",\",$(subst \,\\,$(strip $1)))"
define SETTINGS_record :=
#define TC_COMMIT $(call c_string,$(shell run/packaging/commit))
#define TC_C_FLAGS $(call c_string,$(SIMD_FLAGS) $(CFLAGS) $(CPPFLAGS))
#define TC_CUDA_FLAGS $(call c_string,$(NVCCFLAGS) $(CUDA_ARCH:%=sm_%))
endef
define settings_rule
ifneq ($$(strip $$(file <$(BUILD)/flags/$1)),$$(strip $$(SETTINGS_$1)))
.PHONY: $(BUILD)/flags/$1
endif
$(BUILD)/flags/$1:
	$$(shell mkdir -p $$(@D))$$(file >$$@,$$(SETTINGS_$1))
endef
$(foreach tool,c cuda shim link record,$(eval $(call settings_rule,$(tool))))

# What the reports say of the build.
$(BUILD)/generated/build_record.h: $(BUILD)/flags/record
	@mkdir -p $(@D) && cp $< $@
$(foreach k,native sanitized,$(call objects,$k,common/program/machine.c)) \
$(BUILD)/lint/common/program/machine.c.ok: $(BUILD)/generated/build_record.h

# $(call compile_rules,OBJECT FOLDER,SUFFIX,TOOL,MORE FLAGS); generated sources lie below $(BUILD).
define compile_rule
$(BUILD)/objects/$1/%.$2$5.o: $6%.$2 $(BUILD)/flags/$3
	@mkdir -p $$(@D)
	$$(call show,$3) $$(COMMAND_$3) $4 $(5:.%=-DTC_REAL_BITS=%) -MMD -MP -MF $$(@:.o=.d) -c $$< -o $$@ $$(NOTES_$3)
endef
compile_rules = $(foreach root,./ $(BUILD)/,$(eval $(call compile_rule,$1,$2,$3,$4,,$(root))) \
                  $(foreach bits,.32 .64,$(eval $(call compile_rule,$1,$2,$3,$4,$(bits),$(root)))))

$(call compile_rules,native,c,c)
$(call compile_rules,native,cu,cuda)
$(call compile_rules,sanitized,c,c,$$(SANITIZE))
$(foreach suffix,cu cpp,$(call compile_rules,emulated,$(suffix),shim) \
                        $(call compile_rules,sanitized,$(suffix),shim,$$(SANITIZE)))

# The check for the SIMD target must itself run on any processor.
$(BUILD)/objects/%/common/simd/simd_check.c.o: override SIMD_FLAGS :=

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)

# ---- Linking

# $(call link_rule,BUILD KIND,APP,PROGRAM,ITS OWN SOURCES,ITS OWN LIBRARIES)
define link_rule
$($1_folder)/$3: $(call $1_objects,$2,$4) $(BUILD)/flags/link | $($1_folder)/share/tercet
	@mkdir -p $$(@D)
	$$(call show,link) $$(COMMAND_link) $$(filter %.o,$$^) \
	  $$(BEFORE_OURS) $$(LIBS) $5 $($1_libs) $$(AFTER_OURS) -o $$@
$(filter-out $(call $1_objects,common),$(call $1_objects,$2,$4)): | $(GENERATED_HEADERS_$2)
endef

# A program finds the bundled cases and basis sets in ../share/tercet, as when it is installed.
%/share/tercet:
	@mkdir -p $(@D) && ln -sfnr configs $@

KINDS := native emulated sanitized
$(foreach k,$(KINDS),$(foreach a,$(PROGRAMS), \
  $(eval $(call link_rule,$k,$a,bin/tercet-$a,$(FOLDER_$a)/main.c))))

# validate/PART/test_NAME.c or .cu becomes tests/PART_NAME, linked with that app and with the other
# C files of its folder. C tests run the CUDA code through the shim, so there are no native ones.
test_sources = $(wildcard validate/$1/test_*.c validate/$1/test_*.cu)
test_helpers = $(filter-out $(call test_sources,$1),$(wildcard validate/$1/*.c))
test_program = tests/$1_$(patsubst test_%,%,$(basename $(notdir $2)))
$(foreach k,emulated sanitized,$(foreach a,$(ALL_PARTS),$(foreach s,$(call test_sources,$a), \
  $(eval $(call link_rule,$k,$a,$(call test_program,$a,$s),$s $(call test_helpers,$a),$(CMOCKA_LIBS))))))

programs = $(foreach a,$2,$($1_folder)/bin/tercet-$a)
tests = $(foreach a,$2,$(foreach s,$(call test_sources,$a),$($1_folder)/$(call test_program,$a,$s)))

# ---- Targets

.PHONY: all emulated sanitized test test-programs cuda-objects cuda-report lint bundle install dist clean $(PROGRAMS)
all: $(call programs,native,$(PROGRAMS))
emulated: $(call programs,emulated,$(PROGRAMS))
sanitized: $(call programs,sanitized,$(PROGRAMS))
$(PROGRAMS): %: $(BUILD)/bin/tercet-%

# make test PARTS=scf TESTS='-k boys' runs some of the tests.
PARTS ?= $(ALL_PARTS)
TEST_JOBS ?= 3
TESTED := $(if $(filter $(JOINT_PARTS),$(PARTS)),$(PROGRAMS),$(filter $(APPS),$(PARTS)))
test-programs: $(foreach k,$(KINDS),$(call programs,$k,$(TESTED))) \
               $(foreach k,emulated sanitized,$(call tests,$k,$(PARTS))) \
               $(if $(filter cluster,$(PARTS)),$(call tests,emulated,common))
AS_IN_TESTS = TERCET_BUILD='$(BUILD)' TERCET_MPIEXEC='$(MPIEXEC)' TERCET_MPICC='$(MPICC)' \
              validate/on-loopback $(PYTHON)
test: test-programs
	$(AS_IN_TESTS) -m pytest -n $(TEST_JOBS) $(addprefix validate/,$(PARTS)) $(TESTS)

# PARTS narrows these too. The shim says how each kernel is launched, and an app's
# cuda/no_spills.txt names those that must not spill.
KERNEL_OBJECTS := $(call objects,native,$(filter %.cu,$(foreach a,$(TESTED),$(call cuda_sources,$a))))
LAUNCHES := $(TESTED:%=$(BUILD)/emulated/launches/%.json)
cuda-objects: $(KERNEL_OBJECTS)
cuda-report: $(KERNEL_OBJECTS) $(LAUNCHES)
	$(if $(NVCC),,$(error cuda-report needs nvcc))
	@$(PYTHON) run/packaging/cuda_report.py $(KERNEL_OBJECTS:.o=.ptxas) $(LAUNCHES) \
	  $(foreach a,$(TESTED),$(call files_of,$a,cuda/no_spills.txt))

# These follow a program's objects, since linking it anew, as with or without nvcc, changes no launch.
$(foreach a,$(PROGRAMS),$(eval $(BUILD)/emulated/launches/$a.json: $(call emulated_objects,$a)))
$(BUILD)/emulated/launches/%.json: configs/suite.ini | $(BUILD)/emulated/bin/tercet-%
	$(call show,run) $(AS_IN_TESTS) validate/kernel_coverage.py $*

bundle: $(call programs,native,$(PROGRAMS))
	run/packaging/bundle '$(BUILD)/bundle' $(firstword $(MPIEXEC)) $^

# The folder goes by the environment, so that it may hold any character.
install: export INSTALL_FOLDER = $(DESTDIR)$(PREFIX)
install: all
	MAN_PAGES='$(MAN_PAGES)' run/packaging/install "$$INSTALL_FOLDER" $(call programs,native,$(PROGRAMS))

dist:
	$(if $(wildcard .git),,$(error dist packs the last commit, so it needs a git checkout))
	@mkdir -p '$(BUILD)' && git describe --always --abbrev=12 >'$(BUILD)/COMMIT'
	git archive --prefix=tercet-$(VERSION)/ --add-file='$(BUILD)/COMMIT' \
	  --output='$(BUILD)/tercet-$(VERSION).tar.gz' HEAD

clean:
	rm -rf '$(BUILD)'

include validate/lint.mk
