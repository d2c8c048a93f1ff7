#include "scf/backend/backend.h"

#include "common/parallel/pool.h"

#include <string.h>

typedef struct {
    const scf_backend *backend;
    const scf_operator_task *task;
} filling;

static void fill_shell_pair(const filling *fill, const scf_shell *a, const scf_shell *b)
{
    const scf_operator_task *task = fill->task;
    scf_block blocks[SCF_OPERATORS] = {{{0}}};
    fill->backend->one_electron(task->nuclei, a, b, blocks);
    for (int op = 0; op < SCF_OPERATORS; op++)
        for (int i = 0; task->matrices[op] && i < SCF_OF_DEGREE(a->l); i++)
            for (int j = 0; j < SCF_OF_DEGREE(b->l); j++)
                scf_add_to_operator(task->matrices[op]->data, task->matrices[op]->mine,
                                    task->symmetric && a != b, a->first + i, b->first + j,
                                    blocks[op][i][j]);
}

static void fill_rows(void *context, tc_range turn, int thread)
{
    (void)thread;
    const scf_operator_task *task = ((const filling *)context)->task;
    const size_t a = task->shells.rows.end - 1 - turn.begin;
    const size_t end = task->symmetric ? a + 1 : task->shells.columns.end;
    for (size_t b = task->shells.columns.begin; b < end; b++)
        fill_shell_pair(context, &task->rows->shells[a], &task->columns->shells[b]);
}

static tc_range shells_meeting(const scf_basis *basis, tc_range functions)
{
    tc_range shells = {0, 0};
    for (int s = 0; s < basis->n_shells; s++) {
        const size_t first = basis->shells[s].first;
        shells.begin += first + SCF_OF_DEGREE(basis->shells[s].l) <= functions.begin;
        shells.end += first < functions.end;
    }
    return shells;
}

void scf_one_electron_matrices(const scf_backend *backend, const scf_basis *rows,
                               const scf_basis *columns, int first, int last,
                               scf_matrix *matrices[SCF_OPERATORS])
{
    const scf_molecule no_nuclei = {0};
    scf_operator_task task = {first == SCF_CORE ? rows->molecule : &no_nuclei, rows,
                              .columns = columns};
    for (int op = first; op <= last; op++)
        matrices[op] = task.matrices[op] =
            scf_zeros(scf_grid_of(backend->algebra), rows->n_cartesian, columns->n_cartesian);
    const scf_box mine = matrices[first]->mine;
    if (scf_area(mine) == 0)
        return;
    task.shells = (scf_box){shells_meeting(rows, mine.rows), shells_meeting(columns, mine.columns)};
    task.symmetric = rows == columns && mine.rows.begin == mine.columns.begin &&
                     mine.rows.end == mine.columns.end;
    if (backend->add_operators)
        backend->add_operators(&task);
    else
        tc_pool_for_dynamic(scf_length(task.shells.rows), 1, fill_rows, &(filling){backend, &task});
}

scf_matrix *scf_two_electron_matrix(const scf_backend *backend, void *engine, scf_channel channel,
                                    const scf_matrix *density, scf_accuracy accuracy)
{
    const scf_row_split *split = backend->split(engine);
    scf_local_rows copies = scf_local_copies(split, density), terms = scf_local_zeros(split);
    backend->two_electron(engine, channel, copies, accuracy, terms);
    scf_local_free(&copies);
    scf_matrix *g = scf_local_total(terms);
    scf_local_free(&terms);
    return g;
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
