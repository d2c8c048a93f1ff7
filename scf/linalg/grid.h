/* grid.h: the ranks as a two-dimensional grid, over which matrices (matrix.h) lie in blocks, in the
 * memory of one back end. A grid may also be a plan of a job that is not run: then its matrices
 * have no elements, and every operation only counts what each rank would compute and send. */
#ifndef SCF_LINALG_GRID_H
#define SCF_LINALG_GRID_H

#include "common/base/counts.h"
#include "common/parallel/split.h"
#include "scf/linalg/algebra.h"

TC_BEGIN_DECLARATIONS

typedef struct {
    tc_range rows, columns;
} scf_box;

static inline int scf_length(tc_range range)
{
    return (int)(range.end - range.begin);
}

static inline size_t scf_area(scf_box box)
{
    return (size_t)scf_length(box.rows) * scf_length(box.columns);
}

enum { SCF_TRANSFERS = 3 }; /* that may be under way at once */

/* Memory of a grid. */
typedef struct scf_buffer {
    double *data;
    size_t capacity;
    bool replicated;
    struct scf_buffer *next; /* among the spare ones */
} scf_buffer;

typedef struct {
    const scf_algebra *algebra;
    tc_stream *stream;
    int n_ranks, rank, shape[2]; /* rank = row * shape[1] + column; a few ranks may be left out */
    tc_exchange *exchanges[SCF_TRANSFERS];
    scf_buffer *spares;
    double *one;                        /* that number, in its memory */
    double flops;                       /* of this rank's products */
    double bytes, most_bytes;           /* of its matrices, now and at most since the last trim */
    double buffer_bytes[SCF_TRANSFERS]; /* of its messages, both ways */

    /* NULL unless this is a plan, whose own rank is 0. By rank: the step under way, and all steps.
     */
    tc_counts *plan;
    tc_count_list *plan_total;
    const char *last_kind;
    bool silent; /* its steps are not reported, and their messages not counted */
} scf_grid;

/* The job's grid in this memory, which the first call opens. */
scf_grid *scf_grid_of(const scf_algebra *algebra);
void scf_close_grids(void);

static inline scf_grid *scf_host_grid(void)
{
    return scf_grid_of(&scf_host_algebra);
}

/* Where the histories of matrices of this order belong: on this grid, or on the host's, which
 * leaves a GPU's memory to the work of one iteration. Collective. */
scf_grid *scf_grid_for_histories(scf_grid *grid, int n);

scf_grid *scf_grid_plan(int n_ranks);
void scf_grid_plan_destroy(scf_grid *grid);

/* The block of a rank, in a matrix of this size. The first ranks' are the largest. */
scf_box scf_block_of(const scf_grid *grid, int rank, int rows, int columns);

/* Memory that is not initialised. What is given back is kept for the next request of its size or a
 * little less, until scf_grid_trim(). So an iteration allocates nothing where the algebra has room.
 * Elsewhere it is freed as soon as the grid would hold more than it ever needed at once. */
scf_buffer *scf_grid_take(scf_grid *grid, size_t count);
void scf_grid_give_back(scf_grid *grid, scf_buffer *buffer);
void scf_grid_trim(scf_grid *grid);

/* The same for what is no block of a matrix, but needed by many ranks alike. It does not count in
 * `bytes`. On the host it exists once for each node (node_shared.h), so this call is collective,
 * and so are then those that give it back and trim. */
scf_buffer *scf_grid_take_replicated(scf_grid *grid, size_t count);

/* These are collective, on host memory. After the last, all ranks have the values of rank 0. */
void scf_grid_sum(scf_grid *grid, double values[], size_t count);
double scf_grid_max(scf_grid *grid, double value);
void scf_grid_agree(scf_grid *grid, double values[], size_t count);

/* The two halves of a sum, for an array in which rank r owns the values from bounds[r] to
 * bounds[r + 1]. The first sums each value for its owner; the second gives
 * every rank the owners' values. Each counts as the sum of half the array. */
void scf_grid_reduce_scatter(scf_grid *grid, double values[], const size_t bounds[]);
void scf_grid_allgather(scf_grid *grid, double values[], const size_t bounds[]);

/* Bracket a step of counts.h, whose work is its products' flops and `more_work`. A plan reports it.
 */
void scf_step_begin(scf_grid *grid);
void scf_step_end(scf_grid *grid, const char *kind, double more_work);

TC_END_DECLARATIONS

#endif
