/* engine.h: the state of a Fock build on the CPU, between its driver and its kernels.
 *
 * A thread takes one bra at a time. All the exchange terms of a bra fall in the rows of its two
 * shells, so the thread sums them in two small private strips. The strip of a shell with w
 * functions is its w rows of a matrix, stored as [column][w]: its block with any other shell is one
 * short run. The ranks of a node share the rows of their shells, which are turned into strips, in
 * place, for the time of a build. */
#ifndef SCF_CPU_ENGINE_H
#define SCF_CPU_ENGINE_H

#include "common/parallel/pool.h"
#include "common/simd/simd.h"
#include "scf/integrals/plan.h"

#include <stdatomic.h>

enum {
    /* A batch is one vector of floats or two of doubles. */
    SCF_CPU_WIDTH = TC_SIMD_BYTES / sizeof(float),
    SCF_TILE = 4, /* batches that are screened together */
    SCF_STRIP_PADDING =
        SCF_PADDING, /* for the overrun of kernel/rows.h, and for whole runs in a flush */
};

/* The kets that one bra meets in one precision, by the first slot of each vector, in order. */
typedef struct {
    size_t count, *slots;
} scf_cpu_kets;

/* The work of one kernel in one precision. Seconds are taken only in a profile. */
typedef struct {
    double flops, bytes, seconds;
} scf_cpu_tally;

typedef struct {
    scf_cpu_tally exchange[SCF_PAIR_TYPES][SCF_PAIR_TYPES];
    scf_cpu_tally coulomb[SCF_PAIR_ORDERS + 1][SCF_PAIR_ORDERS];
} scf_cpu_tallies;

typedef struct {
    _Alignas(64) scf_cpu_tallies tallies_f32, tallies_f64;
    void *exchange[2]; /* the strips of the bra's shells, in either precision; zero between bras */
    double *strip;     /* space for one */
    void *bra;         /* space for its primitives */
    float *weights;    /* [slot]: a bound on the density that meets the bra and this ket */
    float *row_bounds; /* [kernel shell] */
    scf_cpu_kets kets_f32, kets_f64;
    double (*gradient)[3];
} scf_cpu_thread;

/* Of a kernel shell's rows, on a node. */
typedef struct {
    atomic_int locked, n_users; /* the ranks whose bras have the shell */
} scf_cpu_rows;

typedef struct {
    scf_shell_pairs *pairs;
    scf_j_engine *j_engine;
    double screening;
    size_t n_tasks, *tasks; /* this rank's (plan.h): the bras, the costliest types first ... */
    size_t n_bras;          /* ... and after this many the blocks of targets */
    double load[2];         /* their planned cost, by channel */
    scf_row_split split;
    size_t *first_pair_block; /* by rank */
    size_t n_tiles;
    scf_cpu_thread *threads;
    scf_cost costs[SCF_PAIR_TYPES][SCF_PAIR_TYPES];

    /* Of the build under way. The arrays are shared by the ranks of a node. */
    scf_accuracy accuracy;
    double *strips_f64; /* the density: one shell after the other */
    float *strips_f32;
    float *block_bounds; /* [kernel shell][kernel shell]: the largest element of the density */
    float *reach; /* [kernel shell][tile]: the largest bound of a ket times such an element */
    float density_bound;       /* in a gradient, the largest of all elements */
    double *exchange;          /* likewise the sums */
    scf_cpu_rows *of_shell;    /* shared if those are */
    double *task_seconds;      /* in a profile, else NULL */
    double show_progress_from; /* a time; short builds leave the progress line to the SCF loop */
} scf_cpu_engine;

/* Where a row of the node starts in those arrays, as does the strip of the shell that it begins. */
static inline size_t scf_cpu_start_of(const scf_cpu_engine *engine, size_t row)
{
    return (size_t)engine->split.place_of_row[row] * engine->split.n;
}

/* screen.c: round and bound the strips of the density, collectively; list the kets of one bra. */
void scf_cpu_take_density(scf_cpu_engine *engine);
void scf_cpu_screen_kets(const scf_cpu_engine *engine, scf_cpu_thread *thread, size_t bra_slot);

/* Add the quartets of a bra with the thread's list of kets to engine->exchange. */
void scf_cpu_contract_f32(scf_cpu_engine *engine, scf_cpu_thread *thread, size_t bra_slot);
void scf_cpu_contract_f64(scf_cpu_engine *engine, scf_cpu_thread *thread, size_t bra_slot);

/* Add the derivatives of the same quartets by the bra's atoms to thread->gradient. */
void scf_cpu_differentiate_f32(scf_cpu_engine *engine, scf_cpu_thread *thread, size_t bra_slot);
void scf_cpu_differentiate_f64(scf_cpu_engine *engine, scf_cpu_thread *thread, size_t bra_slot);

/* Add the potentials of some sources of one order to a block of targets. */
void scf_cpu_potentials_f32(scf_cpu_engine *engine, scf_cpu_thread *thread, size_t block, int order,
                            tc_range sources);
void scf_cpu_potentials_f64(scf_cpu_engine *engine, scf_cpu_thread *thread, size_t block, int order,
                            tc_range sources);

/* The flops per second of the calling thread in a loop of multiply-adds. */
double scf_cpu_peak_f32(void);
double scf_cpu_peak_f64(void);

/* profile.c: report the tallies and the times of the tasks. Collective. */
void scf_cpu_report_profile(const scf_cpu_engine *engine, int planned_ranks);

#endif
