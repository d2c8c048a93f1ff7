#include "scf/solver/guess_file.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "scf/basis/cart2sph.h"
#include "scf/linalg/node_shared.h"

#include <math.h>

/* The box of a stored table with this many columns; 0 for a vector, and -1 for any number. */
static tc_hyperslab table_shape(tc_hdf5 *store, const char *path, const char *name, long columns)
{
    const tc_hyperslab box = tc_hdf5_shape(store, name);
    if (box.n_axes != (columns ? 2 : 1) || (columns > 0 && box.shape[1] != (size_t)columns) ||
        box.shape[0] == 0 || box.shape[0] > INT32_MAX / SCF_MAX_WIDTH)
        tc_fail(TC_EXIT_BAD_INPUT, "%s: '%s' has the wrong shape", path, name);
    return box;
}

static void *read_table(tc_hdf5 *store, const char *path, const char *name, tc_element element,
                        long columns, size_t *n_rows)
{
    const tc_hyperslab box = table_shape(store, path, name, columns);
    *n_rows = box.shape[0];
    void *data = tc_allocate(*n_rows * TC_MAX(columns, 1), sizeof(double));
    tc_hdf5_read(store, name, element, &box, data);
    return data;
}

static void check_atoms(tc_hdf5 *store, const char *path, const scf_molecule *molecule)
{
    size_t count;
    int32_t *elements = read_table(store, path, "molecule/atomic_numbers", TC_INT32, 0, &count);
    if (count != (size_t)molecule->n_atoms)
        tc_fail(TC_EXIT_BAD_INPUT, "%s: the guess has %zu atoms, but the molecule has %d", path,
                count, molecule->n_atoms);
    for (int atom = 0; atom < molecule->n_atoms; atom++)
        if (elements[atom] != molecule->element[atom])
            tc_fail(TC_EXIT_BAD_INPUT,
                    "%s: atom %d is not %s there; a guess needs the same atoms in the same order",
                    path, atom + 1, scf_element_symbol(molecule->element[atom]));
    free(elements);
}

static size_t read_primitives(tc_hdf5 *store, const char *path, scf_guess_file *guess_file)
{
    size_t count;
    double(*rows)[2] = read_table(store, path, "basis/primitives", TC_FLOAT64, 2, &count);
    guess_file->primitives = TC_NEW(double, 2 * count);
    for (size_t k = 0; k < count; k++) {
        if (!(rows[k][0] > 0 && isfinite(rows[k][0] * rows[k][1])))
            tc_fail(TC_EXIT_BAD_INPUT, "%s: row %zu of 'basis/primitives' is not valid", path,
                    k + 1);
        guess_file->primitives[k] = rows[k][0];
        guess_file->primitives[count + k] = rows[k][1];
    }
    free(rows);
    return count;
}

/* The number of functions tells whether they are Cartesian. */
static void read_basis(tc_hdf5 *store, const char *path, size_t n_functions,
                       scf_guess_file *guess_file)
{
    scf_basis *basis = &guess_file->basis;
    size_t n_shells, used = 0, n_cartesian = 0;
    const size_t n_primitives = read_primitives(store, path, guess_file);
    int32_t(*rows)[3] = read_table(store, path, "basis/shells", TC_INT32, 3, &n_shells);
    for (size_t s = 0; s < n_shells; s++) {
        if (rows[s][0] < 0 || rows[s][0] >= basis->molecule->n_atoms || rows[s][1] < 0 ||
            rows[s][1] > SCF_MAX_L || rows[s][2] < 1 || (used += rows[s][2]) > n_primitives)
            tc_fail(TC_EXIT_BAD_INPUT, "%s: row %zu of 'basis/shells' is not valid", path, s + 1);
        n_cartesian += SCF_OF_DEGREE(rows[s][1]);
    }
    basis->cartesian = n_functions == n_cartesian;
    basis->shells = TC_NEW(scf_shell, n_shells);
    double *exponents = guess_file->primitives;
    for (size_t s = 0; s < n_shells; exponents += rows[s++][2])
        scf_basis_append(basis, rows[s][0], rows[s][1], rows[s][2], exponents,
                         exponents + n_primitives);
    free(rows);
    if ((size_t)basis->n_functions != n_functions)
        tc_fail(TC_EXIT_BAD_INPUT, "%s: the orbitals do not fit the basis in that file", path);
}

/* One rank of each node reads them. */
static void read_orbitals(tc_hdf5 *store, const char *path, const char *name, int spin, int wanted,
                          scf_guess_file *guess_file)
{
    tc_hyperslab box = table_shape(store, path, name, guess_file->basis.n_functions);
    const int count = guess_file->count[spin] = TC_MIN(wanted, (int)box.shape[0]);
    const size_t size = count * box.shape[1];
    double *ao = SCF_SHARED_NEW(double, size);
    box.count[0] = scf_node_barrier(ao) ? count : 0;
    tc_hdf5_read(store, name, TC_FLOAT64, &box, ao);
    scf_node_barrier(ao);
    for (size_t i = 0; i < size; i++)
        if (!(fabs(ao[i]) < 1e20))
            tc_fail(TC_EXIT_BAD_INPUT, "%s: '%s' holds numbers that are not finite", path, name);
    guess_file->orbitals[spin] = scf_orbitals_to_cartesian(&guess_file->basis, count, ao);
    scf_shared_free(ao);
}

scf_guess_file *scf_guess_file_read(const char *path, const scf_molecule *molecule,
                                    const int n_occupied[2])
{
    const char *alpha = "orbitals/coefficients", *beta = "beta_orbitals/coefficients";
    scf_guess_file *guess_file = TC_NEW(scf_guess_file, 1);
    guess_file->basis.molecule = molecule;
    tc_hdf5 *store = tc_hdf5_open(path, "tercet-scf");
    check_atoms(store, path, molecule);
    read_basis(store, path, table_shape(store, path, alpha, -1).shape[1], guess_file);

    /* An alpha orbital holds one electron, and a restricted one two. */
    size_t count;
    double *occupations = read_table(store, path, "orbitals/occupations", TC_FLOAT64, 0, &count);
    read_orbitals(store, path, alpha, 0, n_occupied[0], guess_file);
    read_orbitals(store, path, occupations[0] == 1 ? beta : alpha, 1, n_occupied[1], guess_file);
    free(occupations);
    tc_hdf5_close(store);
    return guess_file;
}

void scf_guess_file_destroy(scf_guess_file *guess_file)
{
    scf_shared_free(guess_file->orbitals[0]);
    scf_shared_free(guess_file->orbitals[1]);
    free(guess_file->basis.shells);
    free(guess_file->primitives);
    free(guess_file);
}

double *scf_guess_file_project(const scf_guess_file *guess_file, int spin,
                               const scf_backend *backend, const scf_basis *basis, int m,
                               const double *x)
{
    const scf_algebra *host = &scf_host_algebra;
    const int count = guess_file->count[spin], n = basis->n_cartesian;
    double *overlap = scf_cross_overlap(backend, &guess_file->basis, basis);
    double *duals = host->allocate((size_t)count * n),
           *projected = host->allocate((size_t)count * m);
    double *projector = host->allocate((size_t)m * m);
    host->multiply(SCF_A_B, count, n, guess_file->basis.n_cartesian, 1, guess_file->orbitals[spin],
                   overlap, duals);
    host->multiply(SCF_A_BT, count, m, n, 1, duals, x, projected);
    host->multiply(SCF_AT_B, m, m, count, -1, projected, projected, projector);
    host->release(projected);
    host->release(duals);
    host->release(overlap);
    return projector;
}
