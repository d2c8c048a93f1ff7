#include "scf/backend/backend.h"

#include "common/base/ranks.h"
#include "scf/linalg/node_shared.h"

#include <string.h>

typedef struct {
    const scf_backend *backend;
    const scf_molecule *nuclei;
    const scf_basis *rows, *columns;
    int n_operators;
    double **matrices;
} filling;

static void fill_shell_pair(const filling *fill, const scf_shell *a, const scf_shell *b)
{
    const size_t n = fill->columns->n_cartesian;
    scf_block blocks[SCF_OPERATORS] = {{{0}}};
    fill->backend->one_electron(fill->nuclei, a, b, blocks);
    for (int op = 0; op < fill->n_operators; op++)
        for (int i = 0; i < SCF_OF_DEGREE(a->l); i++)
            for (int j = 0; j < SCF_OF_DEGREE(b->l); j++) {
                fill->matrices[op][(a->first + i) * n + b->first + j] = blocks[op][i][j];
                if (fill->rows == fill->columns)
                    fill->matrices[op][(b->first + j) * n + a->first + i] = blocks[op][i][j];
            }
}

static void fill_rows(void *context, tc_range shells, int thread)
{
    (void)thread;
    const filling *fill = context;
    for (int a = (int)shells.begin; a < (int)shells.end; a++) {
        if (a % tc_rank_count() != tc_rank())
            continue;
        const int end = fill->rows == fill->columns ? a + 1 : fill->columns->n_shells;
        for (int b = 0; b < end; b++)
            fill_shell_pair(fill, &fill->rows->shells[a], &fill->columns->shells[b]);
    }
}

static void fill_matrices(filling *fill)
{
    const size_t size = (size_t)fill->rows->n_cartesian * fill->columns->n_cartesian;
    for (int op = 0; op < fill->n_operators; op++)
        fill->matrices[op] = SCF_SHARED_NEW(double, size);
    tc_pool_for_dynamic(fill->rows->n_shells, 1, fill_rows, fill);
    for (int op = 0; op < fill->n_operators; op++)
        scf_shared_gather(fill->matrices[op], size);
}

void scf_one_electron_matrices(const scf_backend *backend, const scf_basis *basis,
                               double *matrices[SCF_OPERATORS])
{
    fill_matrices(&(filling){backend, basis->molecule, basis, basis, SCF_OPERATORS, matrices});
}

double *scf_cross_overlap(const scf_backend *backend, const scf_basis *rows,
                          const scf_basis *columns)
{
    double *overlap = NULL;
    fill_matrices(&(filling){backend, &(scf_molecule){0}, rows, columns, 1, &overlap});
    return overlap;
}

void scf_one_electron_derivatives(scf_one_electron *integrals, const scf_molecule *nuclei,
                                  const scf_basis *basis, const scf_shell *a, const scf_shell *b,
                                  const double *const matrices[SCF_OPERATORS],
                                  double derivatives[SCF_OPERATORS][3])
{
    memset(derivatives, 0, SCF_OPERATORS * sizeof *derivatives);
    for (int raised = a->l == 0; raised < 2; raised++) {
        double coefficients[SCF_MAX_PRIMITIVES], factor;
        const scf_shell part = scf_shell_derivative(a, raised, coefficients);
        scf_block blocks[SCF_OPERATORS] = {{{0}}};
        integrals(nuclei, &part, b, blocks);
        for (int axis = 0; axis < 3; axis++)
            for (int i = 0; i < SCF_OF_DEGREE(a->l); i++) {
                const int moved = scf_derivative_component(a->l, i, axis, raised, &factor);
                const size_t row = (size_t)(a->first + i) * basis->n_cartesian + b->first;
                for (int op = 0; op < SCF_OPERATORS; op++)
                    for (int j = 0; matrices[op] && j < SCF_OF_DEGREE(b->l); j++)
                        derivatives[op][axis] +=
                            factor * blocks[op][moved][j] * matrices[op][row + j];
            }
    }
}
