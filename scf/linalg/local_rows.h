/* local_rows.h: symmetric matrices in the form in which a Fock build uses them. Each rank has some
 * whole rows, and several ranks may have the same row. Of a density they have *copies*. Of a Fock
 * matrix they have *terms*: it is M + M^T, where M is the sum of all ranks' rows.
 * All calls are collective. */
#ifndef SCF_LINALG_LOCAL_ROWS_H
#define SCF_LINALG_LOCAL_ROWS_H

#include "scf/linalg/spins.h"
#include "scf/linalg/transfer.h"

TC_BEGIN_DECLARATIONS

/* Which rank has which rows of a matrix of order n; each row has at least one. Rows that have
 * places (transfer.h) exist once for each node, and a term then counts for each rank that has it.
 */
typedef struct {
    scf_grid *grid;
    int n;
    scf_parts parts;
    int n_places, *place_of_row; /* of a node's array, if the rows have places */
} scf_row_split;

/* Give places to the rows that the ranks of this node have. */
void scf_share_rows_on_node(scf_row_split *split);

typedef struct {
    const scf_row_split *split;
    scf_buffer *buffer;
    double *data; /* NULL in a plan */
} scf_local_rows;

/* The size of a rank's array, and the most rows that any rank has. */
size_t scf_local_size(const scf_row_split *split);
int scf_most_local_rows(const scf_row_split *split);

static inline int scf_rows_of_rank(const scf_row_split *split, int rank)
{
    return scf_length(split->parts.boxes[rank].rows);
}

/* The rows that this rank has to compute: none in a plan. */
static inline int scf_my_rows(const scf_row_split *split)
{
    return split->grid->plan ? 0 : scf_rows_of_rank(split, split->grid->rank);
}

/* This rank's rows from its `first` on: in an array with all rows, and in its own. */
scf_view scf_listed_in(const scf_row_split *split, double *whole, size_t stride, int first);
scf_view scf_local_view(scf_local_rows rows, int first);

/* New rows that are unset, and ready to be written; the second call must follow that. */
scf_local_rows scf_local_open(const scf_row_split *split);
scf_local_rows scf_local_close(scf_local_rows rows);

/* Unset memory for such rows in single precision, which goes back by scf_grid_give_back(). */
scf_buffer *scf_local_floats(const scf_row_split *split);

/* New: zeros, the copies of a matrix, and terms that lie in the lower triangle of a matrix, which
 * is freed. Freeing twice does nothing. */
scf_local_rows scf_local_zeros(const scf_row_split *split);
scf_local_rows scf_local_copies(const scf_row_split *split, const scf_matrix *x);
scf_local_rows scf_local_terms(const scf_row_split *split, scf_matrix *x);
void scf_local_free(scf_local_rows *rows);

/* New copies, by channel, of a matrix for each spin: of their sum and their difference. It frees
 * the matrices. */
void scf_local_channels(const scf_row_split *split, scf_spins x, scf_local_rows copies[2]);

/* New: the matrix of these terms. */
scf_matrix *scf_local_total(scf_local_rows terms);

/* This rank's part of half the trace of the two matrices' product. Not collective. */
double scf_local_partial_dot(scf_local_rows copies, scf_local_rows terms);

/* Terms that wait on the host. Of the host's own, only those that are not zero are kept. */
typedef struct {
    double *values;
    uint64_t *present; /* a bit for each element; NULL if all are there */
} scf_saved_terms;

scf_saved_terms scf_local_save(scf_local_rows terms);
scf_local_rows scf_local_restore(const scf_row_split *split, scf_saved_terms saved);

TC_END_DECLARATIONS

#endif
