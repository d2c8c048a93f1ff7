/* gcr.h: flexible, restarted GCR with an additive Schwarz preconditioner, for every action. */
#ifndef LQ_GCR_H
#define LQ_GCR_H

#include "lqcd/solvers/equation.h"
#include "lqcd/solvers/schwarz.h"

enum { LQ_MAX_GCR_BASIS = LQ_MAX_TERMS - 2 };

typedef struct {
    long basis; /* iterations between restarts */
    lq_schwarz schwarz;
} lq_gcr;

/* Its settings are an lq_gcr. It works only in the back end's lowest precision. */
lq_inner_solver lq_gcr_dd;

#endif
