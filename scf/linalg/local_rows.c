#include "scf/linalg/local_rows.h"

#include "common/base/memory.h"
#include "common/base/node.h"
#include "scf/linalg/node_shared.h"

int scf_most_local_rows(const scf_row_split *split)
{
    int most = 0;
    for (int rank = 0; rank < split->grid->n_ranks; rank++)
        most = TC_MAX(most, scf_rows_of_rank(split, rank));
    return most;
}

void scf_share_rows_on_node(scf_row_split *split)
{
    const int n = split->n, *list = split->parts.list;
    const tc_range mine = split->parts.boxes[split->grid->rank].rows;
    int *place = split->place_of_row = TC_NEW(int, n);
    for (size_t entry = mine.begin; entry < mine.end; entry++)
        place[list[entry]] = true;
    MPI_Allreduce(MPI_IN_PLACE, place, n, MPI_INT, MPI_LOR, tc_node_communicator());
    for (int row = 0; row < n; row++)
        place[row] = place[row] ? split->n_places++ : -1;
    split->parts.places = TC_NEW(int, mine.end);
    for (size_t entry = mine.begin; entry < mine.end; entry++)
        split->parts.places[entry] = place[list[entry]];

    /* Whether a node shares an array depends on its size, and must not change by this. */
    const int enough = TC_CEIL_DIV(SCF_MIN_SHARED_BYTES / (int)sizeof(float), n);
    split->n_places = TC_MAX(split->n_places, TC_MIN(enough, n));
}

static size_t count_elements(const scf_row_split *split)
{
    return (size_t)split->n *
           (split->parts.places ? split->n_places : scf_rows_of_rank(split, split->grid->rank));
}

size_t scf_local_size(const scf_row_split *split)
{
    return count_elements(split) + (split->parts.places ? SCF_PADDING : 0);
}

scf_view scf_listed_in(const scf_row_split *split, double *whole, size_t stride, int first)
{
    const size_t entry = split->parts.boxes[split->grid->rank].rows.begin + first;
    return (scf_view){whole, stride, split->parts.list_on_grid + entry, 0};
}

scf_view scf_local_view(scf_local_rows rows, int first)
{
    const scf_parts *parts = &rows.split->parts;
    const size_t n = rows.split->n, entry = parts->boxes[rows.split->grid->rank].rows.begin + first;
    return parts->places ? (scf_view){rows.data, n, parts->places + entry, 0}
                         : (scf_view){rows.data + first * n, .stride = n};
}

/* The rows of a single rank are a matrix, and take turns with other matrices in its memory. */
static bool are_own(const scf_row_split *split)
{
    return split->grid->n_ranks == 1 || (split->grid == scf_host_grid() && !split->parts.places);
}

scf_buffer *scf_local_floats(const scf_row_split *split)
{
    return (are_own(split) ? scf_grid_take : scf_grid_take_replicated)(
        split->grid, TC_CEIL_DIV(scf_local_size(split), 2));
}

scf_local_rows scf_local_open(const scf_row_split *split)
{
    scf_grid *grid = split->grid;
    scf_buffer *buffer = are_own(split) ? scf_grid_take(grid, (size_t)split->n * split->n)
                                        : scf_grid_take_replicated(grid, scf_local_size(split));
    scf_node_barrier(buffer->data);
    return (scf_local_rows){split, buffer, buffer->data};
}

scf_local_rows scf_local_close(scf_local_rows rows)
{
    scf_node_barrier(rows.data);
    return rows;
}

scf_local_rows scf_local_zeros(const scf_row_split *split)
{
    const scf_local_rows rows = scf_local_open(split);
    if (scf_my_rows(split))
        split->grid->algebra->add(scf_my_rows(split), split->n, 0, scf_local_view(rows, 0), 0,
                                  scf_local_view(rows, 0));
    return scf_local_close(rows);
}

scf_local_rows scf_local_copies(const scf_row_split *split, const scf_matrix *x)
{
    const scf_local_rows rows = scf_local_open(split);
    scf_get(x, &split->parts, rows.data);
    return scf_local_close(rows);
}

/* The same, and x is gone. */
static scf_local_rows turn_into_copies(const scf_row_split *split, scf_matrix *x)
{
    if (split->grid->n_ranks > 1) {
        const scf_local_rows rows = scf_local_copies(split, x);
        scf_matrix_free(x);
        return rows;
    }
    const scf_local_rows rows = {split, x->buffer, x->data};
    free(x);
    return rows;
}

