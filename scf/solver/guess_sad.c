#include "scf/solver/guess_sad.h"

#include "common/base/memory.h"
#include "scf/basis/recontract.h"
#include "scf/linalg/node_shared.h"
#include "scf/linalg/transfer.h"
#include "scf/solver/fock.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

enum { MAX_STEPS = 40 };
static const double screening = 1e-9, close_enough = 1e-3, new_share = 0.7, overlap_cutoff = 1e-6;

/* The electrons with angular momentum l, when subshells fill by rising n + l, then n. */
static int electrons_with(int l, int element)
{
    int left = element, found = 0;
    for (int sum = 1; left > 0; sum++)
        for (int k = (sum - 1) / 2; k >= 0 && left > 0; k--) {
            const int taken = TC_MIN(left, 2 * (2 * k + 1));
            found += k == l ? taken : 0;
            left -= taken;
        }
    return found;
}

/* Orthonormal functions of one l and m, over the Cartesian AOs; they do not mix with others. */
typedef struct {
    int l, count;
    double *rows;
} lm_block;

/* The eigenvectors of a matrix among the functions of a block. Each rank finds them for itself.
 * Returns a new array of the eigenvalues. */
static double *diagonalise(const lm_block *in, int n, const double *matrix, lm_block *out)
{
    const int count = in->count, stride = TC_MAX(count, 1);
    double *half = TC_NEW(double, (size_t)count *n), *small = TC_NEW(double, (size_t)count *count);
    double *eigenvalues = TC_NEW(double, count);
    *out = (lm_block){in->l, count, half};
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, count, n, n, 1, in->rows, n, matrix, n,
                0, half, n);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, count, count, n, 1, half, n, in->rows, n,
                0, small, stride);
    if (count)
        scf_host_algebra.diagonalise(count, small, eigenvalues);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, count, n, count, 1, small, stride,
                in->rows, n, 0, out->rows, n);
    free(small);
    return eigenvalues;
}

static lm_block open_lm_block(const scf_basis *atom, const double *overlap, int l, int m)
{
    const size_t n = atom->n_cartesian;
    scf_shell_matrix functions;
    scf_shell_functions(false, l, functions);
    lm_block radial = {l, 0, TC_NEW(double, atom->n_shells *n)}, result;
    for (int s = 0; s < atom->n_shells; s++)
        if (atom->shells[s].l == l)
            memcpy(radial.rows + radial.count++ * n + atom->shells[s].first, functions[m],
                   SCF_OF_DEGREE(l) * sizeof(double));
    double *eigenvalues = diagonalise(&radial, (int)n, overlap, &result);
    result.count = 0;
    for (int k = 0; k < radial.count; k++) {
        for (size_t i = 0; i < n && eigenvalues[k] >= overlap_cutoff; i++)
            result.rows[result.count * n + i] = result.rows[k * n + i] / sqrt(eigenvalues[k]);
        result.count += eigenvalues[k] >= overlap_cutoff;
    }
    free(eigenvalues);
    free(radial.rows);
    return result;
}

/* Its orbitals are weighted by the roots of half their occupations. */
typedef struct {
    int n, count;
    double *density, *orbitals;
} free_atom;

/* Add the block's share of the electrons, in its lowest orbitals. */
static void occupy(const lm_block *in, int element, const double *fock, free_atom *atom)
{
    double electrons = electrons_with(in->l, element) / (2.0 * in->l + 1);
    if (electrons == 0)
        return;
    const size_t n = atom->n;
    lm_block orbitals;
    free(diagonalise(in, atom->n, fock, &orbitals));
    for (size_t k = 0; k < (size_t)in->count && electrons > 0; k++, atom->count++) {
        const double occupation = TC_MIN(electrons, 2);
        for (size_t i = 0; i < n; i++)
            atom->orbitals[atom->count * n + i] = sqrt(occupation / 2) * orbitals.rows[k * n + i];
        electrons -= occupation;
    }
    free(orbitals.rows);
}

static double element_of_atom(const void *context, size_t row, size_t column)
{
    const free_atom *atom = context;
    return atom->density[row * atom->n + column];
}

