# shellcheck shell=bash
# Find what Tercet needs and this machine lacks; on Debian or Ubuntu, install it.
# Source it from the project's root, call some need_* functions, then provide.

missing=()
debian_packages=()

# A value of Makefile.inc, as make sees it.
setting() {
    make --no-print-directory -s -f Makefile.inc --eval "show: ; @echo \$($1)" show 2>/dev/null || true
}

# need WHAT 'DEBIAN PACKAGES' PROBE...
need() {
    local what=$1 packages
    read -ra packages <<<"$2"
    shift 2
    "$@" >/dev/null 2>&1 && return
    missing+=("$what")
    debian_packages+=("${packages[@]}")
}

# defines MACRO HEADER COMPILER...
defines() {
    local macro=$1 header=$2 flags
    shift 2
    read -ra flags <<<"$(setting CPPFLAGS)"
    "$@" "${flags[@]}" -E -dM -include "$header" -x c /dev/null | grep "^#define ${macro}[ (]"
}

# Debian's plain mpicc may be Open MPI's; another MPI counts there only if MPICC names it.
has_mpi() {
    if [[ -z ${MPICC:-} && -e /etc/debian_version && $(setting MPICC) == mpicc ]]; then
        defines MPICH mpi.h mpicc
    else
        defines MPI_VERSION mpi.h "$(setting MPICC)"
    fi
}

has_parallel_hdf5() {
    local flags
    read -ra flags <<<"$(pkg-config --cflags "$1")"
    defines H5_HAVE_PARALLEL H5pubconf.h "${CC:-cc}" "${flags[@]}"
}

links_scalapack() {
    local flags
    read -ra flags <<<"$(setting LDFLAGS) $(setting SCALAPACK_LIBS)"
    "$(setting MPICC)" -shared -x c /dev/null "${flags[@]}" -o /dev/null
}

need_to_build() {
    need "GNU make" make command -v make
    need "a C compiler" "gcc libc6-dev" defines EOF stdio.h "${CC:-cc}"
    need "a C++ compiler" g++ command -v "${CXX:-g++}"
    need "pkg-config" pkg-config command -v pkg-config
    local mpi=mpich launcher=mpich
    [[ ${MPICC:-} != *mpicc.openmpi ]] || mpi=openmpi launcher=openmpi-bin
    need "MPI ($mpi)" "$launcher lib$mpi-dev libhdf5-$mpi-dev" has_mpi
    need "ScaLAPACK" "libscalapack-$mpi-dev" links_scalapack
    need "Random123" librandom123-dev defines philox4x32 Random123/philox.h "${CC:-cc}"
    local library libraries="hdf5 openblas lapacke fftw3 fftw3f hwloc jansson tcl zlib"
    command -v make >/dev/null && libraries=$(setting PACKAGES)
    for library in $libraries; do
        case $library in
        hdf5*) need "parallel HDF5" "libhdf5-$mpi-dev" has_parallel_hdf5 "$library" ;;
        fftw3*) need "FFTW ($library)" libfftw3-dev pkg-config --exists "$library" ;;
        tcl) need "Tcl" tcl-dev pkg-config --exists tcl ;;
        zlib) need "zlib" zlib1g-dev pkg-config --exists zlib ;;
        *) need "$library" "lib$library-dev" pkg-config --exists "$library" ;;
        esac
    done
}

need_to_test() {
    local module python
    python=$(setting PYTHON)
    need "cmocka" libcmocka-dev pkg-config --exists cmocka
    need "ip (iproute2)" iproute2 command -v ip
    for module in pytest numpy h5py; do
        need "Python's $module" "python3-$module" "$python" -c "import $module"
    done
    need "pytest-xdist" python3-pytest-xdist "$python" -c "import xdist"
    local more
    for more in run/packaging/packages.d/*.sh; do # what one folder of tests needs, as calls of `need`
        # shellcheck source=/dev/null
        [[ ! -e $more ]] || source "$more"
    done
}

provide() {
    ((${#missing[@]})) || return 0
    local as_root=() packages
    mapfile -t packages < <(printf '%s\n' "${debian_packages[@]}" | sort -u)
    printf 'Tercet needs these, which this machine lacks:\n' >&2
    printf '  %s\n' "${missing[@]}" >&2

    if ! command -v apt-get >/dev/null; then
        echo "Install them with their headers, or load their modules, and run this again." >&2
        exit 1
    fi
    echo "Debian packages: ${packages[*]}" >&2
    if (($(id -u))); then
        as_root=(sudo)
        if ! { sudo -n true || { [[ -t 0 ]] && sudo true; }; } 2>/dev/null; then
            echo "You may not install packages here; ask for these, and run this again." >&2
            exit 1
        fi
    fi
    echo "Installing them now." >&2
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${packages[@]}"
    missing=()
    debian_packages=()
}
