/* output.h: the report and the files of a run. All calls are collective. */
#ifndef MD_OUTPUT_H
#define MD_OUTPUT_H

#include "common/run.h"
#include "namd-kernel/evaluation.h"
#include "namd-kernel/settings.h"

void md_report_problem(const md_problem *problem);
void md_report_evaluation(const md_evaluation *evaluation, md_terms terms);

/* Lines of "atom fx fy fz", in the order of the atoms. */
void md_write_forces(const char *path, const md_problem *problem, const md_evaluation *evaluation);

/* The HDF5 file of --output. */
void md_write_output(const tc_run *run, const md_problem *problem, const md_evaluation *evaluation);

#endif