/* Damped iteration from the bare nucleus. */
static free_atom iterate(const scf_backend *backend, const scf_basis *basis, const tc_run *run,
                         const scf_matrix *core, const lm_block lm_blocks[], int n_lm_blocks)
{
    const int n = basis->n_cartesian;
    const size_t size = (size_t)n * n;
    free_atom atom = {n, 0, TC_NEW(double, size), TC_NEW(double, size)};
    double *occupied = TC_NEW(double, size), largest = INFINITY;
    void *engine = backend->create(basis, run, (scf_engine_options){.screening = screening});
    for (int step = 0; step < MAX_STEPS && largest >= close_enough; step++) {
        scf_matrix *density = scf_tabulate(core->grid, n, n, element_of_atom, &atom);
        scf_matrix *g = scf_two_electron_matrix(backend, engine, SCF_CHARGE, density,
                                                scf_accuracy_of(screening, false, true));
        scf_add(1, core, 1, g);
        double *fock = scf_whole(g);
        atom.count = 0;
        for (int c = 0; c < n_lm_blocks; c++)
            occupy(&lm_blocks[c], basis->molecule->element[0], fock, &atom);
        cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, n, n, atom.count, 2, atom.orbitals, n,
                    atom.orbitals, n, 0, occupied, n);
        largest = 0;
        for (size_t i = 0; i < size; i++) {
            largest = fmax(largest, fabs(occupied[i] - atom.density[i]));
            atom.density[i] += (step > 0 ? new_share : 1) * (occupied[i] - atom.density[i]);
        }
        largest = scf_grid_max(core->grid, largest);
        scf_shared_free(fock);
        scf_matrix_free(g);
        scf_matrix_free(density);
    }
    backend->destroy(engine);
    free(occupied);
    return atom;
}

/* In the shells that the element has in this basis. */
static free_atom solve_atom(const scf_basis *basis, int32_t element, const tc_run *run)
{
    const scf_backend *backend =
        run->backend == TC_BACKEND_REFERENCE ? &scf_reference_backend : &scf_cpu_backend;
    double origin[1][3] = {{0}};
    const scf_molecule nucleus = {1, &element, origin, &element};
    scf_basis own = scf_basis_place(basis->set, &nucleus, false);
    if (basis->shells != basis->given_shells)
        scf_recontract(&own);
    scf_matrix *operators[SCF_OPERATORS];
    scf_one_electron_matrices(backend, &own, &own, SCF_CORE, SCF_OVERLAP, operators);

    double *overlap = scf_whole(operators[SCF_OVERLAP]);
    lm_block lm_blocks[(SCF_MAX_L + 1) * (SCF_MAX_L + 1)];
    int n_lm_blocks = 0;
    for (int l = 0; l <= SCF_MAX_L; l++)
        for (int m = 0; m <= 2 * l; m++)
            lm_blocks[n_lm_blocks++] = open_lm_block(&own, overlap, l, m);
    const free_atom atom = iterate(backend, &own, run, operators[SCF_CORE], lm_blocks, n_lm_blocks);

    for (int c = 0; c < n_lm_blocks; c++)
        free(lm_blocks[c].rows);
    scf_shared_free(overlap);
    scf_matrix_free(operators[SCF_CORE]);
    scf_matrix_free(operators[SCF_OVERLAP]);
    scf_basis_free(&own);
    return atom;
}

/* An orbital of an atom whose AOs begin at `first`. */
typedef struct {
    size_t first, n;
    const double *coefficients;
} placed_orbital;

static double element_of_molecule(const void *context, size_t row, size_t column)
{
    const placed_orbital *orbital = (const placed_orbital *)context + row;
    return column - orbital->first < orbital->n ? orbital->coefficients[column - orbital->first]
                                                : 0;
}

scf_matrix *scf_sad_guess(scf_grid *grid, const scf_basis *basis, const tc_run *run)
{
    free_atom of_element[SCF_ELEMENTS + 1] = {{0}};
    placed_orbital *placed = TC_NEW(placed_orbital, basis->n_cartesian);
    int count = 0;
    for (const scf_shell *s = basis->shells; s < basis->shells + basis->n_shells; s++) {
        const int charge = basis->molecule->charge[s->atom];
        const free_atom *atom = &of_element[charge]; /* a ghost's has no orbitals */
        if (charge && !atom->density)
            of_element[charge] = solve_atom(basis, charge, run);
        for (size_t k = 0; (s == basis->shells || s[-1].atom != s->atom) && (int)k < atom->count;
             k++)
            placed[count++] = (placed_orbital){s->first, atom->n, atom->orbitals + k * atom->n};
    }
    scf_matrix *orbitals =
        scf_tabulate(grid, count, basis->n_cartesian, element_of_molecule, placed);
    for (int element = 0; element <= SCF_ELEMENTS; element++) {
        free(of_element[element].density);
        free(of_element[element].orbitals);
    }
    free(placed);
    return orbitals;
}
