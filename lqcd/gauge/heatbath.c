/* Heatbath and overrelaxation in the three SU(2) subgroups of each link (Cabibbo and Marinari,
 * Phys. Lett. B 119, 387, 1982). Links of one direction and parity share no plaquette, so they are
 * updated together, a lane each.
 *
 * The chain is chaotic: one different rounding gives another field. So this file uses only
 * + - * / and sqrt, which IEEE 754 fixes to the bit, and rules.mk forbids fused multiply-adds. */
#define TC_REAL_BITS 64
#include "lqcd/gauge/heatbath.h"

#include "common/base/memory.h"
#include "common/base/progress.h"
#include "common/base/random.h"
#include "common/base/timers.h"
#include "common/parallel/pool.h"
#include "lqcd/lattice/colour_matrix_lanes.h"

/* ---- Drawing from SU(2) */

/* The random numbers of one link in one sweep. */
typedef struct {
    uint64_t seed, link;
    uint32_t sweep, draws;
} dice;

static void roll(dice *d, double uniform[2])
{
    tc_random_pair(d->seed, d->link, d->sweep, d->draws++, uniform);
}

/* A uniform point of the unit disc; returns its squared distance from the centre. */
static double roll_disc(dice *d, double point[2])
{
    for (;;) {
        roll(d, point);
        point[0] = 2 * point[0] - 1;
        point[1] = 2 * point[1] - 1;
        const double radius2 = point[0] * point[0] + point[1] * point[1];
        if (radius2 < 1)
            return radius2;
    }
}

/* log(x) = e log(2) + 2 atanh((m - 1) / (m + 1)) for x = m 2^e, to about 1e-15. */
static double logarithm(double x)
{
    int exponent;
    frexp(x * M_SQRT1_2, &exponent);
    const double m = ldexp(x, -exponent), s = (m - 1) / (m + 1), s2 = s * s, s4 = s2 * s2;
    const double even = 1 + s4 * (1. / 5 + s4 * (1. / 9 + s4 * (1. / 13 + s4 * (1. / 17))));
    const double odd = 1. / 3 + s4 * (1. / 7 + s4 * (1. / 11 + s4 * (1. / 15 + s4 * (1. / 19))));
    return exponent * M_LN2 + 2 * s * (even + s2 * odd);
}

/* h in [-1, 1] with density sqrt(1 - h^2) exp(alpha h): by plain rejection where that is flat,
 * else by the method of Kennedy and Pendleton (Phys. Lett. B 156, 393, 1985). */
static double draw_real_part(dice *d, double alpha)
{
    for (;;) {
        double uniform[2], point[2];
        roll(d, uniform);
        if (alpha < 2) {
            const double h = 2 * uniform[0] - 1;
            if (logarithm(uniform[1] / sqrt(1 - h * h)) <= alpha * (h - 1))
                return h;
        } else {
            const double radius2 = roll_disc(d, point), cosine2 = point[0] * point[0] / radius2;
            const double drop = -(logarithm(uniform[0]) + cosine2 * logarithm(radius2)) / alpha;
            if (uniform[1] * uniform[1] <= 1 - drop / 2)
                return 1 - drop;
        }
    }
}

/* The matrix [a b; -conj(b) conj(a)]. */
typedef struct {
    lane_complex a, b;
} su2;

/* Haar measure times exp(alpha Re a). The direction comes from Marsaglia's map of the disc. */
static su2 draw_su2(dice d[TC_LANES], lane alpha)
{
    su2 h = {0};
    for (int l = 0; l < TC_LANES; l++) {
        double point[2];
        const double real_part = draw_real_part(&d[l], alpha[l]);
        const double length = sqrt(1 - real_part * real_part), radius2 = roll_disc(&d[l], point);
        const double across = 2 * length * sqrt(1 - radius2);
        h.a.re[l] = real_part;
        h.a.im[l] = length * (1 - 2 * radius2);
        h.b.re[l] = across * point[0];
        h.b.im[l] = across * point[1];
    }
    return h;
}

/* ---- Updating links */

