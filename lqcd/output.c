#include "lqcd/output.h"

#include "common/memory.h"

static void write_list(tc_store *store, const char *name, const char *unit, size_t count,
                       const double values[])
{
    tc_store_write_whole(store, name, unit, TC_FLOAT64, 1, &count, values);
}

void lq_output_gauge(tc_store *store, const lq_lattice *lattice, const lq_gauge_means *means)
{
    tc_store_write_whole(store, "lattice", "1", TC_INT32, 1, &(size_t){LQ_DIMS}, lattice->extent);
    write_list(store, "plaquette", "1", 1, &means->plaquette);
    write_list(store, "link_trace", "1", 1, &means->link_trace);
}

void lq_output_quarks(tc_store *store, const lq_quarks *quarks, const double pion[])
{
    const size_t shape[] = {(size_t)quarks->problem.n_masses,
                            (size_t)quarks->backend->lattice->extent[LQ_T]};
    write_list(store, "masses", "1/a", shape[0], quarks->problem.masses);
    write_list(store, "residuals", "1", shape[0], quarks->residuals);
    tc_store_write_whole(store, "pion", "lattice units", TC_FLOAT64, 2, shape, pion);
}

tc_box lq_propagator_box(const lq_lattice *lattice)
{
    tc_box box = {.n_axes = LQ_DIMS + 3,
                  .shape = {[LQ_DIMS] = LQ_COLOURS, LQ_COLUMNS, 2},
                  .count = {[LQ_DIMS] = LQ_COLOURS, LQ_COLUMNS, 2}};
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        box.shape[LQ_T - mu] = (size_t)lattice->extent[mu];
        box.start[LQ_T - mu] = (size_t)lattice->origin[mu];
        box.count[LQ_T - mu] = (size_t)lattice->local[mu];
    }
    return box;
}

void lq_output_propagator(tc_store *store, const lq_lattice *lattice, int mass,
                          const lq_matrix propagator[])
{
    const tc_box box = lq_propagator_box(lattice);
    char *name = tc_format("propagators/%d", mass);
    tc_store_write(store, name, "lattice units", TC_FLOAT64, &box, propagator);
    free(name);
}
