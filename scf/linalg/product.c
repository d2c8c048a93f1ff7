/* product.c: products of distributed matrices, in the manner of Cannon's algorithm. The largest of
 * the three matrices stays where it is, and a rank's block of it fixes two of the three indices.
 * The third is cut into panels, which the ranks take in different orders. The next panels of the
 * factors travel while the present ones are multiplied. */
#include "common/base/memory.h"
#include "scf/linalg/transfer.h"

/* A row of the grid has a panel for each rank. A short row has more, up to so many in all, as long
 * as they stay wide: that keeps the buffers small. */
enum { MIN_PANEL = 64, WIDE_PANEL = 256, ENOUGH_PANELS = 8 };

enum { A, B, C };            /* c = a b */
enum { ROW, COLUMN, INNER }; /* the indices of c, and the one that is summed */

typedef struct {
    scf_product_form form;
    double alpha;
    scf_grid *grid;
    const scf_matrix *matrices[3];
    int indices[3][2]; /* of each matrix's rows and columns */
    int resident, n_panels, panels_per_rank;
    int cut, cut_length; /* the index that the resident matrix lacks */

    /* Of the two others. */
    scf_parts parts[3];
    scf_buffer *panels[3];
} product;

static void find_ranges(const product *p, int rank, int turn, tc_range ranges[3])
{
    const scf_matrix *resident = p->matrices[p->resident];
    const scf_box block = scf_block_of(p->grid, rank, resident->rows, resident->columns);
    const int skew = (rank / p->grid->shape[1] + rank % p->grid->shape[1]) * p->panels_per_rank;
    ranges[p->indices[p->resident][0]] = block.rows;
    ranges[p->indices[p->resident][1]] = block.columns;
    ranges[p->cut] = scf_area(block)
                         ? tc_split_evenly(p->cut_length, p->n_panels, (skew + turn) % p->n_panels)
                         : (tc_range){0, 0};
}

static scf_box box_of(const product *p, int which, const tc_range ranges[3])
{
    return (scf_box){ranges[p->indices[which][0]], ranges[p->indices[which][1]]};
}

static scf_transfer begin_transfer(product *p, int which, int turn)
{
    for (int rank = 0; rank < p->grid->n_ranks; rank++) {
        tc_range ranges[3];
        find_ranges(p, rank, turn, ranges);
        p->parts[which].boxes[rank] = box_of(p, which, ranges);
    }
    const scf_transfer transfer = {
        p->matrices[which], &p->parts[which], p->panels[which]->data, which == C, which,
        .n_rounds = 1,      .n_slices = 1};
    scf_transfer_begin(&transfer);
    return transfer;
}

static double flops_of(const tc_range ranges[3])
{
    return 2.0 * scf_length(ranges[ROW]) * scf_length(ranges[COLUMN]) * scf_length(ranges[INNER]);
}

static void multiply_panels(const product *p, int turn)
{
    scf_grid *grid = p->grid;
    tc_range ranges[3];
    for (int rank = 0; grid->plan && rank < grid->n_ranks; rank++) {
        find_ranges(p, rank, turn, ranges);
        grid->plan[rank].work += flops_of(ranges);
    }
    find_ranges(p, grid->rank, turn, ranges);
    if (grid->plan || flops_of(ranges) == 0)
        return;
    grid->flops += flops_of(ranges);
    scf_view views[3];
    for (int k = A; k <= C; k++)
        views[k] = (scf_view){p->panels[k] ? p->panels[k]->data : p->matrices[k]->data,
                              .stride = scf_length(box_of(p, k, ranges).columns)};
    grid->algebra->multiply(p->form, scf_length(ranges[ROW]), scf_length(ranges[COLUMN]),
                            scf_length(ranges[INNER]), p->alpha, views[A], views[B],
                            p->resident == C, views[C]);
}

static void multiply_in_turns(product *p)
{
    scf_transfer factors[2];
    for (int turn = -1; turn < p->n_panels; turn++) {
        const bool more = turn + 1 < p->n_panels;
        for (int k = A; k <= B && more; k++)
            if (k != p->resident)
                factors[k] = begin_transfer(p, k, turn + 1);
        if (turn >= 0)
            multiply_panels(p, turn);
        for (int k = A; k <= B && more; k++)
            if (k != p->resident)
                scf_transfer_end(&factors[k]);
        if (turn >= 0 && p->resident != C) {
            const scf_transfer sums = begin_transfer(p, C, turn);
            scf_transfer_end(&sums);
        }
    }
}

static void multiply_with_panels(product *p)
{
    tc_range ranges[3];
    find_ranges(p, 0, 0, ranges); /* no others are longer */
    for (int k = A; k <= C; k++)
        if (k != p->resident) {
            p->parts[k].boxes = TC_NEW(scf_box, p->grid->n_ranks);
            p->panels[k] = scf_grid_take(p->grid, scf_area(box_of(p, k, ranges)));
        }
    multiply_in_turns(p);
    for (int k = A; k <= C; k++)
        if (k != p->resident) {
            scf_grid_give_back(p->grid, p->panels[k]);
            free(p->parts[k].boxes);
        }
}

void scf_add_product(scf_product_form form, double alpha, const scf_matrix *a, const scf_matrix *b,
                     scf_matrix *c)
{
    const bool at = form == SCF_AT_B, bt = form == SCF_A_BT;
    const int lengths[3] = {c->rows, c->columns, at ? a->rows : a->columns};
    scf_grid *grid = a->grid;
    product p = {form,
                 alpha,
                 grid,
                 {a, b, c},
                 {{at ? INNER : ROW, at ? ROW : INNER},
                  {bt ? COLUMN : INNER, bt ? INNER : COLUMN},
                  {ROW, COLUMN}},
                 .cut = INNER};
    for (int index = ROW; index <= COLUMN && grid->n_ranks > 1; index++)
        if (lengths[index] < lengths[p.cut])
            p.cut = index;
    p.resident = (int[]){[ROW] = B, [COLUMN] = A, [INNER] = C}[p.cut];
    p.cut_length = lengths[p.cut];
    const int wide = grid->n_ranks > 1 ? TC_MIN(p.cut_length / WIDE_PANEL, ENOUGH_PANELS) : 1;
    p.panels_per_rank = TC_MAX(wide / grid->shape[1], 1);
    p.n_panels = TC_MIN(TC_CEIL_DIV(p.cut_length, MIN_PANEL), p.panels_per_rank * grid->shape[1]);
    if (p.n_panels > 0 && grid->n_ranks > 1)
        multiply_with_panels(&p);
    else if (p.n_panels > 0)
        multiply_panels(&p, 0);
}

scf_matrix *scf_multiply(scf_product_form form, double alpha, const scf_matrix *a,
                         const scf_matrix *b)
{
    scf_matrix *c = scf_zeros(a->grid, form == SCF_AT_B ? a->columns : a->rows,
                              form == SCF_A_BT ? b->rows : b->columns);
    scf_add_product(form, alpha, a, b, c);
    return c;
}

scf_matrix *scf_transform(const scf_matrix *x, const scf_matrix *matrix)
{
    scf_matrix *half = scf_multiply(SCF_A_B, 1, x, matrix);
    scf_replace(&half, scf_multiply(SCF_A_BT, 1, half, x));
    return half;
}