static su2 su2_product(su2 g, su2 h)
{
    return (su2){complex_subtract_product(complex_product(g.a, h.a), g.b, complex_conjugate(h.b)),
                 complex_add_product(complex_product(g.a, h.b), g.b, complex_conjugate(h.a))};
}

/* The g in the subgroup of rows i and j that maximises Re tr(g w); *strength is that maximum. */
static su2 best_rotation(const lane_matrix *w, int i, int j, lane *strength)
{
    const lane_complex ii = w->e[4 * i], jj = w->e[4 * j];
    const lane_complex ij = w->e[3 * i + j], ji = w->e[3 * j + i];
    lane_complex a = {ii.re + jj.re, jj.im - ii.im}, b = {ji.re - ij.re, -ji.im - ij.im};
    *strength = lane_sqrt(complex_abs2(a) + complex_abs2(b));
    const lane_mask flat = *strength == 0;
    a.re = lane_select(flat, lane_broadcast(1), a.re);
    const lane scale = 1 / lane_select(flat, lane_broadcast(1), *strength);
    return (su2){complex_scaled(scale, a), complex_scaled(scale, b)};
}

static void rotate_rows(lane_matrix *m, int i, int j, const su2 *g)
{
    for (int column = 0; column < 3; column++) {
        const lane_complex upper = m->e[3 * i + column], lower = m->e[3 * j + column];
        m->e[3 * i + column] = complex_add_product(complex_product(g->a, upper), g->b, lower);
        m->e[3 * j + column] = complex_subtract_product(
            complex_product(complex_conjugate(g->a), lower), complex_conjugate(g->b), upper);
    }
}

/* Also asks for the matrices that the lanes will want two vectors from now. */
static void gather(lane_matrix *restrict to, const lq_matrix *field, const size_t cell[TC_LANES])
{
    const double *reals[TC_LANES];
    TC_UNROLL
    for (int l = 0; l < TC_LANES; l++) {
        reals[l] = (const double *)field[cell[l]].e;
        for (size_t i = 0; i < 18; i += 8)
            __builtin_prefetch(reals[l] + 18 * 4 * TC_LANES + i);
    }
    TC_UNROLL
    for (int i = 0; i < 9; i++) {
        lane_complex z = {0};
        TC_UNROLL
        for (int l = 0; l < TC_LANES; l++) {
            z.re[l] = reals[l][2 * i];
            z.im[l] = reals[l][2 * i + 1];
        }
        to->e[i] = z;
    }
}

/* The sum of the six paths of three links from x to x + mu. */
static lane_matrix staples(const lq_gauge *gauge, int mu, const size_t cell[TC_LANES])
{
    const ptrdiff_t *step = gauge->ghosts.step;
    lane_matrix sum = {0}, first, second, third, path;
    for (int nu = 0; nu < LQ_DIMS; nu++) {
        if (nu == mu)
            continue;
        gather(&first, gauge->link[nu], cell);
        gather(&second, gauge->link[mu] + step[nu], cell);
        gather(&third, gauge->link[nu] + step[mu], cell);
        path = matrix_product(&first, false, &second, false);
        path = matrix_product(&path, false, &third, true);
        matrix_add(&sum, lane_broadcast(1), &path);

        gather(&first, gauge->link[nu] - step[nu], cell);
        gather(&second, gauge->link[mu] - step[nu], cell);
        gather(&third, gauge->link[nu] + step[mu] - step[nu], cell);
        path = matrix_product(&first, true, &second, false);
        path = matrix_product(&path, false, &third, false);
        matrix_add(&sum, lane_broadcast(1), &path);
    }
    return sum;
}

typedef struct {
    lq_gauge *gauge;
    const lq_heatbath *chain;
    size_t *cell[2]; /* of the sites of each parity */
    int64_t *number[2];
    int mu, parity;
    uint32_t sweep;
    bool heat; /* a heatbath pass, not overrelaxation */
} pass;

/* An update of a link takes 13 products, 6 sums and 6 rotations, and moves 20 matrices. */
enum { LINK_FLOPS = 3186, LINK_BYTES = 20 * sizeof(lq_matrix) };

