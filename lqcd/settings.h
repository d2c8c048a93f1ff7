/* settings.h: the options of tercet-lqcd. */
#ifndef LQ_SETTINGS_H
#define LQ_SETTINGS_H

#include "common/run.h"
#include "lqcd/heatbath.h"

typedef enum { LQ_ASQTAD, LQ_HISQ } lq_action_name;

typedef struct {
    char *gauge, *save_gauge;
    tc_integers lattice, grid;
    lq_heatbath heatbath;

    lq_action_name action;
    tc_reals masses; /* none if the run ends with the gauge field */
    double u0;       /* 0 if not given */
    double naik_epsilon, tolerance;
    long max_iterations;
    bool propagators;
} lq_settings;

extern const tc_program lq_program;

/* End the job as bad input if the options do not fit together. */
void lq_settings_check(const tc_run *run, const lq_settings *settings);

#endif
