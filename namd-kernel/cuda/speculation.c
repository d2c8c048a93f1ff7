#include "namd-kernel/cuda/speculation.h"

#include "namd-kernel/backend/list_validity.h"

/* No atom is expected to go farther in a step than this times the farthest in the step before. */
static const double STEP_GROWTH = 1.15;

bool md_gpu_speculate(md_gpu_state *state, const md_force_request *request)
{
    const double guess = STEP_GROWTH * request->validity->last_step;
    if (md_list_expires(request->validity, guess))
        return false;
    state->speculation.has_forces = true;
    state->speculation.has_pruned =
        md_pruned_list_expires(request->validity, state->pruned_at, guess);
    md_gpu_evaluate(state, request, state->speculation.has_pruned);
    return true;
}

void md_gpu_prepare_kick(md_gpu_state *state)
{
    const int n_atoms = state->local.n_atoms;
    tc_device_copy(MD_GPU_ALLOCATE(&state->arrays, state->unkicked, n_atoms), state->local.velocity,
                   n_atoms * sizeof(md_vector), state->streams[MD_GPU_MAIN]);
    state->speculation.has_kick = true;
}

static void undo_kick(md_gpu_state *state)
{
    if (state->speculation.has_kick)
        tc_device_copy(state->local.velocity, state->unkicked,
                       state->local.n_atoms * sizeof(md_vector), state->streams[MD_GPU_MAIN]);
    state->speculation.has_kick = false;
}

void md_gpu_ensure_forces(md_gpu_state *state, const md_force_request *request)
{
    const md_gpu_speculation speculation = state->speculation;
    state->speculation.has_forces = state->speculation.has_pruned = false;
    if (speculation.has_pruned)
        state->pruned_at = request->validity->path;

    const bool prunes = md_pruned_list_expires(request->validity, state->pruned_at, 0);
    if (prunes)
        state->pruned_at = request->validity->path;
    if (prunes || !speculation.has_forces) {
        undo_kick(state);
        md_gpu_evaluate(state, request, prunes);
    }
}

void md_gpu_discard_speculation(md_gpu_state *state)
{
    undo_kick(state);
    state->speculation = (md_gpu_speculation){0};
    state->pruned_at = -INFINITY;
}