void scf_local_channels(const scf_row_split *split, scf_spins x, scf_local_rows copies[2])
{
    scf_to_sum_and_difference(x);
    SCF_FOR_SPINS (s, x)
        copies[s] = turn_into_copies(split, x.of[s]);
}

static double share_of_triangle(const void *n_users, size_t row, size_t column)
{
    return (row == column ? 0.5 : row > column) / ((const int *)n_users)[row];
}

scf_local_rows scf_local_terms(const scf_row_split *split, scf_matrix *x)
{
    int *n_users = TC_NEW(int, split->n);
    for (int rank = 0; rank < split->grid->n_ranks; rank++)
        for (int i = 0; i < scf_rows_of_rank(split, rank); i++)
            n_users[split->parts.list[split->parts.boxes[rank].rows.begin + i]]++;
    scf_matrix *shares = scf_tabulate(x->grid, x->rows, x->columns, share_of_triangle, n_users);
    scf_weigh(shares, x);
    scf_matrix_free(shares);
    free(n_users);
    return turn_into_copies(split, x);
}

void scf_local_free(scf_local_rows *rows)
{
    if (rows->buffer)
        scf_grid_give_back(rows->split->grid, rows->buffer);
    *rows = (scf_local_rows){0};
}

scf_matrix *scf_local_total(scf_local_rows terms)
{
    scf_matrix *sum = scf_zeros(terms.split->grid, terms.split->n, terms.split->n);
    scf_accumulate(sum, &terms.split->parts, terms.data);
    scf_add_transposed(1, sum, 1, sum);
    return sum;
}

/* The rows are taken in runs of consecutive ones. */
double scf_local_partial_dot(scf_local_rows copies, scf_local_rows terms)
{
    const scf_row_split *split = terms.split;
    const int *places = scf_local_view(terms, 0).rows;
    double sum = 0;
    for (int begin = 0, end = 1; begin < scf_my_rows(split); begin = end++) {
        while (end < scf_my_rows(split) && (!places || places[end] == places[end - 1] + 1))
            end++;
        const size_t start = (size_t)(places ? places[begin] : begin) * split->n;
        sum += split->grid->algebra->dot((size_t)(end - begin) * split->n, copies.data + start,
                                         terms.data + start);
    }
    return sum;
}

/* ---- On the host. The ranks that share an array each keep a part of it. */

enum { WORD_BITS = 64 };

static scf_saved_terms pack(const double *elements, size_t count)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < count; i++)
        n_kept += elements[i] != 0;
    const scf_saved_terms saved = {TC_NEW(double, n_kept),
                                   TC_NEW(uint64_t, TC_CEIL_DIV(count, WORD_BITS))};
    for (size_t i = 0, k = 0; i < count; i++)
        if (elements[i] != 0) {
            saved.present[i / WORD_BITS] |= (uint64_t)1 << i % WORD_BITS;
            saved.values[k++] = elements[i];
        }
    return saved;
}

static void unpack(scf_saved_terms saved, double *elements, size_t count)
{
    for (size_t i = 0, k = 0; i < count; i++)
        elements[i] = saved.present[i / WORD_BITS] >> i % WORD_BITS & 1 ? saved.values[k++] : 0;
}

static tc_range part_of(scf_local_rows terms)
{
    return scf_shared_part(terms.data, count_elements(terms.split));
}

scf_saved_terms scf_local_save(scf_local_rows terms)
{
    const scf_row_split *split = terms.split;
    scf_saved_terms saved = {0};
    if (split->grid == scf_host_grid()) {
        const tc_range part = part_of(terms);
        saved = pack(terms.data + part.begin, part.end - part.begin);
    } else if (!split->grid->plan) {
        saved.values = TC_NEW(double, scf_local_size(split));
        split->grid->algebra->download(saved.values, terms.data,
                                       scf_local_size(split) * sizeof(double));
    }
    scf_local_close(terms);
    return saved;
}

scf_local_rows scf_local_restore(const scf_row_split *split, scf_saved_terms saved)
{
    const scf_local_rows terms = scf_local_open(split);
    const tc_range part = part_of(terms);
    if (saved.present)
        unpack(saved, terms.data + part.begin, part.end - part.begin);
    else if (saved.values)
        split->grid->algebra->upload(terms.data, saved.values,
                                     scf_local_size(split) * sizeof(double));
    return scf_local_close(terms);
}
