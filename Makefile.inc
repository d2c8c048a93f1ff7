# The one file that a site edits. Each value can also be set in the environment or on make's
# command line, and a change rebuilds what depends on it.

# The processor to build for: native (this machine), or any -march name, such as x86-64-v4
# (AVX-512), x86-64-v3 (AVX2) or x86-64-v2 (128 bits).
SIMD ?= native
SIMD_FLAGS ?= -march=$(SIMD)

# On Debian plain mpicc and mpiexec may be Open MPI's, so MPICH's own names come first; there
# MPICC=mpicc.openmpi also picks Open MPI's launcher, HDF5 and ScaLAPACK.
# The wrapper drives the compiler that CC names.
MPICC ?= $(if $(shell command -v mpicc.mpich),mpicc.mpich,mpicc)
DEBIAN_MPI = $(if $(findstring mpicc.openmpi,$(MPICC)),openmpi,mpich)
MPIEXEC ?= $(if $(shell command -v mpiexec.$(DEBIAN_MPI)),mpiexec.$(DEBIAN_MPI),mpiexec)
CFLAGS ?= -O3 -g1
CXXFLAGS ?= -O1 -g1

# Leave NVCC empty to build without CUDA. CUDA_ARCH lists compute capabilities, lowest first.
NVCC ?= $(shell command -v nvcc)
CUDA_ARCH ?= 80 90
CUDA_DIR ?= $(abspath $(dir $(realpath $(shell command -v $(NVCC))))..)
NVCCFLAGS ?= -O3
CUDA_LIBS ?= -L$(CUDA_DIR)/lib64 -Wl,-rpath,$(CUDA_DIR)/lib64 -lcufft -lcusolver -lcublas -lcudart_static -lrt

# Libraries, by their pkg-config names; or give LIBRARY_CFLAGS and LIBRARY_LIBS directly.
PKG_CONFIG ?= pkg-config
HDF5_PACKAGE ?= $(if $(shell $(PKG_CONFIG) --exists hdf5-$(DEBIAN_MPI) && echo yes),hdf5-$(DEBIAN_MPI),hdf5)
PACKAGES ?= $(HDF5_PACKAGE) openblas lapacke fftw3 fftw3f hwloc jansson tcl zlib
LIBRARY_CFLAGS ?= $(shell $(PKG_CONFIG) --cflags $(PACKAGES))
LIBRARY_LIBS ?= $(SCALAPACK_LIBS) $(shell $(PKG_CONFIG) --libs $(PACKAGES))
# By name, since Debian's pkg-config file for it brings in the default MPI, which may be another.
SCALAPACK_LIBS ?= -lscalapack$(if $(findstring mpicc.$(DEBIAN_MPI),$(MPICC)),-$(DEBIAN_MPI))
CMOCKA_LIBS ?= -lcmocka

# For the tests: a Python that has pytest, xdist, NumPy and h5py. A distribution's packages go to its own.
PYTHON ?= $(if $(wildcard /usr/bin/python3),/usr/bin/python3,python3)

PREFIX ?= /usr/local
# The man pages come from running the programs. Leave this empty if they cannot run here.
MAN_PAGES ?= yes
