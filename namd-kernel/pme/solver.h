/* solver.h: PME's reciprocal part, as the cpu and cuda back ends have it in each precision. */
#ifndef MD_SOLVER_H
#define MD_SOLVER_H

#include "namd-kernel/backend/update.h"
#include "namd-kernel/pme/decomposition.h"

TC_BEGIN_DECLARATIONS

/* All calls are collective. On a CPU `stream` is NULL; on a GPU the atoms and energies lie there.
 */
typedef struct {
    void *(*create)(const md_system *system, tc_stream *stream);

    /* Take other home atoms, which will move by at most `margin`. */
    void (*load)(void *solver, const md_atoms *home, double margin);

    /* Set the local atoms' PME forces, and add to `energies` unless that is NULL. */
    void (*evaluate)(void *solver, const md_local_atoms *local, double energies[MD_ENERGIES_SIZE]);

    void (*destroy)(void *solver);
} md_pme_solver;

extern const md_pme_solver md_cpu_pme_f32, md_cpu_pme_f64, md_gpu_pme_f32, md_gpu_pme_f64;

TC_END_DECLARATIONS

#endif
