#include "scf/linalg/row_products.h"

#include "common/base/memory.h"
#include "scf/linalg/node_shared.h"

/* The rows that are multiplied at once, and the parts in which orbitals travel. */
enum { MAX_PANEL = 256, MIN_PANELS = 16, MAX_TURNS = 4, MIN_IN_A_TURN = 16 };

/* A GPU multiplies about this many flops in the time in which it sends a byte to another node. */
static const double flops_per_byte = 2500;

/* ---- Products, where the rows travel */

/* With the mean and the difference of the two, one product is enough. It spoils `before`. */
static scf_matrix *change_as_matrix(double factor, scf_matrix *after, scf_matrix *before)
{
    scf_matrix *change;
    if (after->rows == before->rows) {
        scf_add(1, after, -1, before);
        scf_add(-0.5, before, 1, after);
        change = scf_multiply(SCF_AT_B, factor, after, before);
        scf_add(0.5, before, 1, after);
        scf_add_transposed(1, change, 1, change);
    } else {
        change = scf_multiply(SCF_AT_B, factor, after, after);
        scf_add_product(SCF_AT_B, -factor, before, before, change);
    }
    return change;
}

scf_spins scf_local_multiply_matrices(scf_spins orbitals, const scf_local_rows terms[2])
{
    scf_spins matrices = {{NULL}}, products = {{NULL}};
    if (terms->split->grid->n_ranks == 1 && !terms[1].buffer) { /* without a copy */
        const int n = terms->split->n;
        scf_matrix half = {terms->split->grid, n, n, {{0, n}, {0, n}}, terms->data, terms->buffer};
        scf_add_transposed(0.5, &half, 0.5, &half);
        return (scf_spins){{scf_multiply(SCF_A_B, 2, orbitals.of[0], &half)}};
    }
    for (int k = 0; k < 2 && terms[k].buffer; k++)
        matrices.of[k] = scf_local_total(terms[k]);
    scf_to_sum_and_difference(matrices);
    SCF_FOR_SPINS (s, orbitals)
        products.of[s] = scf_multiply(SCF_A_B, 1, orbitals.of[s], matrices.of[s]);
    scf_spins_free(&matrices);
    return products;
}

/* ---- Products, where the orbitals travel */

/* For each column, orbitals and their product travel in the place of the rows of two matrices, at
 * the price of four products of those rows with the orbitals. */
bool scf_local_sends_orbitals(const scf_row_split *split, int count)
{
    const double rows = scf_most_local_rows(split), saved_bytes = 16 * (rows - count);
    return split->grid->n_ranks > 1 && saved_bytes * flops_per_byte > 8 * rows * count;
}

void scf_factors_free(scf_factors *factors)
{
    SCF_FOR_SPINS (s, factors->orbitals)
        if (factors->transposed[s])
            scf_grid_give_back(factors->orbitals.of[s]->grid, factors->transposed[s]);
    scf_spins_free(&factors->orbitals);
    *factors = (scf_factors){0};
}

static int most_in_a_turn(const scf_matrix *orbitals)
{
    return TC_MAX(TC_CEIL_DIV(orbitals->rows, MAX_TURNS), TC_MIN(orbitals->rows, MIN_IN_A_TURN));
}

/* Every rank's part is the same range of rows. */
static scf_parts turn_from(const scf_matrix *x, int first)
{
    const scf_parts parts = {.boxes = TC_NEW(scf_box, x->grid->n_ranks)};
    for (int rank = 0; rank < x->grid->n_ranks; rank++)
        parts.boxes[rank] =
            (scf_box){{first, TC_MIN(first + most_in_a_turn(x), x->rows)}, {0, x->columns}};
    return parts;
}

