/* report.h: the report, and the files with the last forces. All calls are collective. */
#ifndef MD_REPORT_H
#define MD_REPORT_H

#include "namd-kernel/output/log.h"
#include "namd-kernel/simulation/final_forces.h"

void md_report(const md_simulation *simulation, const md_log *log, const md_final_forces *final);

/* Lines of "atom fx fy fz", in the order of the atoms. */
void md_write_forces(const char *path, const md_simulation *simulation,
                     const md_final_forces *final);

/* As cell/vectors, with zeros for an open axis, and cell/origin. */
void md_write_cell(tc_hdf5 *store, const md_cell *cell);

/* The HDF5 file of --output. */
void md_write_output(const tc_run *run, const md_simulation *simulation,
                     const md_final_forces *final);

#endif
