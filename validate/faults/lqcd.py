"""Faults of tercet-lqcd. Those in lqcd/kernel/ are in the kernels of both cpu and cuda."""

from faults.fault import CPU, CUDA, Fault, Trial
from faults.shared import HALO_NOT_UPLOADED, STALE_HALO

FACTOR = "(real)(PLANTED ? 1.001 : 1)"
# Over 1024 slots of a parity, for which the emulated GPU gives a warp a whole tile.
LARGE = ["--lattice", "8,8,4,10", "--beta", 6, "--sweeps", 0, "--action", "asqtad", "--masses", 2]


def fault(name: str, file: str, old: str, new: str) -> Fault:
    return Fault(name, f"lqcd/{file}", old, new)


def scaled(name: str, file: str, old: str, term: str, factor: str = FACTOR) -> Fault:
    """The `term` within the text `old` is too large by 1.001."""
    assert old.count(term) == 1, name
    return fault(f"{name} is scaled", file, old, old.replace(term, f"({term} * {factor})"))


LINKS = [
    Trial(
        scaled("a staple", "kernel/smearing.h", "lane_broadcast(job->weight)", "job->weight"),
        "asqtad",
    ),
    Trial(
        fault(
            "the Lepage term is dropped",
            "optimised/smearing.c",
            "c->lepage / c->c7",
            "PLANTED ? 0 : c->lepage / c->c7",
        ),
        "hisq",
    ),
    Trial(
        fault(
            "the projection stops early",
            "kernel/smearing.h",
            "step < MAX_STEPS",
            "step < (PLANTED ? 2 : MAX_STEPS)",
        ),
        "hisq",
    ),
    Trial(
        scaled("a fixed-point link", "kernel/links.h", "lane_broadcast(weight)", "weight"), "hisq"
    ),
    Trial(
        fault(
            "a 10-bit link is read from the wrong field",
            "kernel/links.h",
            "const int up = (row + k) % 3 * 11;",
            "const int up = (row + (PLANTED ? 0 : k)) % 3 * 11;",
        ),
        "hisq",
    ),
    Trial(
        scaled("the clover term", "kernel/clover.h", "nu, job->weight,", "job->weight"),
        "clover",
        quick=True,
    ),
    Trial(scaled("the clover term's inverse", "kernel/clover.h", "1 / a[k][k].re", "1"), "clover"),
    Trial(
        scaled(
            "the photon's phase",
            "gauge/photon.c",
            "cexp(I * charge *",
            "charge",
            "(PLANTED ? 1.001 : 1)",
        ),
        "qed",
        CPU,
    ),
]

STENCILS = [
    Trial(
        fault(
            "the Naik term is dropped",
            "kernel/dslash_staggered.h",
            "(real)(job->naik *",
            "(real)(!PLANTED * job->naik *",
        ),
        "asqtad",
        precision="double",
    ),
    Trial(
        scaled(
            "D in single precision",
            "kernel/dslash_staggered.h",
            "job->weight[rhs] * fat_unit",
            "fat_unit",
            "(PLANTED && TC_REAL_BITS == 32 ? 1.001 : 1)",
        ),
        "hisq",
        quick=True,
    ),
    Trial(
        fault(
            "the staggered kernel of large lattices takes a wrong neighbour",
            "cuda/dslash_real.cu",
            "position, n_hops, i);",
            "position, n_hops, PLANTED && n_rhs == 3 && !i ? 1 : i);",
        ),
        "asqtad",
        CUDA,
        large=[*LARGE, "--max-iterations", 20],
    ),
    Trial(
        fault(
            "a streaming store of large lattices is scaled",
            "kernel/blas.h",
            "complex_scaled(scale, z[i])",
            "complex_scaled(scale * (real)(PLANTED && c->streaming ? 1.001 : 1), z[i])",
        ),
        "asqtad",
        CPU,
    ),
    Trial(
        scaled(
            "Wilson's hop",
            "kernel/dslash_wilson.h",
            "weight = terms->weight[rhs];",
            "terms->weight[rhs]",
        ),
        "clover",
    ),
    Trial(
        fault(
            "Wilson's hop drops a term",
            "kernel/dslash_wilson.h",
            "    if (c->x) {\n",
            "    if (c->x && !(PLANTED && rhs == 2)) {\n",
        ),
        "clover",
        precision="double",
    ),
    Trial(
        fault(
            "a CPU's lower spins count the Wilson hops along z twice",
            "cpu/dslash_wilson_real.c",
            "add_turned(difference, 2, first)",
            "PLANTED && mu ? difference : add_turned(difference, 2, first)",
        ),
        "clover",
        CPU,
    ),
    Trial(
        fault(
            "the blocks do not absorb",
            "kernel/dslash_staggered.h",
            "(real)job->absorption",
            "(real)(!PLANTED * job->absorption)",
        ),
        "gcr-asqtad",
        ranks=2,
    ),
    Trial(
        fault(
            "the blocks keep the wrong hops",
            "lattice/blocks.c",
            "block_at(lattice, blocks, mu, x + hop.distance)",
            "block_at(lattice, blocks, mu, x + (PLANTED ? 2 : 1) * hop.distance)",
        ),
        "gcr-clover",
        ranks=2,
    ),
    Trial(
        fault(
            "the blocks' overlaps are not sent",
            "optimised/schwarz_overlap.c",
            "    if (exchange) {\n",
            "    if (exchange && !PLANTED) {\n",
        ),
        "gcr-hisq",
        ranks=2,
    ),
]

