#include "scf/solver/plan.h"

#include "common/base/memory.h"
#include "common/io/report.h"
#include "scf/integrals/plan.h"
#include "scf/solver/iteration.h"
#include "scf/solver/overlap.h"

#include <math.h>
#include <string.h>

/* A larger basis is judged by its first functions, which spares a long diagonalisation. */
enum { MAX_DIAGONALISED = 1500 };

enum { TURNS = 4 }; /* iterations that are planned */

/* An engine that only counts. */
typedef struct {
    const scf_j_engine *j_engine;
    scf_plan plan;
    scf_row_split split;
    size_t *first_pair_block;
    int m;
    double smallest_overlap;
} counter;

static const scf_row_split *split_of(void *engine)
{
    return &((counter *)engine)->split;
}

static scf_work count_build(void *engine, scf_channel channel, scf_local_rows density,
                            scf_accuracy accuracy, scf_local_rows terms)
{
    (void)density, (void)accuracy, (void)terms;
    const counter *c = engine;
    scf_grid *grid = c->split.grid;
    scf_grid_give_back(grid, scf_local_floats(&c->split));
    const size_t n_tasks = channel == SCF_CHARGE ? c->plan.n_tasks : c->plan.n_slots;
    for (size_t task = 0; task < n_tasks; task++)
        if (c->plan.owner[task] >= 0)
            grid->plan[c->plan.owner[task] % grid->n_ranks].work += c->plan.costs[task];
    if (channel == SCF_CHARGE) {
        scf_grid_allgather(grid, NULL, c->first_pair_block);
        scf_grid_reduce_scatter(grid, NULL, c->first_pair_block);
    }
    return (scf_work){0};
}

/* What a planned iteration holds. */
typedef struct {
    double matrix_bytes, history_bytes; /* the first include the second */
    double orbital_bytes;               /* of the copies that every rank gets */
} holdings;

/* Silent iterations, the last with a full build, leave the memory that an ordinary one finds. */
static holdings count_iteration(scf_grid *grid, counter *c, const scf_solver_options *options)
{
    static const scf_backend backend = {.split = split_of, .two_electron = count_build};
    const int n = c->split.n;
    scf_iteration it =
        scf_iteration_create(scf_matrix_new(grid, c->m, n), options, c->smallest_overlap);
    it.fock = scf_fock_create(&backend, c, scf_matrix_new(grid, n, n), it.n_spins,
                              (scf_engine_options){0}, 0);
    scf_occupy_functions(&it);
    scf_rotations_begin(&it.rotations, &it.orbitals, grid);
    scf_grid_trim(grid);
    holdings held = {0};
    const scf_spins angles = it.rotations.angles;
    SCF_FOR_SPINS (s, angles) {
        held.history_bytes +=
            2.0 * SCF_STEP_DEPTH * sizeof(scf_bfloat) * (double)scf_area(angles.of[s]->mine);
        if (scf_local_sends_orbitals(&c->split, angles.of[0]->rows))
            held.orbital_bytes += 16.0 * n * angles.of[s]->rows;
    }
    const bool silent = grid->silent;
    for (int turn = 0; turn < TURNS; turn++) {
        grid->silent = silent || turn < TURNS - 1;
        if (turn == TURNS - 2)
            scf_fock_renew(&it.fock);
        memset(grid->plan_total, 0, grid->n_ranks * sizeof *grid->plan_total);
        scf_build_fock(&it, 0);
        scf_form_residuals(&it);
        scf_rotate_orbitals(&it, 0);
    }
    held.matrix_bytes = grid->most_bytes;
    scf_fock_free(&it.fock);
    scf_iteration_free(&it);
    return held;
}

/* Less than the sum over several ranks, where those repeat some products. */
static double flops_of_one_rank(counter c, const scf_solver_options *options)
{
    scf_grid *grid = scf_grid_plan(1);
    int *rank_of_part = TC_NEW(int, c.plan.n_parts);
    grid->silent = true;
    c.split = scf_plan_rows(&c.plan, c.j_engine->pairs, grid, rank_of_part);
    count_iteration(grid, &c, options);
    const double flops = grid->plan_total->named.work;
    scf_plan_rows_free(&c.split);
    scf_grid_plan_destroy(grid);
    free(rank_of_part);
    return flops;
}

/* An allreduce sends its array twice. */
static void report_iteration(const scf_grid *grid, const scf_plan *plan, int n_spins,
                             double of_one_rank)
{
    double *fock = TC_NEW(double, grid->n_ranks);
    for (size_t task = 0; task < plan->n_tasks; task++)
        if (plan->owner[task] >= 0)
            fock[plan->owner[task]] += plan->costs[task] * (task < plan->n_slots ? n_spins : 1);
    double most_fock = 0, most_dense = 0, most = 0, sent = 0;
    for (int rank = 0; rank < grid->n_ranks; rank++) {
        const tc_counts *counts = &grid->plan_total[rank].named;
        most_fock = fmax(most_fock, fock[rank]);
        most_dense = fmax(most_dense, counts->work - fock[rank]);
        most = fmax(most, counts->work);
        sent = fmax(sent, counts->bytes + 2 * (1 - 1.0 / grid->n_ranks) * counts->sum_bytes);
    }
    tc_report_real("plan.fock_flops", most_fock, NULL);
    tc_report_real("plan.dense_flops", most_dense, NULL);
    tc_report_real("plan.speedup_by_flops", of_one_rank / most, NULL);
    tc_report_real("plan.sent_bytes", sent, NULL);
    free(fock);
}

