/* What the reference path's two actions share: the gauge field with ghosts, and Schwarz blocks. */
#include "lqcd/reference/reference.h"

#include "common/base/memory.h"

lq_reference_links lq_reference_plain_links(const lq_gauge *gauge, const lq_photon *photon,
                                            double charge, int depth)
{
    lq_reference_links links = {&gauge->lattice,
                                .ghosts = lq_reference_ghosts_make(&gauge->lattice, depth)};
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        links.fat[mu] = TC_NEW(lq_matrix, links.ghosts.n_cells);
        for (size_t site = 0; site < gauge->lattice.n_sites; site++) {
            const double angle = photon && photon->angle ? charge * photon->angle[site][mu] : 0;
            const double complex phase = cos(angle) + I * sin(angle);
            for (int i = 0; i < LQ_COLOURS; i++)
                for (int j = 0; j < LQ_COLOURS; j++)
                    links.fat[mu][links.ghosts.cell[site]].e[i][j] =
                        phase * lq_link(gauge, site, mu)->e[i][j];
        }
        lq_reference_ghosts_fill(&links.ghosts, links.fat[mu]);
    }
    return links;
}

void lq_reference_free_links(lq_reference_links *links)
{
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        free(links->fat[mu]);
        free(links->naik[mu]);
    }
    free(links->clover);
    free(links->clover_inverse);
    free(links->ghosts.cell);
}

double lq_reference_plaquette(const lq_gauge *gauge)
{
    lq_reference_links links = lq_reference_plain_links(gauge, NULL, 0, 1);
    lq_matrix *const *u = links.fat;
    long double local = 0;
    for (size_t site = 0; site < gauge->lattice.n_sites; site++)
        for (int mu = 0; mu < LQ_DIMS; mu++)
            for (int nu = 0; nu < mu; nu++) {
                const size_t x = links.ghosts.cell[site];
                lq_matrix loop = lq_product(u[mu][x], u[nu][lq_across(&links.ghosts, x, mu, 1)]);
                loop = lq_product(loop, lq_adjoint(u[mu][lq_across(&links.ghosts, x, nu, 1)]));
                local += lq_real_trace(lq_product(loop, lq_adjoint(u[nu][x])));
            }
    lq_reference_free_links(&links);
    double sum = (double)local;
    lq_reference_sum(&sum, 1);
    return sum / (6 * LQ_COLOURS * (double)lq_global_volume(&gauge->lattice));
}

/* Of a box's n blocks along an axis, block i begins at the pair of layers ceil(i pairs / n). */
bool lq_reference_keeps_hop(const lq_reference_links *links, lq_point point, int mu, int distance)
{
    const lq_blocks *blocks = links->blocks;
    if (!blocks || blocks->count[mu] == 1)
        return true;
    const int n = blocks->count[mu] / links->lattice->grid.shape[mu];
    const int pairs = links->lattice->local[mu] / 2, x = point.x[mu];
    int begin = 0, end = 0;
    for (int i = 1; end <= x; i++) {
        begin = end;
        end = 2 * TC_CEIL_DIV(i * pairs, n);
    }
    return x + distance >= begin - blocks->overlap && x + distance < end + blocks->overlap;
}
