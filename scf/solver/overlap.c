#include "scf/solver/overlap.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "scf/basis/cart2sph.h"
#include "scf/linalg/spectrum.h"

#include <math.h>

/* In hartree: the range of the default screening threshold. */
static const double min_screening = 1e-18, max_screening = 1e-9;

/* Of the Gram-Schmidt process. Diagonalising them all takes 1/16 of the flops of the whole. */
enum { BLOCKS = 4 };

/* With a smaller eigenvalue than this, rounding could spoil that process. */
static const double min_for_blocks = 1e-7;

/* Errors of the Fock matrix grow in the orthonormal basis, and must stay below the tolerance. */
double scf_screening_for(const scf_solver_options *options, double smallest_overlap)
{
    if (options->screening > 0)
        return options->screening;
    const double wanted = options->tolerance * fmin(1e-4, smallest_overlap / 8);
    return fmax(min_screening, fmin(wanted, max_screening));
}

void scf_check_room_for_electrons(const scf_solver_options *options, int n_orbitals)
{
    if (n_orbitals < TC_MAX(options->n_occupied[0], 1))
        tc_fail(TC_EXIT_BAD_INPUT,
                "%d electrons do not fit in the %d independent functions of the "
                "basis; check --charge, --multiplicity, --basis and --overlap-cutoff",
                options->n_occupied[0] + options->n_occupied[1], n_orbitals);
}

static double inverse_root(const void *eigenvalues, size_t row, size_t column)
{
    (void)column;
    return 1 / sqrt(((const double *)eigenvalues)[row]);
}

/* Divide each row by the root of its eigenvalue. */
static void normalise(scf_matrix *x, const double eigenvalues[])
{
    scf_matrix *factors = scf_tabulate(x->grid, x->rows, x->columns, inverse_root, eigenvalues);
    scf_weigh(factors, x);
    scf_matrix_free(factors);
}

/* Canonical orthogonalisation, in place. */
static void orthonormalise_canonically(scf_matrix **overlap, double cutoff, scf_solution *solution)
{
    const int n = (*overlap)->rows;
    double *eigenvalues = TC_NEW(double, n);
    scf_diagonalise(*overlap, eigenvalues);
    int dropped = 0;
    while (dropped < n && eigenvalues[dropped] < cutoff)
        dropped++;
    solution->smallest_overlap = eigenvalues[0];
    solution->smallest_kept_overlap = eigenvalues[TC_MIN(dropped, n - 1)];
    scf_replace(overlap, scf_rows_of(*overlap, dropped, n - dropped));
    normalise(*overlap, eigenvalues + dropped);
    free(eigenvalues);
}

/* Add the next AOs to the orthonormal rows of x. Returns false if they are nearly dependent. */
static bool add_block(const scf_matrix *overlap, tc_range next, double cutoff, scf_matrix **x)
{
    const int count = scf_length(next);
    scf_matrix *rows = scf_rows_of(overlap, (int)next.begin, count);
    scf_matrix *block = scf_identity_rows(rows->grid, rows->columns, (int)next.begin, count);
    scf_matrix *small = scf_multiply(SCF_A_BT, 1, rows, *x);
    scf_replace(&small, scf_multiply(SCF_A_B, 1, small, *x));
    scf_add(-1, small, 1, block);
    scf_replace(&small, scf_transform(block, overlap));

    double *eigenvalues = TC_NEW(double, count);
    scf_diagonalise_block(small, eigenvalues);
    const bool independent = eigenvalues[0] >= cutoff;
    if (independent) {
        normalise(small, eigenvalues);
        scf_replace(&block, scf_multiply(SCF_A_B, 1, small, block));
        scf_replace(x, scf_stacked(*x, block));
    }
    free(eigenvalues);
    scf_matrix_free(small);
    scf_matrix_free(block);
    scf_matrix_free(rows);
    scf_grid_trim(overlap->grid);
    return independent;
}

/* The block Gram-Schmidt process, in place. Returns false, and leaves the matrix, if a function may
 * have to be dropped. The result x has x^T x = 1 / overlap, which gives the smallest eigenvalue. */
static bool orthonormalise_by_blocks(scf_matrix **overlap, double cutoff, scf_solution *solution)
{
    const int n = (*overlap)->rows, n_blocks = TC_MIN(n, BLOCKS);
    scf_matrix *x = scf_zeros((*overlap)->grid, 0, n);
    bool independent = true;
    for (int k = 0; k < n_blocks && independent; k++)
        independent = add_block(*overlap, tc_split_evenly(n, n_blocks, k), cutoff, &x);
    const double smallest = independent ? 1 / scf_largest_squared_singular_value(x) : 0;
    if (!(smallest > fmax(cutoff, min_for_blocks))) {
        scf_matrix_free(x);
        return false;
    }
    solution->smallest_overlap = solution->smallest_kept_overlap = smallest;
    scf_replace(overlap, x);
    return true;
}

scf_matrix *scf_orthonormal_functions(const scf_backend *backend, const scf_basis *basis,
                                      const scf_solver_options *options, scf_solution *solution)
{
    scf_matrix *operators[SCF_OPERATORS];
    scf_one_electron_matrices(backend, basis, basis, SCF_OVERLAP, SCF_OVERLAP, operators);
    scf_matrix *x = operators[SCF_OVERLAP];
    scf_grid *grid = x->grid;
    scf_replace(&x, scf_move_to(grid, scf_operator_to_ao(basis, x)));
    /* UHF ends with a diagonalisation for each spin, so it saves one here. RHF does not: in the
     * more local functions the commutator has larger elements, which now and then costs an
     * iteration. */
    if (options->n_spins == 1 || !orthonormalise_by_blocks(&x, options->overlap_cutoff, solution))
        orthonormalise_canonically(&x, options->overlap_cutoff, solution);
    solution->n_orbitals = x->rows;
    scf_replace(&x, scf_move_to(grid, scf_orbitals_to_cartesian(basis, x)));
    return x;
}
