#include "lqcd/gauge/gauge.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"

#include <math.h>

lq_gauge *lq_gauge_create(const lq_lattice *lattice)
{
    lq_gauge *gauge = TC_NEW(lq_gauge, 1);
    gauge->lattice = *lattice;
    gauge->ghosts = lq_ghosts_make(&gauge->lattice, 1);
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        gauge->link[mu] = TC_NEW(lq_matrix, gauge->ghosts.n_cells);
        for (size_t cell = 0; cell < gauge->ghosts.n_cells; cell++)
            gauge->link[mu][cell] = lq_identity();
    }
    return gauge;
}

void lq_gauge_destroy(lq_gauge *gauge)
{
    for (int mu = 0; mu < LQ_DIMS; mu++)
        free(gauge->link[mu]);
    lq_ghosts_free(&gauge->ghosts);
    free(gauge);
}

void lq_gauge_fill_ghosts(lq_gauge *gauge)
{
    for (int mu = 0; mu < LQ_DIMS; mu++)
        lq_ghosts_fill(&gauge->ghosts, gauge->link[mu]);
}

void lq_complete_third_row(lq_matrix *u)
{
    for (int j = 0; j < LQ_COLOURS; j++) {
        const int k = (j + 1) % LQ_COLOURS, l = (j + 2) % LQ_COLOURS;
        u->e[2][j] = conj(u->e[0][k] * u->e[1][l] - u->e[0][l] * u->e[1][k]);
    }
}

static void normalise(double complex row[LQ_COLOURS])
{
    const double scale = 1 / sqrt(lq_abs2(row[0]) + lq_abs2(row[1]) + lq_abs2(row[2]));
    for (int j = 0; j < LQ_COLOURS; j++)
        row[j] *= scale;
}

lq_matrix lq_reunitarised(lq_matrix u)
{
    normalise(u.e[0]);
    double complex overlap = 0;
    for (int j = 0; j < LQ_COLOURS; j++)
        overlap += conj(u.e[0][j]) * u.e[1][j];
    for (int j = 0; j < LQ_COLOURS; j++)
        u.e[1][j] -= overlap * u.e[0][j];
    normalise(u.e[1]);
    lq_complete_third_row(&u);
    return u;
}

void lq_gauge_reunitarise(lq_gauge *gauge)
{
    for (int mu = 0; mu < LQ_DIMS; mu++)
        for (size_t site = 0; site < gauge->lattice.n_sites; site++)
            *lq_link(gauge, site, mu) = lq_reunitarised(*lq_link(gauge, site, mu));
    lq_gauge_fill_ghosts(gauge);
}

static double plaquette_trace(const lq_gauge *gauge, size_t site, int mu, int nu)
{
    const lq_matrix *u_mu = lq_link(gauge, site, mu), *u_nu = lq_link(gauge, site, nu);
    const ptrdiff_t *step = gauge->ghosts.step;
    const lq_matrix one_way = lq_product(u_mu[0], u_nu[step[mu]]);
    const lq_matrix other_way = lq_product(u_nu[0], u_mu[step[nu]]);
    return lq_real_trace(lq_product(one_way, lq_adjoint(other_way)));
}

lq_gauge_means lq_gauge_measure(const lq_gauge *gauge)
{
    enum { SPATIAL, TEMPORAL, LINK, N_SUMS };
    long double local[N_SUMS] = {0};
    for (size_t site = 0; site < gauge->lattice.n_sites; site++)
        for (int nu = 0; nu < LQ_DIMS; nu++) {
            local[LINK] += lq_real_trace(*lq_link(gauge, site, nu));
            for (int mu = 0; mu < nu; mu++)
                local[nu == LQ_T ? TEMPORAL : SPATIAL] += plaquette_trace(gauge, site, mu, nu);
        }
    double sum[N_SUMS] = {(double)local[SPATIAL], (double)local[TEMPORAL], (double)local[LINK]};
    tc_allreduce_sum(sum, N_SUMS);
    const double unit = LQ_COLOURS * (double)lq_global_volume(&gauge->lattice);
    return (lq_gauge_means){.plaquette = (sum[SPATIAL] + sum[TEMPORAL]) / (6 * unit),
                            .spatial = sum[SPATIAL] / (3 * unit),
                            .temporal = sum[TEMPORAL] / (3 * unit),
                            .link_trace = sum[LINK] / (LQ_DIMS * unit)};
}
