/* backend.h: the operations that each back end provides. All are collective, and each times its own
 * phases. */
#ifndef MD_BACKEND_H
#define MD_BACKEND_H

#include "namd-kernel/backend/piston_step.h"
#include "namd-kernel/backend/update.h"
#include "namd-kernel/domain/domain.h"
#include "namd-kernel/system/energies.h"

typedef struct {
    const md_system *system;
    bool all_double;
    double list_radius;   /* of the halo and the pair list: the cutoff plus the skin */
    double pruned_radius; /* of the pruned list that a GPU's kernel runs over */
    int mesh_ranks[2];    /* that share PME's transforms, along x and y */
    double mesh_share;    /* of the steps that compute PME */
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
    bool with_virial;   /* true with the energies */
    double pair_weight; /* the factor on the pairs' forces, but not on their virial; 0 skips them */
    double *energies;   /* gets this rank's share if `with_virial`, by the next collect_stats() */
    const md_list_validity *validity;
    md_pair_timing *timing; /* is added to, by the end of the next read() */
} md_force_request;

/* What follows a drift, so that a back end may start on it before the drift's statistics are in. */
typedef struct {
    const md_force_request *forces; /* that compute_forces() will get; or NULL */
    const md_update *kick; /* that update() will get then, with collect_stats() after it; or NULL */
} md_next_work;

/* The pair kernel runs in three passes, to overlap the halo exchange. Half of the home atoms' pairs
 * run while the positions are sent, then the pairs with imported atoms, and the other half while
 * the forces return. Without a halo all pairs run in the early pass. */
typedef enum { MD_PASS_EARLY, MD_PASS_IMPORTED, MD_PASS_LATE, MD_N_PASSES } md_pass;

/* What building the lists has found. */
typedef struct {
    double work; /* this rank's per step, in computed pairs */
    int n_atoms, n_imports;
    bool lacks_atoms; /* for its bonded terms; the halo must then be widened */
} md_load;

typedef struct {
    /* Whether compute_forces() and update() only queue their work. */
    bool is_asynchronous;

    /* The system must outlast the result. */
    void *(*create)(const md_problem *problem);

    /* Take the domain's atoms in place of any others, and list their pairs and bonded terms. The
     * back end keeps the domain until the next load(), and may change it. */
    md_load (*load)(void *state, md_domain *domain);

    /* Let the atoms migrate by the domain's partition, and list them again. Without this the caller
     * reads the atoms, does that on the host, and loads them. */
    md_load (*renew)(void *state);

    /* A back end that renews also reorders its atoms. This brings the domain's ids, images and
     * groups up to date, and leaves its vectors undefined. */
    void (*identify)(void *state);

    /* Take the system's cell anew, before the drift that scales the atoms. NULL if the back end
     * keeps nothing that depends on it. */
    void (*follow_cell)(void *state);

    /* Between an update that sums the motion and the next drift, on one rank: close and open the
     * piston's step, and scale the back end's cell. That drift is then scaled by the outcome too,
     * or skipped if it has a fault. `outcome` is set by the next collect_stats(). May be NULL. */
    void (*move_piston)(void *state, const md_piston_step *step, md_piston_outcome *outcome);

    /* Compute the forces, halo exchange included, and keep them. */
    void (*compute_forces)(void *state, const md_force_request *request);

    void (*update)(void *state, const md_update *update);

    /* Wait for this rank's statistics of the updates since the last call. */
    void (*collect_stats)(void *state, double stats[MD_N_STATS], md_next_work next);

    /* Copy out the home atoms' vectors, in the domain's order; any array may be NULL. */
    void (*read)(void *state, md_vector position[], md_vector velocity[], md_vector force[]);

    void (*destroy)(void *state);
} md_backend;

extern const md_backend md_reference_backend, md_cpu_backend;
extern const md_backend md_cuda_backend TC_CUDA_ONLY;

/* The name of the pair kernel's timer. */
static inline const char *md_pair_phase(const md_force_request *request)
{
    return request->with_energies ? "nonbonded_energies" : "nonbonded";
}

#endif
