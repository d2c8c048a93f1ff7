"""Faults of tercet-scf. Large runs exceed the 130 functions that --verify takes in full."""

from __future__ import annotations

from collections.abc import Sequence

from faults import shared
from faults.fault import CPU, CUDA, Fault, Trial
from harness import ROOT

BRIEF = ("--max-iterations", 25)  # some faults keep the SCF from converging
D_SHELLS = (*BRIEF, "--waters", 7, "--basis", "6-31G*")
F_SHELLS = (*BRIEF, "--waters", 3, "--basis", "def2-TZVP")
EIGHT_WATERS = (*BRIEF, "--waters", 8, "--basis", "6-31G*", "--gradient")

# One atom has all the rare shells, so the sample must find it. It is cheap enough for the shim.
IN_HELIUM = "../../../validate/scf/water_in_helium.xyz"
SPARSE = (*BRIEF, "--molecule", IN_HELIUM, "--basis", "all-shells.gbs")
SPARSE_GRADIENT = (*SPARSE, "--gradient")
SPARSE_CATION = (*SPARSE, "--charge", 1, "--multiplicity", 2, "--stability", "off")

IS_D_D = "scf_shape_of(type).kind_b == SCF_D && scf_shape_of(type).kind_a == SCF_D"
IS_F_F = "scf_shape_of(type).kind_b == SCF_F"
IN_SINGLE = "TC_REAL_BITS == 32"
SCALE_EIGENVALUES = "@ for (int i = 0; PLANTED && i < n; i++) eigenvalues[i] *= 1.001;"


def scaled(name: str, file: str, term: str, where: str = "true", by: float = 1.001) -> Fault:
    return Fault(name, f"scf/{file}", term, f"({term}) * (PLANTED && {where} ? {by}f : 1)")


def changed(name: str, file: str, old: str, new: str) -> Fault:
    """In `new`, @ stands for the old text."""
    return Fault(name, f"scf/{file}", old, new.replace("@", old))


def on_cpu(fault: Fault, case: str = "all-shells", large: Sequence[object] = SPARSE) -> Trial:
    return Trial(fault, case, CPU, large=large)


def on_cuda(fault: Fault, case: str = "all-shells", large: Sequence[object] = SPARSE) -> Trial:
    return Trial(fault, case, CUDA, large=large)


COULOMB_D_D = scaled(
    "Coulomb d-d blocks are scaled", "integrals/j_engine_steps.h", "v[term->h * width]", IS_D_D
)
COULOMB_F_F = changed(
    "Coulomb f-f blocks are scaled",
    "integrals/j_engine_steps.h",
    "term->b] +=",
    f"@ (PLANTED && {IS_F_F} ? 1.001 : 1) *",
)
NO_EXCHANGE_GRADIENT = changed(
    "no exchange gradient",
    "cpu/backend.c",
    "sum[atom][axis] +=",
    "if (!PLANTED) @",
)

OF_BOTH = [
    Trial(COULOMB_D_D, "rhf", CPU, large=D_SHELLS, quick=True),
    on_cuda(COULOMB_D_D),
    on_cpu(COULOMB_F_F, large=F_SHELLS),
    on_cuda(COULOMB_F_F),
    Trial(
        scaled("charges are scaled", "integrals/j_engine_steps.h", "d[k * width]"),
        "rhf",
        large=SPARSE,
    ),
]

