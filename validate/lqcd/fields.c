#include "validate/lqcd/fields.h"

#include "common/memory.h"
#include "common/random.h"
#include "common/ranks.h"

lq_matrix random_matrix(const lq_lattice *lattice, lq_point point, int seed)
{
    lq_matrix m;
    for (int i = 0; i < 9; i++) {
        double u[2];
        tc_random_pair((uint64_t)seed, (uint64_t)lq_global_number(lattice, point), 0, (uint32_t)i,
                       u);
        m.e[i / 3][i % 3] = sqrt(-log(u[0])) * cexp(2 * M_PI * I * u[1]);
    }
    return m;
}

lq_matrix *random_field(const lq_lattice *lattice, int seed)
{
    lq_matrix *field = TC_NEW(lq_matrix, lattice->n_sites);
    for (size_t site = 0; site < lattice->n_sites; site++)
        field[site] = random_matrix(lattice, lq_point_of(lattice, site), seed);
    return field;
}

lq_gauge *random_gauge(const int extent[LQ_DIMS], double disorder)
{
    lq_gauge *gauge = lq_gauge_create(extent, NULL);
    for (size_t site = 0; site < gauge->lattice.n_sites; site++)
        for (int mu = 0; mu < LQ_DIMS; mu++)
            lq_add(lq_link(gauge, site, mu), disorder,
                   random_matrix(&gauge->lattice, lq_point_of(&gauge->lattice, site), 100 + mu));
    lq_gauge_reunitarise(gauge);
    return gauge;
}

/* Back ends cannot widen a field, but a batch of one step adds its residual to a double x. */
static void dirac_in_single(lq_backend *backend, lq_field out, lq_field in)
{
    const lq_operations *ops = backend->ops;
    const lq_field narrow_in = ops->new_field(backend, in.parity, LQ_SINGLE);
    const lq_field narrow_out = ops->new_field(backend, out.parity, LQ_SINGLE);
    const lq_field p = ops->new_field(backend, out.parity, LQ_DOUBLE);
    ops->narrow(backend, narrow_in, lq_times(1, in));
    ops->dirac(backend, narrow_out, lq_times(1, narrow_in), lq_nothing, lq_nothing, LQ_NO_SUM);
    lq_batch batch = {LQ_SINGLE, .n_shifts = 1,
                      .shift = {{out.data, p.data, {{0}, {1, 1, 1}}, {{0}}}}};
    for (int j = 0; j < LQ_BATCH_STEPS; j++)
        batch.residual[j] = narrow_out.data;
    ops->advance(backend, &batch);
    ops->free_field(backend, narrow_in);
    ops->free_field(backend, narrow_out);
    ops->free_field(backend, p);
}

lq_matrix *apply_dirac(lq_backend *backend, const lq_matrix in[], lq_precision precision)
{
    const lq_operations *ops = backend->ops;
    lq_matrix *out = TC_NEW(lq_matrix, backend->lattice->n_sites);
    for (int parity = 0; parity < 2; parity++) {
        const lq_field from = ops->new_field(backend, !parity, LQ_DOUBLE);
        const lq_field to = ops->new_field(backend, parity, LQ_DOUBLE);
        ops->put(backend, from, in);
        if (precision == LQ_SINGLE)
            dirac_in_single(backend, to, from);
        else
            ops->dirac(backend, to, lq_times(1, from), lq_nothing, lq_nothing, LQ_NO_SUM);
        ops->get(backend, to, out);
        ops->free_field(backend, from);
        ops->free_field(backend, to);
    }
    return out;
}

double complex inner_product(const lq_lattice *lattice, const lq_matrix a[], const lq_matrix b[])
{
    double complex sum = 0;
    for (size_t site = 0; site < lattice->n_sites; site++)
        for (int i = 0; i < 9; i++)
            sum += conj(a[site].e[i / 3][i % 3]) * b[site].e[i / 3][i % 3];
    tc_ranks_sum((double *)&sum, 2);
    return sum;
}

double relative_distance(const lq_lattice *lattice, const lq_matrix a[], const lq_matrix b[])
{
    double norm2 = 0;
    for (size_t site = 0; site < lattice->n_sites; site++) {
        lq_matrix difference = a[site];
        lq_add(&difference, -1, b[site]);
        norm2 += lq_norm2(&difference);
    }
    tc_ranks_sum(&norm2, 1);
    return sqrt(norm2 / creal(inner_product(lattice, b, b)));
}