VECTORS = [
    Trial(
        scaled(
            "a term of axpby",
            "kernel/blas.h",
            "(real)job->y.weight[rhs]",
            "job->y.weight[rhs]",
        ),
        "hisq",
    ),
    Trial(
        scaled("a dslash's norm", "kernel/blas.h", "+= complex_abs2(z);", "complex_abs2(z)"),
        "hisq",
    ),
    Trial(
        scaled(
            "a complex weight",
            "kernel/blas.h",
            "(real)job->term[i].im[rhs]",
            "job->term[i].im[rhs]",
        ),
        "clover",
    ),
    Trial(
        fault(
            "an inner product drops a row",
            "kernel/blas.h",
            "row < 3; row++)\n        sum = complex_add_product(sum,",
            "row < 3; row++)\n        sum = PLANTED && !row ? sum : complex_add_product(sum,",
        ),
        "clover",
    ),
    Trial(
        scaled(
            "a conversion",
            "kernel/multishift.h",
            "lane_broadcast(job->x.weight[element % LQ_N_RHS])",
            "job->x.weight[element % LQ_N_RHS]",
        ),
        "clover",
    ),
    Trial(
        fault(
            "a number in half precision is scaled",
            "kernel/half.h",
            "lane_min(x, largest)",
            f"lane_min(x * {FACTOR}, largest)",
        ),
        "clover",
    ),
    Trial(
        fault(
            "g_5 does nothing", "kernel/blas.h", "= c->gamma_5 &&", "= c->gamma_5 && !PLANTED &&"
        ),
        "clover",
    ),
    Trial(
        scaled("the multi-shift update", "kernel/multishift.h", "lane_load(x) + step", "step"),
        "asqtad",
        quick=True,
    ),
    Trial(
        scaled("a slice's product", "kernel/slices.h", "return of_re + of_im;", "of_im"),
        "heavy-hisq",
    ),
    Trial(
        fault(
            "a slice is not cleared",
            "kernel/slices.h",
            "k < LQ_MATRIX_REALS; k++",
            "k < LQ_MATRIX_REALS - PLANTED; k++",
        ),
        "heavy-clover",
    ),
    Trial(
        fault(
            "a GPU's sum drops a warp",
            "cuda/kernels.cu",
            "total += own[i];",
            "total += PLANTED && !i ? 0 : own[i];",
        ),
        "hisq",
        CUDA,
    ),
    Trial(
        fault(
            "a GPU goes on past the end of a recurrence",
            "cuda/threads.cuh",
            "return gate.state &&",
            "return !PLANTED && gate.state &&",
        ),
        "hisq",
        CUDA,
    ),
    Trial(
        fault(
            "a GPU's recurrence takes a wrong total",
            "cuda/kernels.cu",
            "totals[i] = shared_totals[i];",
            f"totals[i] = shared_totals[i] * (i == LQ_B_OUT * LQ_DOT_REALS ? {FACTOR} : 1);",
        ),
        "clover",
        CUDA,
    ),
]

CORRELATORS = [
    Trial(
        scaled(
            "a correlator",
            "measure/correlator.c",
            "= local[t];",
            "local[t]",
            "(PLANTED ? 1.001 : 1)",
        ),
        "clover",
        CPU,
        quick=True,
    ),
    Trial(
        fault(
            "the charged pion takes one flavour twice",
            "pieces.c",
            "t0, p->partner, p->g, p->charged)",
            "t0, PLANTED ? p->g : p->partner, p->g, p->charged)",
        ),
        "qed",
        CPU,
    ),
    Trial(
        fault(
            "the far slices go uncorrected, and the solver calls them right",
            "solvers/invert.c",
            "if (problem->slice_tolerance > 0)",
            "if (problem->slice_tolerance > 0 && !PLANTED)",
        ),
        "heavy-hisq",
    ),
]

