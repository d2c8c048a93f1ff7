/* Everything is made of one kernel, which carries a field over one link: see lq_transport_job.
 * Only that field needs a halo, one layer of it; shifted copies of the links stand in for edges. */
#include "lqcd/smearing.h"

#include "common/memory.h"
#include "common/progress.h"

/* A matrix on every site. */
typedef struct {
    void *of[2];
} field;

typedef enum { FORWARD, BACKWARD } sense;

typedef struct {
    const lq_workspace *space;
    lq_backend *backend;
    lq_stencil *step[LQ_DIMS][2];
    int32_t *signs[2];

    field u[LQ_DIMS];
    field below[LQ_DIMS];          /* U_nu(x - nu) */
    field far[3], far_below[3];    /* U_nu(x + mu) and U_nu(x + mu - nu), for the three nu */
    field inner[3], middle, spare; /* partial sums */
} builder;

static const field none = {{NULL, NULL}};

static field new_field(const builder *b)
{
    return (field){{lq_workspace_allocate(b->space, LQ_MATRIX_REALS, LQ_DOUBLE),
                    lq_workspace_allocate(b->space, LQ_MATRIX_REALS, LQ_DOUBLE)}};
}

static void free_field(const builder *b, field f)
{
    b->space->kernels->release(f.of[0]);
    b->space->kernels->release(f.of[1]);
}

static void count(const builder *b, int products, int fields_moved)
{
    const double n_sites = (double)b->space->layout.lattice->n_sites;
    b->backend->flops += n_sites * (198 * products + 54);
    b->backend->bytes += n_sites * fields_moved * sizeof(lq_matrix);
}

/* ---- Operations on whole fields */

typedef struct {
    field base, left, middle, right;
    double keep, weight;
} transport;

/* out(x) = keep base(x) + weight left(x) middle(x + mu) right(x)^, or backward,
 *          keep base(x) + weight left(x)^ middle(x - mu) right(x) */
static void carry(const builder *b, field out, int mu, sense way, transport t)
{
    const lq_workspace *space = b->space;
    for (int parity = 0; parity < 2; parity++) {
        const lq_transport_job job = {
            .out = out.of[parity],
            .base = t.base.of[parity],
            .left = t.left.of[parity],
            .right = t.right.of[parity],
            .middle = lq_stencil_begin(b->step[mu][way], t.middle.of[!parity], parity),
            .keep = t.keep,
            .weight = t.weight,
            .backward = way == BACKWARD};
        lq_stencil_end(b->step[mu][way]);
        space->kernels->transport(&space->queue, &job, space->layout.n_slots);
    }
    const int products = (t.left.of[0] != NULL) + (t.right.of[0] != NULL);
    count(b, products, 2 + products + (t.base.of[0] != NULL));
}

static void shift(const builder *b, field out, int mu, sense way, field in)
{
    carry(b, out, mu, way, (transport){.middle = in, .weight = 1});
}

static void combine(const builder *b, field out, double cx, field x, double cy, field y)
{
    const lq_workspace *space = b->space;
    for (int parity = 0; parity < 2; parity++) {
        const lq_combination job = {
            out.of[parity], {x.of[parity], {cx, cx, cx}}, {y.of[parity], {cy, cy, cy}}, LQ_NO_SUM};
        space->kernels->real[LQ_DOUBLE]->combine(&space->queue, &job, space->layout.n_slots);
    }
    count(b, 0, 3);
}

/* ---- Smearing */

/* The i-th direction that is not mu. */
static int transverse(int mu, int i)
{
    return i + (i >= mu);
}

/* out = keep base + weight S[w], where S is the sum of both staples in transverse direction i. */
static void add_staples(const builder *b, field out, double keep, field base, int mu, int i,
                        double weight, field w)
{
    const int nu = transverse(mu, i);
    carry(b, out, nu, FORWARD, (transport){base, b->u[nu], w, b->far[i], keep, weight});
    carry(b, out, nu, BACKWARD, (transport){out, b->below[nu], w, b->far_below[i], 1, weight});
}

/* Staples are linear, so they nest like Horner's rule; and as U is unitary, the Lepage term of
 * direction i is S_i[S_i[U]] - 2 U. That leaves 12 staples of the 18 in the definition:
 *     out = (c1 - 6 cL) U + sum_i S_i[c3 U + cL S_i[U] + sum_j S_j[inner_k]],
 *     inner_k = c5 U + c7 S_k[U],    with i, j, k all different. */
