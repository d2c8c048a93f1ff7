/* The solver's operations. A field is an array of matrices; as the x extent is even, site s is
 * entry s / 2 of the field of its parity. */
#include "lqcd/reference/reference.h"

#include "common/memory.h"

#include <string.h>

typedef struct {
    lq_backend base;
    lq_reference_links links;
    lq_matrix *padded; /* the field that D acts on */
    double sums[LQ_N_SUMS][LQ_COLUMNS];
} reference;

static size_t n_entries(const lq_backend *self)
{
    return self->lattice->n_sites / 2;
}

static size_t site_of(const lq_backend *self, int parity, size_t entry)
{
    return 2 * entry + (lq_parity(lq_point_of(self->lattice, 2 * entry)) != parity);
}

static void destroy(lq_backend *base)
{
    reference *self = (reference *)base;
    lq_reference_links_free(&self->links);
    free(self->padded);
    free(self);
}

static lq_field new_field(lq_backend *self, int parity, lq_precision precision)
{
    return (lq_field){TC_NEW(lq_matrix, n_entries(self)), parity, precision};
}

static void free_field(lq_backend *self, lq_field field)
{
    (void)self;
    free(field.data);
}

static void put(lq_backend *self, lq_field field, const lq_matrix sites[])
{
    for (size_t i = 0; i < n_entries(self); i++)
        ((lq_matrix *)field.data)[i] = sites[site_of(self, field.parity, i)];
}

static void get(lq_backend *self, lq_field field, lq_matrix sites[])
{
    for (size_t i = 0; i < n_entries(self); i++)
        sites[site_of(self, field.parity, i)] = ((const lq_matrix *)field.data)[i];
}

/* sum += entry i of `data`, with a weight for each column */
static void add_entry(lq_matrix *sum, const double weight[], const void *data, size_t i)
{
    for (int row = 0; row < LQ_COLOURS && data; row++)
        for (int column = 0; column < LQ_COLUMNS; column++)
            sum->e[row][column] += weight[column] * ((const lq_matrix *)data)[i].e[row][column];
}

/* Entry i of out = value + x + y. */
static void finish_entry(lq_backend *self, lq_field out, size_t i, lq_matrix value, lq_term x,
                         lq_term y, lq_sum sum)
{
    add_entry(&value, x.weight, x.data, i);
    add_entry(&value, y.weight, y.data, i);
    ((lq_matrix *)out.data)[i] = value;
    for (int column = 0; column < LQ_COLUMNS && sum != LQ_NO_SUM; column++)
        ((reference *)self)->sums[sum][column] += lq_column_norm2(&value, column);
}

static void combine(lq_backend *self, lq_field out, lq_term x, lq_term y, lq_sum sum)
{
    for (size_t i = 0; i < n_entries(self); i++)
        finish_entry(self, out, i, (lq_matrix){0}, x, y, sum);
}

/* The staggered phase eta_mu(x), times -1 for each passage of a hop through the time boundary. */
static double hop_sign(const lq_lattice *lattice, lq_point point, int mu, int distance)
{
    const int t = lattice->origin[LQ_T] + point.x[LQ_T], nt = lattice->extent[LQ_T];
    int flips = 0;
    if (mu == LQ_T) {
        flips = (t + distance - lq_wrap(t + distance, nt)) / nt;
    } else {
        flips = t;
        for (int nu = 0; nu < mu; nu++)
            flips += lattice->origin[nu] + point.x[nu];
    }
    return flips % 2 ? -1 : 1;
}

/* (D v)(x) = sum_mu eta_mu(x) [ F_mu(x) v(x+mu)  - F_mu(x-mu)^  v(x-mu)
 *                             + L_mu(x) v(x+3mu) - L_mu(x-3mu)^ v(x-3mu) ] */
static lq_matrix hopping_term(const lq_reference_links *links, const lq_matrix v[], size_t site)
{
    const lq_point point = lq_point_of(links->lattice, site);
    const ptrdiff_t x = (ptrdiff_t)links->padding.cell[site];
    lq_matrix sum = {0};
    for (int mu = 0; mu < LQ_DIMS; mu++)
        for (int distance = 1; distance <= 3; distance += 2) {
            const lq_matrix *link = distance == 1 ? links->fat[mu] : links->naik[mu];
            const ptrdiff_t hop = distance * links->padding.step[mu];
            lq_add(&sum, hop_sign(links->lattice, point, mu, distance),
                   lq_product(link[x], v[x + hop]));
            lq_add(&sum, -hop_sign(links->lattice, point, mu, -distance),
                   lq_product(lq_adjoint(link[x - hop]), v[x - hop]));
        }
    return sum;
}

static void dirac(lq_backend *base, lq_field out, lq_term in, lq_term x, lq_term y, lq_sum sum)
{
    const reference *self = (reference *)base;
    const lq_padding *padding = &self->links.padding;
    for (size_t i = 0; i < n_entries(base); i++) {
        lq_matrix *cell = &self->padded[padding->cell[site_of(base, !out.parity, i)]];
        *cell = (lq_matrix){0};
        add_entry(cell, in.weight, in.data, i);
    }
    lq_padding_fill(padding, self->padded);
    for (size_t i = 0; i < n_entries(base); i++) {
        const size_t site = site_of(base, out.parity, i);
        finish_entry(base, out, i, hopping_term(&self->links, self->padded, site), x, y, sum);
    }
    base->flops += (double)n_entries(base) * LQ_COLUMNS * LQ_DIRAC_FLOPS;
    base->bytes += (double)n_entries(base) * (16 + 2) * sizeof(lq_matrix);
}

static void advance(lq_backend *self, const lq_batch *batch)
{
    for (int s = 0; s < batch->n_shifts; s++) {
        const lq_shift_update *shift = &batch->shift[s];
        for (size_t i = 0; i < n_entries(self); i++) {
            lq_matrix p = {0};
            for (int j = 0; j <= LQ_BATCH_STEPS; j++) {
                const void *v = j == 0 ? shift->p : batch->residual[j - 1];
                add_entry((lq_matrix *)shift->x + i, shift->to_x[j], v, i);
                add_entry(&p, shift->to_p[j], v, i);
            }
            ((lq_matrix *)shift->p)[i] = p;
        }
    }
}

static void collect(lq_backend *base, double sums[LQ_N_SUMS][LQ_COLUMNS])
{
    reference *self = (reference *)base;
    memcpy(sums, self->sums, sizeof self->sums);
    memset(self->sums, 0, sizeof self->sums);
}

lq_backend *lq_reference_create(const lq_gauge *gauge, const lq_action *action)
{
    static const lq_operations operations = {
        .destroy = destroy,
        .new_field = new_field,
        .free_field = free_field,
        .put = put,
        .get = get,
        .combine = combine,
        .dirac = dirac,
        .advance = advance,
        .collect = collect,
    };
    reference *self = TC_NEW(reference, 1);
    self->base = (lq_backend){.ops = &operations, .lattice = &gauge->lattice};
    self->links = lq_reference_links_build(gauge, action);
    self->padded = TC_NEW(lq_matrix, self->links.padding.n_cells);
    return &self->base;
}
