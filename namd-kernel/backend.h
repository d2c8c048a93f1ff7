/* backend.h: the operations that each back end provides. All are collective, and each times its own
 * phases. */
#ifndef MD_BACKEND_H
#define MD_BACKEND_H

#include "namd-kernel/domain.h"
#include "namd-kernel/move.h"
#include "namd-kernel/sums.h"

typedef struct {
    const md_system *system;
    bool all_double;
    double list_radius;   /* of the halo and the pair list */
    double pruned_radius; /* of the list that a GPU's kernel runs over */
} md_problem;

/* Until an atom is this far from where it was listed, no pair can be missed. */
static inline double md_free_path(const md_problem *problem)
{
    return (problem->list_radius - problem->system->model.cutoff) / 2;
}

static inline bool md_problem_prunes(const md_problem *problem)
{
    return problem->pruned_radius < problem->list_radius;
}

/* Rounding could lose a pair that lies right at the radius of a list, so each is this much wider.
 */
#define MD_LIST_SLACK (1 + 1e-4)

typedef struct {
    bool with_mesh, with_sums;
    bool prunes;          /* a GPU must first renew its pruned list */
    double *pair_seconds; /* gains the time of the pairs, by the end of the next read() */
} md_request;

/* The pairs of home atoms hide the halo's messages: half run while positions travel, half while
 * forces return. Without a halo all run in the early pass. */
typedef enum { MD_PASS_EARLY, MD_PASS_IMPORTED, MD_PASS_LATE, MD_N_PASSES } md_pass;

typedef struct {
    /* The system must outlast the result. */
    void *(*create)(const md_problem *problem);

    /* Take the domain's atoms in place of any others, and list their pairs and terms. The domain
     * must stay as it is until the next load(), and its velocities may change. Returns this rank's
     * work per step. */
    double (*load)(void *state, const md_domain *domain);

    /* Compute the forces, halo exchange included, and keep them. `sums` gets this rank's share if
     * the request is for them. */
    void (*evaluate)(void *state, const md_request *request, double sums[MD_N_SUMS]);

    /* Unless it is NULL, `tally` gets this rank's share of all moves since the last that had it. */
    void (*move)(void *state, const md_move *move, double tally[MD_N_TALLIES]);

    /* Copy out the home atoms' vectors, in the domain's order; any array may be NULL. */
    void (*read)(void *state, md_vector position[], md_vector velocity[], md_vector force[]);

    void (*destroy)(void *state);

    /* Only a GPU has these two. The first lists the pairs anew with no help from the host; it needs
     * all atoms on one rank. */
    void (*relist)(void *state);

    /* A GPU only queues evaluations and moves. Each tally, and with it the sums before it, arrives
     * by this call, which does not wait for what was queued later. An evaluation in between is
     * harmless even if the atoms have gone too far for the lists, or have blown up. */
    void (*await_tally)(void *state);
} md_backend;

extern const md_backend md_reference_backend, md_cpu_backend;
extern const md_backend md_cuda_backend TC_CUDA_ONLY;

static inline const char *md_pair_phase(const md_request *request)
{
    return request->with_sums ? "nonbonded_energies" : "nonbonded";
}

#endif