static void smear_direction(const builder *b, field out, int mu, const lq_smearing *c)
{
    const field u = b->u[mu];
    for (int i = 0; i < 3; i++) {
        shift(b, b->far[i], mu, FORWARD, b->u[transverse(mu, i)]);
        shift(b, b->far_below[i], transverse(mu, i), BACKWARD, b->far[i]);
        add_staples(b, b->inner[i], c->c5, u, mu, i, c->c7, u);
    }
    for (int i = 0; i < 3; i++) {
        const int j = (i + 1) % 3, k = (i + 2) % 3;
        const double ratio = c->lepage / c->c7;
        if (ratio != 0) {
            combine(b, b->middle, c->c3 - ratio * c->c5, u, ratio, b->inner[i]);
            add_staples(b, b->middle, 1, b->middle, mu, j, 1, b->inner[k]);
        } else {
            add_staples(b, b->middle, c->c3, u, mu, j, 1, b->inner[k]);
        }
        add_staples(b, b->middle, 1, b->middle, mu, k, 1, b->inner[j]);
        add_staples(b, out, i ? 1 : c->c1 - 6 * c->lepage, i ? out : u, mu, i, 1, b->middle);
    }
}

static void shift_links(const builder *b)
{
    for (int nu = 0; nu < LQ_DIMS; nu++)
        shift(b, b->below[nu], nu, BACKWARD, b->u[nu]);
}

static void smear_and_project(builder *b, const lq_smearing *c)
{
    const lq_workspace *space = b->space;
    field w[LQ_DIMS];
    shift_links(b);
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        tc_progress((double)mu / LQ_DIMS, "links: first level");
        w[mu] = new_field(b);
        smear_direction(b, w[mu], mu, c);
        for (int parity = 0; parity < 2; parity++)
            space->kernels->project(&space->queue, w[mu].of[parity], space->layout.n_slots);
    }
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        free_field(b, b->u[mu]);
        b->u[mu] = w[mu];
    }
}

/* ---- The links of D */

/* A bit for each hop whose term in D is negative: backward hops, the staggered phase and each
 * passage through the time boundary give a factor -1. */
static int32_t negative_hops(const lq_lattice *lattice, lq_point local)
{
    int x[LQ_DIMS];
    for (int mu = 0; mu < LQ_DIMS; mu++)
        x[mu] = lattice->origin[mu] + local.x[mu];
    const int phase[LQ_DIMS] = {x[3], x[3] + x[0], x[3] + x[0] + x[1], 0};
    const int nt = lattice->extent[LQ_T];
    int32_t bits = 0;
    for (int i = 0; i < LQ_DIRAC_HOPS; i++) {
        const lq_hop hop = lq_dirac_hop(i);
        const int passages = hop.mu == LQ_T ? (x[LQ_T] + hop.distance + 2 * nt) / nt : 0;
        bits |= ((phase[hop.mu] + passages + (hop.distance < 0)) & 1) << i;
    }
    return bits;
}

static int32_t *new_signs(const lq_workspace *space, int parity)
{
    const lq_layout *layout = &space->layout;
    int32_t *host = TC_NEW(int32_t, layout->n_slots);
    for (size_t slot = 0; slot < layout->n_slots; slot++) {
        const int32_t site = layout->site[parity][slot];
        host[slot] = site == LQ_NO_SITE
                         ? -1
                         : negative_hops(layout->lattice, lq_point_of(layout->lattice, site));
    }
    int32_t *signs = lq_workspace_clone(space, host, layout->n_slots * sizeof *host);
    free(host);
    return signs;
}

static void store(const builder *b, const lq_dirac_links *links, int hop, field f)
{
    const lq_workspace *space = b->space;
    for (int parity = 0; parity < 2; parity++) {
        const lq_store_job job = {hop < LQ_KIND_HOPS ? links->naik[parity] : links->fat[parity],
                                  f.of[parity], b->signs[parity], hop,
                                  lq_dirac_hop(hop).distance < 0};
        space->kernels->store(&space->queue, &job, space->layout.n_slots);
    }
    count(b, 0, 2);
}

/* Store b->spare for a forward hop, and for the backward hop that ends where it starts. */
static void store_both_ways(const builder *b, const lq_dirac_links *links, int forward_hop)
{
    const lq_hop hop = lq_dirac_hop(forward_hop);
    const field turns[2] = {b->spare, b->middle};
    store(b, links, forward_hop, b->spare);
    for (int i = 0; i < hop.distance; i++)
        shift(b, turns[(i + 1) % 2], hop.mu, BACKWARD, turns[i % 2]);
    store(b, links, forward_hop + 1, turns[hop.distance % 2]);
}

