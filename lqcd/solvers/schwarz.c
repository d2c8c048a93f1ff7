/* Wilson blocks are solved by over-relaxed even-odd Gauss-Seidel. That diverges for staggered
 * quarks, whose equation describes waves: there the sweeps are leapfrog steps of dz/dt = r - M z
 * towards its steady state. A face that only dropped its hops would reflect the waves and trap
 * them, so it also absorbs. */
#include "lqcd/solvers/schwarz.h"

#include "common/base/memory.h"
#include "lqcd/lattice/noise.h"

#define OVER_RELAXATION 1.2
#define ABSORPTION 0.5 /* for each link that a face cuts */

/* So many hops of power iteration come within this factor of |D|. */
enum { POWER_STEPS = 16 };
#define NORM_MARGIN 1.12

static lq_backend *blocks_of(lq_backend *backend)
{
    return backend->wide ? backend->wide : backend;
}

static lq_field new_noise(lq_backend *backend)
{
    const lq_lattice *lattice = backend->lattice;
    lq_matrix *sites = TC_NEW(lq_matrix, lattice->n_sites);
    for (size_t site = 0; site < lattice->n_sites; site++) {
        double u[2];
        lq_noise_pair(LQ_SCHWARZ_NOISE, 0, lattice, lq_point_of(lattice, site), 0, u);
        lq_add(&sites[site], u[0] - 0.5, lq_identity());
    }
    const lq_field exact = backend->ops->new_field(backend, LQ_BOTH, LQ_DOUBLE);
    const lq_field noise = backend->ops->new_field(backend, LQ_BOTH, lq_lowest_precision(backend));
    backend->ops->put(backend, exact, sites);
    lq_convert(backend, noise, lq_times(1, exact));
    backend->ops->free_field(backend, exact);
    free(sites);
    return noise;
}

static double estimate_norm(const lq_schwarz *schwarz)
{
    lq_backend *backend = schwarz->backend, *blocks = blocks_of(backend);
    const lq_field noise = new_noise(backend), v = backend->wide ? schwarz->wide_z : noise;
    if (backend->wide)
        backend->ops->spread(backend, v, noise);
    const double typical = 4; /* keeps the numbers in range */
    const lq_field even = lq_half(blocks, v, LQ_EVEN), odd = lq_half(blocks, v, LQ_ODD);
    for (int i = 0; i < POWER_STEPS; i++)
        blocks->ops->relax(blocks, i % 2 ? even : odd, lq_times(1, i % 2 ? odd : even), lq_nothing,
                           lq_nothing, (lq_damping){typical, 0});
    double last[LQ_COLUMNS], before[LQ_COLUMNS];
    lq_global_norms(blocks, even, last);
    lq_global_norms(blocks, odd, before);
    if (backend->wide) /* its own counts are not reported */
        backend->counts.global_sums += 2;
    backend->ops->free_field(backend, noise);
    return NORM_MARGIN * typical *
           sqrt((last[0] + last[1] + last[2]) / (before[0] + before[1] + before[2]));
}

lq_schwarz lq_schwarz_open(lq_backend *backend, long sweeps)
{
    lq_schwarz schwarz = {backend, .sweeps = sweeps};
    lq_backend *wide = backend->wide;
    if (wide) {
        schwarz.wide_z = wide->ops->new_field(wide, LQ_BOTH, lq_lowest_precision(wide));
        schwarz.wide_r = wide->ops->new_field(wide, LQ_BOTH, lq_lowest_precision(wide));
    }
    if (!backend->action.wilson)
        schwarz.dirac_norm = estimate_norm(&schwarz);
    return schwarz;
}

void lq_schwarz_close(lq_schwarz *schwarz)
{
    lq_backend *wide = schwarz->backend->wide;
    if (wide) {
        wide->ops->free_field(wide, schwarz->wide_z);
        wide->ops->free_field(wide, schwarz->wide_r);
    }
}

static void solve_blocks(const lq_schwarz *schwarz, double mass, lq_field z, lq_field r)
{
    lq_backend *blocks = blocks_of(schwarz->backend);
    const double inertia = schwarz->dirac_norm / 2; /* 1 / the longest stable time step */
    const lq_damping damping = {inertia + 2 * mass, ABSORPTION};
    const double omega = OVER_RELAXATION;
    blocks->ops->combine(blocks, z, lq_nothing, lq_nothing, LQ_NO_SUM);
    for (long i = 0; i < 2 * schwarz->sweeps; i++) {
        const int parity = (int)(i % 2);
        const lq_field own = lq_half(blocks, z, parity), other = lq_half(blocks, z, !parity);
        const lq_field source = lq_half(blocks, r, parity);
        if (blocks->action.wilson)
            blocks->ops->relax(blocks, own, lq_times(omega * blocks->action.kappa, other),
                               lq_times(omega, source), lq_times(1 - omega, own), damping);
        else
            blocks->ops->relax(blocks, own, lq_times(-1, other), lq_times(1, source),
                               lq_times(inertia, own), damping);
    }
}

void lq_schwarz_apply(const lq_schwarz *schwarz, double mass, lq_field z, lq_field r)
{
    lq_backend *backend = schwarz->backend;
    if (!backend->wide) {
        solve_blocks(schwarz, mass, z, r);
        return;
    }
    backend->ops->spread(backend, schwarz->wide_r, r);
    solve_blocks(schwarz, mass, schwarz->wide_z, schwarz->wide_r);
    backend->ops->trim(backend, z, schwarz->wide_z);
}
