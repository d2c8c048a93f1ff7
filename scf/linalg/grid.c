#include "scf/linalg/grid.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "common/io/report.h"
#include "scf/linalg/node_shared.h"

#include <limits.h>
#include <math.h>
#include <mpi.h>
#include <string.h>

static scf_grid grids[2]; /* by memory space */

/* The squarest shape that uses all ranks. But a rank of a narrow grid sends much more, so if that
 * shape is narrow, some ranks get no blocks. Like a matrix of orbitals, it is wider than high. */
static scf_grid lay_out(int n_ranks, int rank)
{
    int rows = (int)sqrt(n_ranks);
    while (n_ranks % rows)
        rows--;
    if (n_ranks / rows > 2 * rows)
        rows = (int)sqrt(n_ranks);
    return (scf_grid){.n_ranks = n_ranks, .rank = rank, .shape = {rows, n_ranks / rows}};
}

scf_grid *scf_grid_of(const scf_algebra *algebra)
{
    scf_grid *grid = &grids[algebra->space];
    if (!grid->algebra) {
        *grid = lay_out(tc_rank_count(), tc_rank());
        grid->algebra = algebra;
        grid->stream = algebra->open();
        grid->one = algebra->allocate(sizeof(double));
        algebra->upload(grid->one, &(double){1}, sizeof(double));
    }
    return grid;
}

void scf_close_grids(void)
{
    for (scf_grid *grid = grids; grid < grids + TC_COUNT(grids); grid++)
        if (grid->algebra) {
            scf_grid_trim(grid);
            grid->algebra->release(grid->one);
            grid->algebra->close();
            for (int k = 0; k < SCF_TRANSFERS; k++)
                tc_exchange_destroy(grid->exchanges[k]);
            grid->algebra = NULL;
        }
}

scf_grid *scf_grid_for_histories(scf_grid *grid, int n)
{
    if (grid->plan)
        return grid;
    const bool kept = grid->algebra->has_room(scf_area(scf_block_of(grid, 0, n, n)));
    return scf_grid_max(grid, !kept) > 0 ? scf_host_grid() : grid;
}

scf_grid *scf_grid_plan(int n_ranks)
{
    scf_grid *grid = TC_NEW(scf_grid, 1);
    *grid = lay_out(n_ranks, 0);
    grid->plan = TC_NEW(tc_counts, n_ranks);
    grid->plan_total = TC_NEW(tc_count_list, n_ranks);
    return grid;
}

void scf_grid_plan_destroy(scf_grid *grid)
{
    scf_grid_trim(grid);
    free(grid->plan);
    free(grid->plan_total);
    free(grid);
}

static tc_range part_of(size_t length, size_t n_parts, size_t part)
{
    const size_t each = TC_CEIL_DIV(length, n_parts);
    return (tc_range){TC_MIN(part * each, length), TC_MIN((part + 1) * each, length)};
}

scf_box scf_block_of(const scf_grid *grid, int rank, int rows, int columns)
{
    return (scf_box){part_of(rows, grid->shape[0], rank / grid->shape[1]),
                     part_of(columns, grid->shape[1], rank % grid->shape[1])};
}

/* ---- Memory */

/* The slack lets matrices over the spherical and over the Cartesian functions take turns. Whether
 * a node shares an array depends on its size, so those have none. */
static scf_buffer *find_spare(scf_grid *grid, size_t count, bool replicated)
{
    const size_t slack = replicated ? 0 : count / 8;
    scf_buffer **best = NULL;
    for (scf_buffer **link = &grid->spares; *link; link = &(*link)->next)
        if ((*link)->replicated == replicated && (*link)->capacity >= count &&
            (*link)->capacity <= (best ? (*best)->capacity : count + slack))
            best = link;
    scf_buffer *found = best ? *best : NULL;
    if (found)
        *best = found->next;
    return found;
}

static bool lies_on_node(const scf_grid *grid, const scf_buffer *buffer)
{
    return buffer->replicated && grid->algebra == &scf_host_algebra;
}

static void free_spare(scf_grid *grid, scf_buffer **link)
{
    scf_buffer *spare = *link;
    if (lies_on_node(grid, spare))
        scf_shared_free(spare->data);
    else if (!grid->plan)
        grid->algebra->release(spare->data);
    grid->bytes -= spare->replicated ? 0 : (double)spare->capacity * sizeof(double);
    *link = spare->next;
    free(spare);
}

/* Replicated spares stay, since all ranks would have to free them together. */
static void make_room(scf_grid *grid, size_t count)
{
    scf_buffer **link = &grid->spares;
    while (*link && grid->bytes + (double)count * sizeof(double) > grid->most_bytes)
        if ((*link)->replicated)
            link = &(*link)->next;
        else
            free_spare(grid, link);
}