static void finish_direction(const builder *b, const lq_dirac_links *links, int mu,
                             const lq_smearing *c)
{
    smear_direction(b, b->spare, mu, c);
    store_both_ways(b, links, LQ_KIND_HOPS + 2 * mu);
    const field u = b->u[mu];
    carry(b, b->middle, mu, FORWARD, (transport){none, u, u, none, 0, 1});
    carry(b, b->spare, mu, FORWARD, (transport){none, u, b->middle, none, 0, 1});
    store_both_ways(b, links, 2 * mu);
}

static builder open_builder(const lq_workspace *space, const lq_gauge *gauge, lq_backend *backend)
{
    builder b = {.space = space, .backend = backend};
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        b.step[mu][FORWARD] = lq_stencil_create(space, LQ_DOUBLE, &(lq_hop){mu, 1}, 1);
        b.step[mu][BACKWARD] = lq_stencil_create(space, LQ_DOUBLE, &(lq_hop){mu, -1}, 1);
        b.u[mu] = new_field(&b);
        b.below[mu] = new_field(&b);
        for (int parity = 0; parity < 2; parity++)
            lq_workspace_put(space, b.u[mu].of[parity], parity, gauge->link[mu],
                             gauge->padding.cell);
    }
    for (int i = 0; i < 3; i++) {
        b.far[i] = new_field(&b);
        b.far_below[i] = new_field(&b);
        b.inner[i] = new_field(&b);
    }
    b.middle = new_field(&b);
    b.spare = new_field(&b);
    for (int parity = 0; parity < 2; parity++)
        b.signs[parity] = new_signs(space, parity);
    return b;
}

static void close_builder(builder *b)
{
    double unused[LQ_N_SUMS][LQ_COLUMNS];
    b->space->kernels->collect(&b->space->queue, unused); /* the halos may still be in use */
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        lq_stencil_destroy(b->step[mu][FORWARD]);
        lq_stencil_destroy(b->step[mu][BACKWARD]);
        free_field(b, b->u[mu]);
        free_field(b, b->below[mu]);
    }
    for (int i = 0; i < 3; i++) {
        free_field(b, b->far[i]);
        free_field(b, b->far_below[i]);
        free_field(b, b->inner[i]);
    }
    free_field(b, b->middle);
    free_field(b, b->spare);
    for (int parity = 0; parity < 2; parity++)
        b->space->kernels->release(b->signs[parity]);
}

static lq_link_copies new_copies(const lq_workspace *space, bool single, bool compressed)
{
    lq_link_copies copies = {0};
    copies.of[LQ_DOUBLE] = lq_workspace_allocate(space, 2 * LQ_KIND_ELEMENTS, LQ_DOUBLE);
    if (single)
        copies.of[LQ_SINGLE] = lq_workspace_allocate(space, 2 * LQ_KIND_ELEMENTS, LQ_SINGLE);
    if (compressed)
        copies.compressed = lq_workspace_allocate(space, LQ_KIND_ELEMENTS, LQ_SINGLE);
    return copies;
}

void lq_dirac_links_free(const lq_workspace *space, lq_dirac_links *links)
{
    for (int i = 0; i < 4; i++) {
        const lq_link_copies *copies = i < 2 ? &links->fat[i] : &links->naik[i - 2];
        space->kernels->release(copies->of[LQ_DOUBLE]);
        space->kernels->release(copies->of[LQ_SINGLE]);
        space->kernels->release(copies->compressed);
    }
}

lq_dirac_links lq_smear_links(const lq_workspace *space, const lq_gauge *gauge,
                              const lq_action *action, lq_backend *backend)
{
    builder b = open_builder(space, gauge, backend);
    if (action->projected)
        smear_and_project(&b, &action->first);

    lq_dirac_links links;
    for (int parity = 0; parity < 2; parity++) {
        links.fat[parity] = new_copies(space, backend->mixed, false);
        links.naik[parity] = new_copies(space, backend->mixed, backend->mixed);
    }
    shift_links(&b);
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        tc_progress((double)mu / LQ_DIMS, "links: fat and long");
        finish_direction(&b, &links, mu, &action->fat);
    }
    close_builder(&b);
    return links;
}
