#include "scf/backend.h"

#include "common/memory.h"
#include "common/pool.h"
#include "common/ranks.h"

typedef struct {
    const scf_backend *backend;
    const scf_basis *basis;
    double **matrices;
} filling;

static void fill_shell_pair(const filling *fill, const scf_shell *a, const scf_shell *b)
{
    const size_t n = fill->basis->n_cartesian;
    scf_block blocks[SCF_OPERATORS] = {{{0}}};
    fill->backend->one_electron(fill->basis->molecule, a, b, blocks);
    for (int op = 0; op < SCF_OPERATORS; op++)
        for (int i = 0; i < SCF_OF_DEGREE(a->l); i++)
            for (int j = 0; j < SCF_OF_DEGREE(b->l); j++)
                fill->matrices[op][(a->first + i) * n + b->first + j] =
                    fill->matrices[op][(b->first + j) * n + a->first + i] = blocks[op][i][j];
}

static void fill_rows(void *context, tc_range shells, int thread)
{
    (void)thread;
    const filling *fill = context;
    for (size_t a = shells.begin; a < shells.end; a++)
        if ((int)(a % tc_rank_count()) == tc_rank())
            for (size_t b = 0; b <= a; b++)
                fill_shell_pair(fill, &fill->basis->shells[a], &fill->basis->shells[b]);
}

void scf_one_electron_matrices(const scf_backend *backend, const scf_basis *basis,
                               double *matrices[SCF_OPERATORS])
{
    const size_t size = (size_t)basis->n_cartesian * basis->n_cartesian;
    for (int op = 0; op < SCF_OPERATORS; op++)
        matrices[op] = TC_NEW(double, size);
    filling fill = {backend, basis, matrices};
    tc_pool_for_dynamic(basis->n_shells, 1, fill_rows, &fill);
    for (int op = 0; op < SCF_OPERATORS; op++)
        tc_ranks_sum(matrices[op], size);
}