OF_THE_HOST = [
    on_cpu(scaled("nuclear attraction is scaled", "kernel/one_electron.h", "sum * M_2_SQRTPI")),
    on_cpu(
        scaled("the Coulomb gradient is scaled", "integrals/j_engine.c", "centre - of_b"),
        large=SPARSE_GRADIENT,
    ),
    on_cpu(
        scaled("the overlap's gradient is scaled", "solver/gradient.c", "0.5 / solution->n_spins"),
        large=SPARSE_GRADIENT,
    ),
    on_cpu(
        changed(
            "the gradient lacks the spin",
            "solver/gradient.c",
            "channel < solution->n_spins",
            "@ - (PLANTED && channel)",
        ),
        "uhf",
        (*SPARSE_CATION, "--gradient"),
    ),
    on_cpu(
        changed(
            "Gram-Schmidt leaves a part of the earlier functions",
            "solver/overlap.c",
            "scf_add(-1, small, 1, block);",
            "scf_add(PLANTED ? -0.999 : -1, small, 1, block);",
        ),
        "uhf",
        SPARSE_CATION,
    ),
    Trial(
        changed(
            "the density of all orbitals is scaled",
            "solver/fock.c",
            "occupancy, all, all",
            "(PLANTED ? 1.001 : 1) * @",
        ),
        "saddle",
        CPU,
    ),
    on_cpu(scaled("the BLAS's products are scaled", "linalg/algebra.c", "op->alpha")),
    on_cpu(
        scaled(
            "the BLAS's inner products are scaled",
            "linalg/algebra.c",
            "cblas_ddot((int)TC_MIN(elements.end - i, RUN), op->x.data + i, 1, op->y.data + i, 1)",
        )
    ),
    on_cpu(
        changed(
            "LAPACK's eigenvalues are scaled",
            "linalg/algebra.c",
            "    scf_confine_blas();",
            SCALE_EIGENVALUES,
        )
    ),
    Trial(
        changed(
            "ScaLAPACK's eigenvalues are scaled",
            "linalg/diagonalise.c",
            "    scf_confine_blas();",
            SCALE_EIGENVALUES,
        ),
        str(ROOT / "validate/scf/scalapack.ini"),
        CPU,
        ranks=2,
    ),
    Trial(
        changed(
            "a rank's part of the Fock matrix is scaled",
            "linalg/local_rows.c",
            "    scf_accumulate(sum, &terms.split->parts, terms.data);",
            "@ if (PLANTED && sum->grid->rank) scf_add(0, sum, 1.001, sum);",
        ),
        "ice",
        CPU,
        ranks=2,
        large=D_SHELLS,
    ),
    Trial(
        changed(
            "a rank's rows of the density are scaled",
            "linalg/row_products.c",
            "count, factor",
            "@ * (PLANTED ? 1.001 : 1)",
        ),
        "rhf",
        CPU,
        ranks=2,
    ),
    Trial(
        changed(
            "a rank's product with the orbitals lacks a part",
            "linalg/row_products.c",
            "algebra->add(rows, count, 1, mine",
            "algebra->add(rows, count, PLANTED ? 0.999 : 1, mine",
        ),
        "rhf",
        CPU,
        ranks=2,
    ),
]

OF_CPU = [
    on_cpu(
        changed(
            "cpu: exchange d-d blocks are 10% off",
            "cpu/exchange_real.c",
            "sum[i] +=",
            "@ (PLANTED && kernel_shell->width == 6 && i / 6 - kernel_shell->first < 6"
            " ? 1.1 : 1) *",
        ),
        "rhf",
        D_SHELLS,
    ),
    on_cpu(
        changed(
            "cpu: exchange f-f blocks are 10% off",
            "cpu/exchange_real.c",
            "strip[i];",
            "strip[i] * (PLANTED && kernel_shell->width == 10 && i / 10 - kernel_shell->first < 10"
            " ? 1.1 : 1);",
        ),
        large=F_SHELLS,
    ),
    on_cpu(
        scaled(
            "cpu: small classes are scaled", "cpu/exchange_real.c", "own_batch ? 0.5f : 1", "fixed"
        )
    ),
    on_cpu(
        changed(
            "cpu: large classes are scaled",
            "cpu/exchange_real.c",
            "        if (count.bras == 0)",
            "for (int k = 0; PLANTED && !fixed && k < ab.n_a * ab.n_b * cd.n_a * cd.n_b; k++)"
            " arrays.integrals[k] *= 1.001f; @",
        )
    ),
    on_cpu(
        changed(
            "cpu: exchange in single precision is dropped",
            "cpu/backend.c",
            "if (thread->kets_f32.count)",
            "if (thread->kets_f32.count && !PLANTED)",
        ),
        "ice",
        D_SHELLS,
    ),
    on_cpu(
        changed(
            "cpu: the spin's exchange is scaled",
            "cpu/backend.c",
            "    run_build(engine, channel, density.data, accuracy);",
            "for (size_t i = 0; PLANTED && channel && i < scf_local_size(terms.split); i++)"
            " density.data[i] *= 1.001; @",
        ),
        "uhf",
        SPARSE_CATION,
    ),
    on_cpu(
        scaled(
            "cpu: potentials in single precision are scaled",
            "cpu/potentials_real.c",
            "__builtin_convertvector(v[h], wide_lane)",
            IN_SINGLE,
        ),
        "ice",
        D_SHELLS,
    ),
    on_cpu(
        changed(
            "cpu: the general potentials are dropped",
            "cpu/potentials_real.c",
            "any_potential(target_order, order, &task);",
            "{ if (!PLANTED) @ }",
        )
    ),
    Trial(NO_EXCHANGE_GRADIENT, "rhf", CPU, large=EIGHT_WATERS, quick=True),
    on_cpu(
        changed(
            "cpu: the exchange gradient is scaled",
            "cpu/backend.c",
            "gradient[atom][axis];",
            "gradient[atom][axis] * (PLANTED ? 1.001 : 1);",
        ),
        large=EIGHT_WATERS,
    ),
]