static void replicate(scf_factors *factors, int spin)
{
    const scf_matrix *c = factors->orbitals.of[spin];
    scf_grid *grid = c->grid;
    if (factors->transposed[spin] || c->rows == 0)
        return;
    factors->transposed[spin] = scf_grid_take_replicated(grid, (size_t)c->rows * c->columns);
    double *whole = factors->transposed[spin]->data;
    scf_buffer *some = scf_grid_take(grid, (size_t)most_in_a_turn(c) * c->columns);
    const bool writes = scf_node_barrier(whole) && !grid->plan;
    for (int first = 0; first < c->rows; first += most_in_a_turn(c)) {
        const scf_parts parts = turn_from(c, first);
        scf_get(c, &parts, some->data);
        if (writes)
            grid->algebra->add_transposed(c->columns, scf_length(parts.boxes->rows), 1,
                                          (scf_view){some->data, .stride = c->columns}, 0,
                                          (scf_view){whole + first, .stride = c->rows});
        free(parts.boxes);
    }
    scf_node_barrier(whole);
    scf_grid_give_back(grid, some);
}

void scf_local_send(const scf_row_split *split, scf_factors *factors)
{
    if (scf_local_sends_orbitals(split, factors->orbitals.of[0]->rows))
        SCF_FOR_SPINS (s, factors->orbitals)
            replicate(factors, s);
}

/* Of one product of every rank's rows with so many orbitals. */
static void count_flops(const scf_row_split *split, int count)
{
    scf_grid *grid = split->grid;
    for (int rank = 0; grid->plan && rank < grid->n_ranks; rank++)
        grid->plan[rank].work += 2.0 * scf_rows_of_rank(split, rank) * split->n * count;
    grid->flops += 2.0 * scf_my_rows(split) * split->n * count;
}

static int rows_of_panel(const scf_row_split *split)
{
    return TC_MIN(TC_MAX(split->n / MIN_PANELS, MIN_IN_A_TURN), MAX_PANEL);
}

static scf_buffer *take_panel(const scf_row_split *split, int columns)
{
    return scf_grid_take(split->grid, (size_t)rows_of_panel(split) * columns);
}

/* Add the rank's rows of factor c^T c, from its `first` on, to a panel. */
static void add_density(const scf_row_split *split, tc_range rows, double factor,
                        const scf_factors *c, int spin, double *scratch, scf_view panel)
{
    const scf_algebra *algebra = split->grid->algebra;
    const int count = c->orbitals.of[spin]->rows;
    if (count == 0)
        return;
    const scf_view all = {c->transposed[spin]->data, .stride = count},
                   mine = {scratch, .stride = count};
    algebra->add(scf_length(rows), count, 1, scf_listed_in(split, all.data, count, (int)rows.begin),
                 0, mine);
    algebra->multiply(SCF_A_BT, scf_length(rows), split->n, count, factor, mine, all, 1, panel);
}

static void change_from_orbitals(const scf_row_split *split, double factor, scf_factors *after,
                                 scf_factors *before, scf_local_rows copies[2])
{
    const scf_algebra *algebra = split->grid->algebra;
    const int n = split->n;
    scf_buffer *buffers[2];
    scf_view panels[2];
    int most = 0;
    SCF_FOR_SPINS (s, after->orbitals) {
        for (int earlier = 0; earlier < 2; earlier++) {
            scf_factors *c = earlier ? before : after;
            replicate(c, s);
            count_flops(split, c->orbitals.of[s]->rows);
            most = TC_MAX(most, c->orbitals.of[s]->rows);
        }
        copies[s] = scf_local_open(split);
        buffers[s] = take_panel(split, n);
        panels[s] = (scf_view){buffers[s]->data, .stride = n};
    }
    scf_buffer *scratch = take_panel(split, most);
    for (int first = 0; first < scf_my_rows(split); first += rows_of_panel(split)) {
        const tc_range rows = {first, TC_MIN(first + rows_of_panel(split), scf_my_rows(split))};
        const int count = scf_length(rows);
        SCF_FOR_SPINS (s, after->orbitals) {
            algebra->add(count, n, 0, panels[s], 0, panels[s]);
            add_density(split, rows, factor, after, s, scratch->data, panels[s]);
            add_density(split, rows, -factor, before, s, scratch->data, panels[s]);
            if (s == 1) {
                algebra->add(count, n, 1, panels[1], 1, panels[0]);
                algebra->add(count, n, 1, panels[0], -2, panels[1]);
            }
        }
        SCF_FOR_SPINS (s, after->orbitals)
            algebra->add(count, n, 1, panels[s], 0, scf_local_view(copies[s], first));
    }
    scf_grid_give_back(split->grid, scratch);
    SCF_FOR_SPINS (s, after->orbitals) {
        scf_grid_give_back(split->grid, buffers[s]);
        scf_local_close(copies[s]);
    }
}

