/* backend.h: the operations that each back end provides. All are collective, and each times its own
 * phases. */
#ifndef MD_BACKEND_H
#define MD_BACKEND_H

#include "common/base/counts.h"
#include "namd-kernel/backend/update.h"
#include "namd-kernel/domain/domain.h"
#include "namd-kernel/system/energies.h"

typedef struct {
    const md_system *system;
    bool all_double;
    double list_radius;   /* of the halo and the pair list: the cutoff plus the skin */
    double pruned_radius; /* of the pruned list that a GPU's kernel runs over */
} md_problem;

/* Until an atom is this far from where it was listed, no pair can be missed. */
static inline double md_half_skin(const md_problem *problem)
{
    return (problem->list_radius - problem->system->model.cutoff) / 2;
}

static inline bool md_problem_prunes(const md_problem *problem)
{
    return problem->pruned_radius < problem->list_radius;
}

/* Each list is wider by this factor, so that rounding cannot lose a pair right at its radius. */
#define MD_LIST_SLACK (1 + 1e-4)

typedef struct md_list_validity md_list_validity;

/* The time that the pair kernel has taken, and in how many evaluations. */
typedef struct {
    double seconds, n_evaluations;
} md_pair_timing;

/* What one evaluation of the forces is to compute. */
typedef struct {
    bool with_pme, with_energies;
    double *energies; /* gets this rank's share if `with_energies`, by the next collect_stats() */
    const md_list_validity *validity;
    md_pair_timing *timing; /* is added to, by the end of the next read() */
} md_force_request;

/* The pair kernel runs in three passes, to overlap the halo exchange. Half of the home atoms' pairs
 * run while the positions are sent, then the pairs with imported atoms, and the other half while
 * the forces return. Without a halo all pairs run in the early pass. */
typedef enum { MD_PASS_EARLY, MD_PASS_IMPORTED, MD_PASS_LATE, MD_N_PASSES } md_pass;

typedef struct {
    /* Whether compute_forces() and update() only queue their work. */
    bool is_asynchronous;

    /* The system must outlast the result. */
    void *(*create)(const md_problem *problem);

    /* Take the domain's atoms in place of any others, and list their pairs and bonded terms. The
     * domain must stay as it is until the next load(), and its velocities may change. Returns an
     * estimate of this rank's work per step. */
    double (*load)(void *state, const md_domain *domain);

    /* Rebuild the pair list for the atoms that are loaded. False means that nothing was done, and
     * that the caller must repartition the atoms and load them. */
    bool (*try_relist)(void *state);

    /* Compute the forces, halo exchange included, and keep them. */
    void (*compute_forces)(void *state, const md_force_request *request);

    void (*update)(void *state, const md_update *update);

    /* Wait for this rank's statistics of the updates since the last call. `next`, unless it is
     * NULL, is the request that compute_forces() will get next; the back end may start on it. */
    void (*collect_stats)(void *state, double stats[MD_N_STATS], const md_force_request *next);

    /* Copy out the home atoms' vectors, in the domain's order; any array may be NULL. */
    void (*read)(void *state, md_vector position[], md_vector velocity[], md_vector force[]);

    void (*destroy)(void *state);
} md_backend;

extern const md_backend md_reference_backend, md_cpu_backend;
extern const md_backend md_cuda_backend TC_CUDA_ONLY;

/* The try_relist() of a back end that gains nothing by keeping its atoms. */
static inline bool md_never_relist(void *state)
{
    (void)state;
    return false;
}

/* The name of the pair kernel's timer. */
static inline const char *md_pair_phase(const md_force_request *request)
{
    return request->with_energies ? "nonbonded_energies" : "nonbonded";
}

/* The name of an evaluation in the report's counts and plans. The unit of work is a home atom. */
static inline const char *md_step_kind(bool with_pme)
{
    return with_pme ? "forces_with_mesh" : "forces";
}

/* A back end calls this after each evaluation, which it began with tc_step_begin(). */
static inline void md_count_evaluation(const md_force_request *request, int n_home_atoms)
{
    tc_step_end(md_step_kind(request->with_pme), n_home_atoms);
    request->timing->n_evaluations++;
}

#endif
