/* transfer.h: the messages of distributed matrices. Every rank names a part of a matrix, and gets a
 * copy of it or adds to it, as in Global Arrays. The buffers are the grid's, and are kept. All
 * calls are collective. */
#ifndef SCF_LINALG_TRANSFER_H
#define SCF_LINALG_TRANSFER_H

#include "scf/linalg/matrix.h"

TC_BEGIN_DECLARATIONS

typedef struct {
    scf_box *boxes; /* by rank */

    /* With a list, a box's rows count its entries, which are rising rows of the matrix. The second
     * is the same list in the grid's memory. */
    int *list, *list_on_grid;

    /* A part lies in the grid's memory, and has the size of its box. Or, with this and a list, the
     * ranks of a node share one array of whole rows, and this says where each entry's row lies. */
    int *places;
} scf_parts;

void scf_get(const scf_matrix *x, const scf_parts *parts, double *part);
void scf_accumulate(scf_matrix *x, const scf_parts *parts, const double *part);

/* The same in two halves, so that other work can go on between them. The buffers must hold all of a
 * rank's messages, and `number`, below SCF_TRANSFERS, says whose they are. */
typedef struct {
    const scf_matrix *x;
    const scf_parts *parts;
    double *part;
    bool accumulates;
    int number;
    int round, n_rounds; /* it takes the peers whose distance leaves this remainder */
    int slice, n_slices; /* and this share of the rows of each message */
} scf_transfer;

void scf_transfer_begin(const scf_transfer *transfer);
void scf_transfer_end(const scf_transfer *transfer);

/* Copy this rank's part, which has no list, into host memory. */
void scf_get_on_host(const scf_matrix *x, const scf_parts *parts, double *part);

/* A copy of a whole matrix on the host, once for each node; scf_shared_free() frees it. */
double *scf_whole(const scf_matrix *x);

/* A new host matrix: a function of each whole row of x. `out` starts as zeros, and
 * `in` may be overwritten. */
typedef void scf_row_function(const void *context, double *in, double *out);
scf_matrix *scf_map_rows(const scf_matrix *x, int columns, scf_row_function *function,
                         const void *context);

TC_END_DECLARATIONS

#endif
