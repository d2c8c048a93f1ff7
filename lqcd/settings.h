/* settings.h: the options of tercet-lqcd. */
#ifndef LQ_SETTINGS_H
#define LQ_SETTINGS_H

#include "common/program/run.h"
#include "lqcd/backend/action.h"
#include "lqcd/gauge/heatbath.h"
#include "lqcd/lattice/blocks.h"
#include "lqcd/measure/source.h"

typedef enum { LQ_ASQTAD, LQ_HISQ, LQ_WILSON_CLOVER } lq_action_name;
typedef enum { LQ_PLAIN, LQ_GCR_DD } lq_solver_name;

typedef struct {
    char *gauge, *save_gauge;
    tc_integers lattice, grid;
    lq_heatbath heatbath;

    char *u1, *save_u1;
    bool generate_u1, splitting;
    double alpha, charge, partner_charge;
    long u1_seed;

    bool has_action; /* otherwise the run ends with the fields */
    lq_action_name action;
    tc_reals masses, naik_epsilon;
    double u0; /* 0 until it is chosen */
    double kappa, csw;
    lq_source source;
    tc_integers origin;

    lq_solver_name solver;
    tc_integers block_counts;
    long block_overlap, block_sweeps, gcr_basis;
    lq_blocks blocks; /* once the lattice is known */
    double tolerance, slice_tolerance;
    long max_iterations;

    bool propagators, dry_run;
    long plan_ranks, benchmark;
} lq_settings;

extern const tc_program lq_program;

/* End the job as bad input if the options do not fit together; fill in what follows from them. */
void lq_settings_check(const tc_run *run, lq_settings *settings);

/* The same once the lattice is known, and then its plaquette. */
void lq_settings_fit_lattice(const tc_run *run, lq_settings *settings, const lq_lattice *lattice);
void lq_settings_choose_u0(lq_settings *settings, double plaquette);

/* Of mass number `row`. */
double lq_naik_epsilon(const lq_settings *settings, int row);
lq_action lq_settings_action(const lq_settings *settings, int row);

#endif