/* Of the core Hamiltonian as scf_local_save() packs it, at most, in so many rows. */
static double core_bytes(const scf_basis *basis, double rows)
{
    size_t count = 0;
    double separation[3];
    for (const scf_shell *a = basis->shells; a < basis->shells + basis->n_shells; a++)
        for (const scf_shell *b = basis->shells; b <= a; b++)
            if (scf_product_matters(scf_smallest_exponent(a), scf_smallest_exponent(b),
                                    scf_separation(a->centre, b->centre, separation)))
                count += (size_t)SCF_OF_DEGREE(a->l) * SCF_OF_DEGREE(b->l);
    return (8 * fmin((double)count / rows, basis->n_cartesian) + basis->n_cartesian / 8.0) * rows;
}

/* Beside its blocks, each of several ranks has rows: for each spin of the density and of the terms,
 * and of one density in single precision. A GPU leaves the core Hamiltonian and the history to the
 * host. */
static void report_memory(const scf_grid *grid, const counter *c, holdings held, int n_spins,
                          bool mixed)
{
    const scf_shell_pairs *pairs = c->j_engine->pairs;
    const double n = c->split.n, rows = scf_most_local_rows(&c->split), whole = 8 * n * n;
    const double of_element = grid->n_ranks > 1 ? 16 * n_spins + 4 : 0;
    double buffers = 0;
    for (int k = 0; k < SCF_TRANSFERS; k++)
        buffers += grid->buffer_bytes[k];
    const double bounds =
        4 * rows / n * pairs->n_kernel_shells *
        (2.0 * pairs->n_kernel_shells + (double)pairs->n_batches * pairs->width / 32);
    const double pair_bytes = scf_j_engine_bytes(c->j_engine, mixed) + bounds;
    const double of_rank = held.matrix_bytes + buffers;
    const double beside = held.orbital_bytes + of_element * rows * n;
    const double of_gpu = of_rank - held.history_bytes + beside;
    const double shared = beside + core_bytes(pairs->basis, rows);
    tc_report_real("plan.memory.matrix_bytes", held.matrix_bytes, NULL);
    tc_report_real("plan.memory.buffer_bytes", buffers, NULL);
    tc_report_real("plan.memory.pair_bytes", pair_bytes, NULL);
    tc_report_real("plan.memory.share_of_rows", rows / n, NULL);
    tc_report_real("plan.memory.gpu_bytes", of_gpu + pair_bytes, NULL);
    tc_report_real("plan.memory.gpu_matrices", of_gpu / whole, NULL);
    tc_report_real("plan.memory.node_shared_bytes", shared, NULL);
    tc_report_real("plan.memory.node_matrices", (of_rank + shared) / whole, NULL);
}

void scf_plan_ranks(const scf_basis *basis, const scf_solver_options *options, const tc_run *run)
{
    scf_basis first = *basis;
    while (first.n_functions > MAX_DIAGONALISED) {
        const scf_shell *last = &first.shells[--first.n_shells];
        first.n_cartesian = last->first;
        first.n_functions = last->first_function;
    }
    while (first.n_steps && TC_MAX(first.steps[first.n_steps - 1].from,
                                   first.steps[first.n_steps - 1].to) >= first.n_shells)
        first.n_steps--;
    scf_solution overlap = {0};
    scf_matrix_free(scf_orthonormal_functions(&scf_cpu_backend, &first, options, &overlap));
    const int m = basis->n_functions - (first.n_functions - overlap.n_orbitals);
    scf_check_room_for_electrons(options, m);

    const double screening = scf_screening_for(options, overlap.smallest_kept_overlap);
    scf_shell_pairs *pairs = scf_shell_pairs_create(basis, scf_backend_of(run)->batch_width,
                                                    (scf_engine_options){.screening = screening});
    scf_j_engine *j_engine = scf_j_engine_create(pairs);
    scf_grid *grid = scf_grid_plan((int)options->planned_ranks);
    counter c = {j_engine, .plan = scf_plan_create(j_engine, screening, grid->n_ranks), .m = m,
                 .smallest_overlap = overlap.smallest_kept_overlap};
    c.split = scf_plan_rows(&c.plan, pairs, grid, NULL);
    c.first_pair_block = scf_plan_pair_blocks(&c.plan, pairs, grid->n_ranks, NULL);
    tc_report_integer("plan.ranks", grid->n_ranks);
    tc_report_integer("plan.tasks", (int64_t)c.plan.n_tasks);
    scf_plan_report(&c.plan, "plan", c.plan.costs);
    const holdings held = count_iteration(grid, &c, options);
    report_iteration(grid, &c.plan, options->n_spins, flops_of_one_rank(c, options));
    report_memory(grid, &c, held, options->n_spins, run->precision == TC_PRECISION_MIXED);
    scf_plan_rows_free(&c.split);
    free(c.first_pair_block);
    scf_plan_free(&c.plan);
    scf_grid_plan_destroy(grid);
    scf_j_engine_destroy(j_engine);
    scf_shell_pairs_destroy(pairs);
}
