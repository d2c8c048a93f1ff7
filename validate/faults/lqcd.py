"""Faults of tercet-lqcd. Those in lqcd/kernel/ are in the kernels of both cpu and cuda."""

from faults.fault import CPU, CUDA, Fault, Trial
from faults.shared import HALO_NOT_UPLOADED, STALE_HALO

FACTOR = "(real)(PLANTED ? 1.001 : 1)"
# Over 1024 slots of a parity, for which the emulated GPU gives a warp all rows of a tile.
LARGE = ["--lattice", "8,8,4,10", "--beta", 6, "--sweeps", 0, "--action", "asqtad", "--masses", 2]


def fault(name: str, file: str, old: str, new: str) -> Fault:
    return Fault(name, f"lqcd/{file}", old, new)


def scaled(name: str, file: str, old: str, term: str, factor: str = FACTOR) -> Fault:
    """The `term` within the text `old` is too large by 1.001."""
    assert old.count(term) == 1, name
    return fault(f"{name} is scaled", file, old, old.replace(term, f"({term} * {factor})"))


LINKS = [
    Trial(
        scaled("a staple", "kernel/links.h", "lane_broadcast(job->weight)", "job->weight"), "asqtad"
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
            "kernel/links.h",
            "step < MAX_STEPS",
            "step < (PLANTED ? 2 : MAX_STEPS)",
        ),
        "hisq",
    ),
    Trial(
        scaled(
            "a 16-bit link",
            "kernel/links.h",
            "lane_broadcast(1 / links->bound)",
            "1 / links->bound",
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
            "&in, slot, 1, LQ_STAGGERED_HOPS, hop)",
            "&in, slot, 1, LQ_STAGGERED_HOPS, PLANTED && n_rows == 3 && !hop ? 1 : hop)",
        ),
        "asqtad",
        CUDA,
        large=[*LARGE, "--max-iterations", 20],
    ),
    Trial(
        fault(
            "a streaming store of large lattices is scaled",
            "kernel/blas.h",
            "complex_scaled(scale, value[rhs]);",
            "complex_scaled(scale * (real)(PLANTED && c->streaming ? 1.001 : 1), value[rhs]);",
        ),
        "asqtad",
        CPU,
    ),
    Trial(
        scaled(
            "Wilson's hop",
            "kernel/dslash_wilson.h",
            "lane_broadcast(terms->weight[rhs])",
            "terms->weight[rhs]",
        ),
        "clover",
    ),
    Trial(
        fault(
            "Wilson's hop drops a term",
            "kernel/dslash_wilson.h",
            "    if (c->x)\n",
            "    if (c->x && !(PLANTED && rhs == 2))\n",
        ),
        "clover",
        precision="double",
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
        scaled(
            "a norm",
            "kernel/blas.h",
            "complex_abs2(value[rhs]);",
            "complex_abs2(value[rhs])",
        ),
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
            "the conversion to single",
            "kernel/multishift.h",
            "LANE_CONVERT(x->weight[rhs_of(i)]",
            "x->weight[rhs_of(i)]",
        ),
        "clover",
    ),
    Trial(
        scaled(
            "the conversion to double", "kernel/multishift.h", "x->weight[rhs_of(i)] * term", "term"
        ),
        "clover",
    ),
    Trial(
        scaled("the multi-shift update", "kernel/multishift.h", "lane_load(x) + step", "step"),
        "asqtad",
        quick=True,
    ),
    Trial(scaled("a slice's norm", "kernel/slices.h", "return re2 + im2;", "im2"), "heavy-hisq"),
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
]

CORRELATORS = [
    Trial(
        scaled(
            "a correlator",
            "measure/correlator.c",
            "= (double)sum;",
            "(double)sum",
            "(PLANTED ? 1.001 : 1)",
        ),
        "clover",
        CPU,
        quick=True,
    ),
    Trial(
        fault(
            "the charged pion takes one flavour twice",
            "spectrum.c",
            "correlate(p, partner, piece.g, piece.charged)",
            "correlate(p, PLANTED ? piece.g : partner, piece.g, piece.charged)",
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
            "a halo is packed wrongly",
            "optimised/stencil.c",
            "        lq_view outgoing = view[parity];\n",
            "        lq_view outgoing = view[parity];\n"
            "        outgoing.n_matrices -= PLANTED && outgoing.n_matrices > 1;\n",
        ),
        "clover",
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

TRIALS = LINKS + STENCILS + VECTORS + CORRELATORS + HALOS