/* out = (M + M^T) c for this rank's M, where c has `count` columns. */
static void multiply_terms(const scf_local_rows terms[2], int spin, scf_view c, int count,
                           scf_view panel, double *scratch, double *out)
{
    const scf_row_split *split = terms->split;
    const scf_algebra *algebra = split->grid->algebra;
    const scf_view sum = {out, .stride = count}, mine = {scratch, .stride = count};
    const int n = split->n;
    algebra->add(n, count, 0, sum, 0, sum);
    for (int first = 0; first < scf_my_rows(split); first += rows_of_panel(split)) {
        const int rows = TC_MIN(rows_of_panel(split), scf_my_rows(split) - first);
        for (int k = 0; k < 2 && terms[k].buffer; k++)
            algebra->add(rows, n, k && spin ? -1 : 1, scf_local_view(terms[k], first), k, panel);
        algebra->add(rows, count, 1, scf_listed_in(split, c.data, c.stride, first), 0, mine);
        algebra->multiply(SCF_AT_B, n, count, rows, 1, panel, mine, 1, sum);
        algebra->multiply(SCF_A_B, rows, count, n, 1, panel, c, 0, mine);
        algebra->add(rows, count, 1, mine, 1, scf_listed_in(split, out, count, first));
    }
}

static scf_matrix *multiply_orbitals(scf_factors *factors, int spin, const scf_local_rows terms[2])
{
    const scf_row_split *split = terms->split;
    const scf_matrix *c = factors->orbitals.of[spin];
    scf_grid *grid = split->grid;
    const int n = split->n, most = most_in_a_turn(c);
    replicate(factors, spin);
    count_flops(split, 2 * c->rows);
    scf_matrix *product = scf_zeros(grid, c->rows, n);
    scf_buffer *panel = take_panel(split, n), *scratch = take_panel(split, most);
    scf_buffer *columns = scf_grid_take(grid, (size_t)most * n),
               *rows = scf_grid_take(grid, (size_t)most * n);
    for (int first = 0; first < c->rows; first += most) {
        const scf_parts parts = turn_from(c, first);
        const int count = scf_length(parts.boxes->rows);
        if (!grid->plan) {
            const scf_view some = {factors->transposed[spin]->data + first, .stride = c->rows};
            multiply_terms(terms, spin, some, count, (scf_view){panel->data, .stride = n},
                           scratch->data, columns->data);
            grid->algebra->add_transposed(count, n, 1, (scf_view){columns->data, .stride = count},
                                          0, (scf_view){rows->data, .stride = n});
        }
        scf_accumulate(product, &parts, rows->data);
        free(parts.boxes);
    }
    scf_buffer *buffers[] = {panel, scratch, columns, rows};
    for (size_t i = 0; i < TC_COUNT(buffers); i++)
        scf_grid_give_back(grid, buffers[i]);
    return product;
}

/* ---- Either way */

void scf_local_change(const scf_row_split *split, double factor, scf_factors *after,
                      scf_factors *before, scf_local_rows copies[2])
{
    if (scf_local_sends_orbitals(split, after->orbitals.of[0]->rows)) {
        change_from_orbitals(split, factor, after, before, copies);
    } else {
        scf_spins changes = {{NULL}};
        SCF_FOR_SPINS (s, after->orbitals)
            changes.of[s] = change_as_matrix(factor, after->orbitals.of[s], before->orbitals.of[s]);
        scf_local_channels(split, changes, copies);
    }
    scf_factors_free(before);
}

scf_spins scf_local_multiply(scf_factors *factors, const scf_local_rows terms[2])
{
    if (!scf_local_sends_orbitals(terms->split, factors->orbitals.of[0]->rows))
        return scf_local_multiply_matrices(factors->orbitals, terms);
    scf_spins products = {{NULL}};
    SCF_FOR_SPINS (s, factors->orbitals)
        products.of[s] = multiply_orbitals(factors, s, terms);
    return products;
}