/* Update the links of `count` sites from `first` on; spare lanes repeat the last one. */
static void update_lanes(const pass *p, size_t first, int count)
{
    size_t cell[TC_LANES];
    dice d[TC_LANES];
    for (int l = 0; l < TC_LANES; l++) {
        const size_t i = first + (size_t)TC_MIN(l, count - 1);
        const int64_t link = LQ_DIMS * p->number[p->parity][i] + p->mu;
        cell[l] = p->cell[p->parity][i];
        d[l] = (dice){(uint64_t)p->chain->seed, (uint64_t)link, p->sweep, 0};
    }
    lane_matrix u;
    gather(&u, p->gauge->link[p->mu], cell);
    const lane_matrix around = staples(p->gauge, p->mu, cell);
    lane_matrix w = matrix_product(&u, false, &around, true);

    for (int i = 0; i < 3; i++) {
        const int j = (i + 1) % 3;
        lane strength;
        const su2 best = best_rotation(&w, i, j, &strength);
        const su2 g =
            su2_product(p->heat ? draw_su2(d, p->chain->beta / 3 * strength) : best, best);
        rotate_rows(&u, i, j, &g);
        rotate_rows(&w, i, j, &g);
    }
    for (int l = 0; l < count; l++) {
        double *reals = (double *)p->gauge->link[p->mu][cell[l]].e;
        for (int i = 0; i < 9; i++) {
            reals[2 * i] = u.e[i].re[l];
            reals[2 * i + 1] = u.e[i].im[l];
        }
    }
}

static void update_range(void *context, tc_range sites, int thread)
{
    (void)thread;
    for (size_t first = sites.begin; first < sites.end; first += TC_LANES)
        update_lanes(context, first, (int)TC_MIN(sites.end - first, (size_t)TC_LANES));
}

static void update_all(pass *p)
{
    lq_gauge *gauge = p->gauge;
    for (p->mu = 0; p->mu < LQ_DIMS; p->mu++)
        for (p->parity = 0; p->parity < 2; p->parity++) {
            tc_pool_for(gauge->lattice.n_sites / 2, update_range, p);
            lq_ghosts_fill(&gauge->ghosts, gauge->link[p->mu]);
        }
    const double n_links = LQ_DIMS * (double)gauge->lattice.n_sites;
    tc_timer_count("heatbath", LINK_FLOPS * n_links, LINK_BYTES * n_links);
}

static void round_to_single(lq_gauge *gauge)
{
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        double *reals = (double *)gauge->link[mu];
        for (size_t i = 0; i < 18 * gauge->ghosts.n_cells; i++)
            reals[i] = (float)reals[i];
    }
}

void lq_heatbath_run(lq_gauge *gauge, const lq_heatbath *chain)
{
    tc_timer_start("heatbath");
    const lq_lattice *lattice = &gauge->lattice;
    pass p = {.gauge = gauge, .chain = chain};
    for (int parity = 0; parity < 2; parity++) {
        p.cell[parity] = TC_NEW(size_t, lattice->n_sites / 2);
        p.number[parity] = TC_NEW(int64_t, lattice->n_sites / 2);
    }
    for (size_t site = 0; site < lattice->n_sites; site++) {
        const lq_point point = lq_point_of(lattice, site);
        p.cell[lq_parity(point)][site / 2] = gauge->ghosts.cell[site];
        p.number[lq_parity(point)][site / 2] = lq_global_number(lattice, point);
    }

    for (p.sweep = (uint32_t)chain->first_sweep; p.sweep < chain->sweeps; p.sweep++) {
        for (long i = 0; i <= chain->overrelaxations; i++) {
            p.heat = i == chain->overrelaxations;
            update_all(&p);
        }
        tc_progress((p.sweep + 1.0) / (double)chain->sweeps, "heatbath sweep %u of %ld",
                    p.sweep + 1, chain->sweeps);
        tc_timer_stop("heatbath");
        if (chain->after_sweep)
            chain->after_sweep(gauge, p.sweep + 1L);
        tc_timer_start("heatbath");
    }
    round_to_single(gauge);

    for (int parity = 0; parity < 2; parity++) {
        free(p.cell[parity]);
        free(p.number[parity]);
    }
    tc_timer_stop("heatbath");
}
