/* speculation.h: start on the forces before the host knows that the pair list still holds.
 *
 * The displacements of a drift take a while to reach the host, and the GPU would idle meanwhile. So
 * the next forces are queued right behind the drift, if the step before suggests that the list will
 * hold. If it does not, they are computed again. Speculating is harmless even if the atoms have
 * gone too far for the list, or have blown up.
 *
 * If the host needs the sums of the kick after those forces before it can begin another step, that
 * kick is queued too, and one wait brings the statistics of both. It is undone with the forces. */
#ifndef MD_CUDA_SPECULATION_H
#define MD_CUDA_SPECULATION_H

#include "namd-kernel/cuda/state.h"

/* After the drift has been queued: queue the forces too if they are likely to be right, and return
 * whether they are. */
bool md_gpu_speculate(md_gpu_state *state, const md_force_request *request);

/* Before the kick that follows such forces is queued: keep the velocities. */
void md_gpu_prepare_kick(md_gpu_state *state);

/* Once the drift's displacements are known: queue the forces, unless the speculation was right. */
void md_gpu_ensure_forces(md_gpu_state *state, const md_force_request *request);

/* Before the pair list is rebuilt. */
void md_gpu_discard_speculation(md_gpu_state *state);

#endif