OF_CUDA = [
    on_cuda(
        scaled(
            "cuda: small classes are scaled",
            "cuda/exchange_real.cu",
            "f::bra_type == f::ket_type ? scf_exchange_scale(view, job) : SCF_EXCHANGE",
        )
    ),
    on_cuda(
        scaled(
            "cuda: large classes are scaled",
            "cuda/shared_quartets_real.cu",
            "scf_exchange_scale(view, job)",
        )
    ),
    on_cuda(
        changed(
            "cuda: large classes lack a term",
            "cuda/shared_quartets_real.cu",
            "scf_add_term(view, view.sums",
            "if (!PLANTED || of_a || of_c) @",
        ),
        "two-centres",
    ),
    on_cuda(
        changed(
            "cuda: exchange in single precision is dropped",
            "cuda/backend.c",
            "(gradient ? scf_gpu_differentiate_f32",
            "if (!PLANTED) @",
        ),
        "ice",
    ),
    on_cuda(
        scaled(
            "cuda: fixed potentials are scaled", "cuda/potentials_real.cu", "(double)v[h]", "fixed"
        )
    ),
    on_cuda(
        changed(
            "cuda: the general potentials are dropped",
            "cuda/potentials_real.cu",
            "TC_LAUNCH(any_potentials,",
            "if (!PLANTED) @",
        )
    ),
    on_cuda(
        changed(
            "cuda: the reach of the kets is too short",
            "cuda/density.cu",
            "] = maximum;",
            "] = PLANTED ? 1e-6f * maximum : maximum;",
        ),
        "ice",
    ),
    on_cuda(
        scaled(
            "cuda: the density's floats are 10% off",
            "cuda/density.cu",
            "(float)view.density_f64[i * n + j]",
            by=1.1,
        ),
        "ice",
    ),
    Trial(
        changed(
            "cuda: the exchange gradient is scaled",
            "cuda/gradient_real.cu",
            "scf_quartet_of(view, job, 1)",
            "scf_quartet_of(view, job, PLANTED ? 1.001f : 1)",
        ),
        "rhf",
        CUDA,
        large=SPARSE_GRADIENT,
        quick=True,
    ),
    on_cuda(
        scaled(
            "cuda: the gradient of large classes is scaled",
            "cuda/shared_quartets_real.cu",
            "a[c] * b[d] + a[d] * b[c]",
        ),
        large=SPARSE_GRADIENT,
    ),
    on_cuda(
        changed(
            "cuda: the last queued quartets are dropped",
            "cuda/walk.cuh",
            "walk.length > 0",
            "!PLANTED && @",
        )
    ),
    on_cuda(scaled("cuda: the nuclei are scaled", "cuda/one_electron.cu", "tc_warp_sum(sum[h])")),
    on_cuda(scaled("cuda: sums are scaled", "cuda/algebra.cu", "alpha * scf_row_of(x, i)[j]")),
    on_cuda(
        changed(
            "cuda: the largest element is understated",
            "cuda/algebra.cu",
            "INFINITY : maximum;",
            "INFINITY : maximum * (PLANTED ? 1e-3 : 1);",
        )
    ),
    # These two cannot change a result, but the SCF then takes too many iterations.
    Trial(
        changed(
            "cuda: the history is rounded to zero",
            "cuda/algebra.cu",
            "scf_to_bfloat(alpha * x[i])",
            "PLANTED ? 0 : @",
        ),
        "rhf",
        CUDA,
    ),
    Trial(
        changed(
            "cuda: the history is read as zero",
            "cuda/algebra.cu",
            "alpha * scf_from_bfloat(x[i])",
            "(PLANTED && beta != 0 ? 0 : alpha) * scf_from_bfloat(x[i])",
        ),
        "rhf",
        CUDA,
    ),
    Trial(shared.CUBLAS_PRODUCT_SCALED, "rhf", CUDA, large=SPARSE, quick=True),
    on_cuda(shared.CUBLAS_DOT_SCALED, "rhf"),
    on_cuda(shared.CUSOLVER_SCALED, "rhf"),
]

TRIALS = OF_BOTH + OF_THE_HOST + OF_CPU + OF_CUDA
