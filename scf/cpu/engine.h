/* engine.h: the state of a Fock build on the CPU, between its driver and its kernels.
 *
 * A thread takes one bra at a time. All the exchange terms of a bra fall in the rows of its two
 * shells, so the thread sums them in two small private strips. The strip of a shell with w
 * functions is its w rows of a matrix, stored as [column][w]: its block with any other shell is one
 * short run. */
#ifndef SCF_CPU_ENGINE_H
#define SCF_CPU_ENGINE_H

#include "common/simd.h"
#include "scf/backend.h"
#include "scf/pairs.h"

#include <pthread.h>

enum {
    SCF_CPU_WIDTH =
        TC_SIMD_BYTES / sizeof(float), /* a batch is one vector of floats or two of doubles */
    SCF_STRIP_PADDING = 4,             /* for the overrun of kernel/rows.h */
};

/* The density in one precision. */
typedef struct {
    void *strips; /* of all shells, one after the other */
    void *packed; /* [batch][a][b][slot] */
} scf_cpu_density;

/* The kets that one bra meets in one precision, by the first slot of each vector, in order. */
typedef struct {
    size_t count, *slots;
} scf_cpu_kets;

typedef struct {
    _Alignas(64) scf_work work;
    double *coulomb;   /* [batch][a][b][slot] */
    void *exchange[2]; /* the strips of the bra's shells, in either precision; zero between bras */
    void *bra;         /* room for its primitives */
    float *weights;    /* [slot]: a bound on the density that meets the bra and this ket */
    float *row_bounds; /* [group]: the largest density between it and either shell of the bra */
    scf_cpu_kets kets_f32, kets_f64;
} scf_cpu_thread;

typedef struct {
    scf_pairs *pairs;
    size_t n_bras, *bras; /* this rank's slots, the costliest types first */
    scf_cpu_thread *threads;
    scf_cost costs[SCF_PAIR_TYPES][SCF_PAIR_TYPES];

    /* Of the build under way. */
    scf_accuracy accuracy;
    const double *density;
    scf_cpu_density density_f32, density_f64;
    float *block_bounds;       /* [group][group]: the largest element of the density */
    float *slot_bounds;        /* the same for each slot's pair */
    float density_bound;       /* and of all */
    double *exchange;          /* strips of all shells */
    pthread_mutex_t *locks;    /* one for each of those */
    double *half_g;            /* the matrix M of pairs.h */
    double show_progress_from; /* a time; short builds leave the progress line to the SCF loop */
} scf_cpu_engine;

/* Add the quartets of a bra with the thread's list of kets to its Coulomb sums and to `exchange`.
 */
void scf_cpu_contract_f32(scf_cpu_engine *engine, scf_cpu_thread *thread, size_t bra_slot);
void scf_cpu_contract_f64(scf_cpu_engine *engine, scf_cpu_thread *thread, size_t bra_slot);

#endif
