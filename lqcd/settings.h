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
typedef enum { LQ_FIX_IF_NEEDED, LQ_FIX_ALWAYS, LQ_DO_NOT_FIX } lq_gauge_fix;

typedef struct {
    char *gauge, *gauge_list, *start, *save_gauge;
    tc_integers lattice, grid;
    lq_heatbath heatbath;
    long n_generated, interval; /* the former is 0 unless it is given */
    bool generates;             /* the fields come from the heatbath */
    lq_gauge_fix gauge_fix;
    double gauge_fix_tolerance;

    char *u1, *save_u1;
    bool generate_u1, splitting;
    double alpha, charge, partner_charge;
    long u1_seed;

    bool has_action; /* otherwise the run ends with the fields */
    lq_action_name action;
    tc_reals masses, naik_epsilon, kappa;
    double u0; /* 0 until it is chosen */
    double csw;
    lq_source source;
    bool mesons;
    tc_integers origin, source_times;
    tc_integers momenta, plateau;

    lq_solver_name solver;
    tc_integers block_counts;
    long block_overlap, block_sweeps, gcr_basis;
    lq_blocks blocks; /* once the lattice is known */
    double tolerance, slice_tolerance;
    long max_iterations;
    long batch;             /* as given, or 0 */
    double memory_mib;      /* likewise */
    double heaviest_shared; /* once the lattice is known: block CG takes operators with a mass up to
                               this, */
    double heaviest_alone;  /* or with a single source up to this, */
    int batch_size;         /* on so many sources at most */

    bool propagators, dry_run;
    long plan_ranks, benchmark;
} lq_settings;

extern const tc_program lq_program;

/* End the job as bad input if the options do not fit together; fill in what follows from them. */
void lq_settings_check(const tc_run *run, lq_settings *settings);

/* The same once the lattice is known, and then its plaquette. */
void lq_settings_fit_lattice(const tc_run *run, lq_settings *settings, const lq_lattice *lattice);
void lq_settings_choose_u0(lq_settings *settings, double plaquette);

/* The correlators have a row for each mass or kappa. */
static inline int lq_count_rows(const lq_settings *settings)
{
    return TC_MAX(settings->masses.count + settings->kappa.count, 1);
}

/* Staggered masses with one Naik epsilon share an operator; each kappa has its own. The first of
 * its rows begins it. */
lq_action lq_settings_action(const lq_settings *settings, int row);
bool lq_share_operator(const lq_settings *settings, int row, int other);
bool lq_begins_operator(const lq_settings *settings, int row);

/* Those of all charges. */
int lq_count_operators(const lq_settings *settings);

/* Whether block CG solves the sources of a batch for the operator of this row. */
bool lq_solves_together(const lq_settings *settings, int row);

/* Whether it also solves a single source, as three columns; and whether it solves any at all. */
bool lq_blocks_one_source(const lq_settings *settings, int row);
bool lq_uses_block_cg(const lq_settings *settings);

static inline int lq_count_sources(const lq_settings *settings)
{
    return TC_MAX(settings->source_times.count, 1);
}

lq_source lq_settings_source(const lq_settings *settings, int number);

#endif