static scf_buffer *take(scf_grid *grid, size_t count, bool replicated)
{
    scf_buffer *buffer = find_spare(grid, count, replicated);
    if (buffer)
        return buffer;
    if (!replicated && (grid->plan || !grid->algebra->has_room(count)))
        make_room(grid, count);
    buffer = tc_copy_of(&(scf_buffer){NULL, count, replicated, NULL}, 1, sizeof *buffer);
    grid->bytes += replicated ? 0 : (double)count * sizeof(double);
    grid->most_bytes = fmax(grid->most_bytes, grid->bytes);
    if (lies_on_node(grid, buffer))
        buffer->data = SCF_SHARED_NEW(double, count);
    else if (!grid->plan)
        buffer->data = grid->algebra->allocate(TC_MAX(count, 1) * sizeof(double));
    return buffer;
}

scf_buffer *scf_grid_take(scf_grid *grid, size_t count)
{
    return take(grid, count, false);
}

scf_buffer *scf_grid_take_replicated(scf_grid *grid, size_t count)
{
    return take(grid, count, true);
}

void scf_grid_give_back(scf_grid *grid, scf_buffer *buffer)
{
    buffer->next = grid->spares;
    grid->spares = buffer;
}

void scf_grid_trim(scf_grid *grid)
{
    while (grid->spares)
        free_spare(grid, &grid->spares);
    grid->most_bytes = grid->bytes;
}

/* ---- Collectives and steps */

/* Returns whether the grid is a plan. */
static bool plan_sum(scf_grid *grid, size_t count)
{
    for (int rank = 0; grid->plan && rank < grid->n_ranks; rank++) {
        grid->plan[rank].sums++;
        grid->plan[rank].sum_bytes += (double)count * sizeof(double);
    }
    return grid->plan;
}

void scf_grid_sum(scf_grid *grid, double values[], size_t count)
{
    if (!plan_sum(grid, count))
        tc_allreduce_sum(values, count);
}

double scf_grid_max(scf_grid *grid, double value)
{
    if (!plan_sum(grid, 1))
        tc_allreduce_max(&value, 1);
    return value;
}

void scf_grid_agree(scf_grid *grid, double values[], size_t count)
{
    if (!plan_sum(grid, count))
        tc_broadcast(values, count * sizeof(double), 0);
}

static void take_half_of_sum(scf_grid *grid, double values[], const size_t bounds[], bool gather)
{
    const size_t total = bounds[grid->n_ranks], half = total / 2;
    if (plan_sum(grid, half))
        return;
    const double started = tc_now();
    if (total > INT_MAX && grid->n_ranks > 1)
        tc_fail(TC_EXIT_FAILED, "MPI cannot count the %zu values of a sum over the ranks", total);
    int *firsts = TC_NEW(int, grid->n_ranks), *counts = TC_NEW(int, grid->n_ranks);
    for (int rank = 0; rank < grid->n_ranks; rank++) {
        firsts[rank] = (int)bounds[rank];
        counts[rank] = (int)(bounds[rank + 1] - bounds[rank]);
    }
    if (grid->n_ranks > 1 && gather) {
        MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DOUBLE, values, counts, firsts, MPI_DOUBLE,
                       MPI_COMM_WORLD);
    } else if (grid->n_ranks > 1) {
        /* Not in place: with uneven counts, MPICH 4.0 then aborts on a copy that overlaps. */
        double *sums = TC_NEW(double, counts[grid->rank]);
        MPI_Reduce_scatter(values, sums, counts, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        memcpy(values + firsts[grid->rank], sums, counts[grid->rank] * sizeof(double));
        free(sums);
    }
    free(counts);
    free(firsts);
    tc_count_traffic((tc_counts){.sums = 1, .sum_bytes = (double)half * sizeof(double)}, started);
}

void scf_grid_reduce_scatter(scf_grid *grid, double values[], const size_t bounds[])
{
    take_half_of_sum(grid, values, bounds, false);
}

void scf_grid_allgather(scf_grid *grid, double values[], const size_t bounds[])
{
    take_half_of_sum(grid, values, bounds, true);
}

void scf_step_begin(scf_grid *grid)
{
    grid->flops = 0;
    if (grid->plan)
        memset(grid->plan, 0, grid->n_ranks * sizeof *grid->plan);
    else
        tc_step_begin();
}

void scf_step_end(scf_grid *grid, const char *kind, double more_work)
{
    if (!grid->plan) {
        tc_step_end(kind, grid->flops + more_work);
        return;
    }
    if (!grid->silent && kind != grid->last_kind) /* a step that repeats is reported once */
        tc_plan_step(grid->last_kind = kind, grid->plan, grid->n_ranks);
    for (int rank = 0; rank < grid->n_ranks; rank++)
        for (int i = 0; i < TC_N_COUNTS; i++)
            grid->plan_total[rank].values[i] += (tc_count_list){grid->plan[rank]}.values[i];
}
