/* output.h: the datasets of the HDF5 file; docs/lqcd.md lists them. All calls are collective. */
#ifndef LQ_OUTPUT_H
#define LQ_OUTPUT_H

#include "common/store.h"
#include "lqcd/quarks.h"

void lq_output_gauge(tc_store *store, const lq_lattice *lattice, const lq_gauge_means *means);

/* `pion` has a row for each mass. */
void lq_output_quarks(tc_store *store, const lq_quarks *quarks, const double pion[]);

void lq_output_propagator(tc_store *store, const lq_lattice *lattice, int mass,
                          const lq_matrix propagator[]);

/* This rank's part of a propagator's dataset. Not collective. */
tc_box lq_propagator_box(const lq_lattice *lattice);

#endif
