/* output.h: the results in the report and in the HDF5 file; docs/lqcd.md lists them. `store` is the
 * file of --output, or NULL. All calls are collective. */
#ifndef LQ_OUTPUT_H
#define LQ_OUTPUT_H

#include "common/io/hdf5_file.h"
#include "lqcd/study.h"

void lq_output_lattice(const lq_lattice *lattice);
void lq_output_gauge(tc_hdf5 *store, const lq_lattice *lattice, const lq_gauge_means *means);
void lq_output_spectrum(const lq_study *study, const lq_spectrum *spectrum);

/* `piece` is the number of the mass, or of the source spin. */
void lq_output_propagator(tc_hdf5 *store, const lq_lattice *lattice, int spins, int piece,
                          const lq_matrix propagator[]);

/* This rank's part of a propagator's dataset. Not collective. */
tc_hyperslab lq_propagator_box(const lq_lattice *lattice, int spins);

#endif
