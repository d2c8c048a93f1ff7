/* checkpoint.h: the state of a run: a generated gauge field, what the finished sources gave, and
 * the solutions of the source under way. docs/lqcd.md lists the datasets. All calls are
 * collective. */
#ifndef LQ_CHECKPOINT_H
#define LQ_CHECKPOINT_H

#include "lqcd/solvers/invert.h"
#include "lqcd/study.h"

struct lq_checkpoint {
    tc_hdf5 *restart;          /* the file of --restart, while some of it is still to be read */
    float *generated[LQ_DIMS]; /* the links as the heatbath left them, or NULL */
};

/* How far the solves have come, beyond what the spectrum holds. The lists have an entry for each
 * piece of a propagator, which may be NULL. */
typedef struct {
    int64_t n_solved; /* sources, in the order of the run */
    int n_pieces, spins;
    lq_matrix **kept;    /* for the splitting: a charge keeps its pieces, and the next takes them */
    lq_matrix **stored;  /* copies of those in --output, which a run that stops does not leave */
    double *kept_errors; /* nt for each piece: the estimates of slice_error.h for those kept */
} lq_solves;

/* Open the file of --restart, if any, once the field of --gauge is read and not yet changed. */
lq_checkpoint lq_checkpoint_open(const tc_run *run, const lq_settings *settings,
                                 const lq_gauge *gauge);
void lq_checkpoint_close(lq_checkpoint *checkpoint);

/* Run the heatbath from where it stood, with checkpoints between its sweeps. */
void lq_checkpoint_generate(lq_checkpoint *checkpoint, const tc_run *run, lq_heatbath chain,
                            lq_gauge *gauge);

/* `unfinished` is NULL between sources. See tc_checkpoint_commit(): this may not return. */
void lq_checkpoint_write(const lq_study *study, const lq_spectrum *spectrum,
                         const lq_solves *solves, const lq_propagators *unfinished);

/* Take up what was solved. If `restart` is open afterwards, the next source was under way, and
 * lq_checkpoint_read_solutions() gives its fields. */
void lq_checkpoint_read_solves(const lq_study *study, lq_spectrum *spectrum, lq_solves *solves);
void lq_checkpoint_read_solutions(const lq_study *study, lq_propagators *empty);

#endif