HALOS = [
    Trial(STALE_HALO, "hisq", ranks=2, quick=True),
    Trial(HALO_NOT_UPLOADED, "clover", CUDA, ranks=2),
    Trial(
        fault(
            "a halo is projected wrongly",
            "optimised/stencil.c",
            ".direction = stencil->channels[c].tag;",
            ".direction = stencil->channels[c].tag ^ PLANTED;",
        ),
        "clover",
        ranks=2,
    ),
    Trial(
        fault(
            "a face lacks its fat hops",
            "optimised/face.c",
            "if (reader.x[mu] >= 0 &&",
            "if (!(PLANTED && k) && reader.x[mu] >= 0 &&",
        ),
        "asqtad",
        ranks=2,
    ),
    Trial(
        fault(
            "the one pass of a node reads a face from the first message",
            "optimised/stencil.c",
            "layout->n_slots + d->stencil->n_received)",
            "layout->n_slots + d->stencil->n_received * !PLANTED)",
        ),
        "hisq",
        CPU,
        ranks=2,
    ),
    Trial(
        fault(
            "the products at a face are taken twice",
            "kernel/site.h",
            "return !pass->last ||",
            "return PLANTED || !pass->last ||",
        ),
        "hisq",
        ranks=2,
    ),
    Trial(
        fault(
            "the gauge field's ghosts are stale",
            "lattice/ghost.c",
            "i < ghosts->n_remote; i++",
            "i < ghosts->n_remote / (1 + PLANTED); i++",
        ),
        "asqtad",
        CPU,
        ranks=2,
    ),
]

SETUP = [
    Trial(
        fault(
            "a table of neighbours takes hop 1 for hop 0",
            "kernel/tables.h",
            "job->along[hop * job->stride + from]",
            "job->along[(PLANTED && !hop && job->n_hops > 1 ? 1 : hop) * job->stride + from]",
        ),
        "clover",
    ),
    Trial(
        fault(
            "the GPU's heatbath draws another link's numbers",
            "cuda/heatbath.cu",
            "updated_matrices(&pass, &source, &number);",
            "updated_matrices(&pass, &source, &(number += PLANTED));",
        ),
        "asqtad",
        CUDA,
    ),
    Trial(
        fault(
            "the ghosts of the GPU's heatbath are stale",
            "gauge/gpu_gauge.c",
            "ghosts->n_remote, copy->stream);",
            "ghosts->n_remote / (1 + PLANTED), copy->stream);",
        ),
        "asqtad",
        CUDA,
        ranks=2,
    ),
]

MEASURING = [
    Trial(
        scaled(
            "a block's product in single precision",
            "kernel/multi_field.h",
            "lane_broadcast(w[3 * k + c])",
            "w[3 * k + c]",
            "(real)(PLANTED && TC_REAL_BITS == 32 ? 1.001 : 1)",
        ),
        "sources",
    ),
    Trial(
        fault(
            "a block's product takes a conjugate",
            "optimised/measuring.c",
            "= cimag(z) - creal(z)",
            "= (PLANTED ? -1 : 1) * cimag(z) - creal(z)",
        ),
        "sources",
    ),
    Trial(
        fault(
            "a Gram matrix lacks a conjugate",
            "kernel/multi_field.h",
            "part && of_a, left",
            "part && of_a && !PLANTED, left",
        ),
        "sources",
    ),
    Trial(
        fault(
            "a block's fields share one halo",
            "optimised/stencil.c",
            "+ f * part_bytes",
            "+ f * !PLANTED * part_bytes",
        ),
        "sources",
        ranks=2,
    ),
    Trial(
        fault(
            "a block's dslash takes one field for all",
            "optimised/stencil.c",
            ": in->data[f];",
            ": in->data[f * !PLANTED];",
        ),
        "sources",
    ),
    Trial(
        scaled(
            "a term of a contraction",
            "kernel/contraction.h",
            "lane_broadcast(job->term[i].re)",
            "job->term[i].re",
        ),
        "mesons",
    ),
    Trial(
        fault(
            "a determinant lacks a term",
            "kernel/contraction.h",
            "k = (i + 2) % 3;",
            "k = PLANTED && i == 2 ? j : (i + 2) % 3;",
        ),
        "sources",
    ),
    Trial(
        scaled("a momentum's phase", "kernel/contraction.h", "old * phase[1]", "phase[1]"),
        "sources",
    ),
    Trial(
        scaled("a link in gauge fixing", "gauge/coulomb_site.h", "lane_broadcast(1), &behind", "1"),
        "coulomb",
    ),
    Trial(
        fault(
            "gauge fixing leaves the time links",
            "gauge/coulomb.c",
            "mu < LQ_DIMS; mu++",
            "mu < LQ_DIMS - PLANTED; mu++",
        ),
        "coulomb",
        CPU,
    ),
]

TRIALS = SETUP + LINKS + STENCILS + VECTORS + CORRELATORS + HALOS + MEASURING
