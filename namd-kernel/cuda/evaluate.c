/* One evaluation of the forces. On one rank the host waits for nothing here. On several it waits
 * for each message, and the GPU has pairs to work on meanwhile. */
#include "common/base/timers.h"
#include "common/gpu/tuning.h"
#include "namd-kernel/cuda/state.h"
#include "namd-kernel/system/nonbonded_tables.h"

static const int WARPS_PER_JOB[] = {4, 2};

static double *energies_for(const md_gpu_state *state, const md_force_request *request)
{
    return request->with_energies ? state->totals[state->turn] : NULL;
}

static void run_pairs(const md_gpu_state *state, const md_force_request *request, bool prunes,
                      md_pass pass)
{
    const md_problem *problem = &state->problem;
    const md_gpu_data *data = &state->lists.data;
    const int *n_jobs = state->lists.sizes->n_jobs;
    const int n_late = state->positions_out ? n_jobs[MD_GPU_HOME] / 2 : 0;
    const md_gpu_jobs jobs[MD_N_PASSES] = {{MD_GPU_HOME, n_late, n_jobs[MD_GPU_HOME] - n_late},
                                           {MD_GPU_IMPORTS, 0, n_jobs[MD_GPU_IMPORTS]},
                                           {MD_GPU_HOME, 0, n_late}};
    tc_stream *stream = state->streams[MD_GPU_MAIN];
    if (prunes && md_problem_prunes(problem))
        md_gpu_prune(data, jobs[pass], problem->pruned_radius * MD_LIST_SLACK, stream);
    (problem->all_double ? md_gpu_forces_f64 : md_gpu_forces_f32)(
        data, &problem->system->model, jobs[pass], state->warps_per_job,
        energies_for(state, request), stream);
}

static void try_shape(void *context, int variant)
{
    md_gpu_state *state = context;
    state->warps_per_job = WARPS_PER_JOB[variant];
    run_pairs(state, &(md_force_request){0}, true, MD_PASS_EARLY);
}

void md_gpu_tune(md_gpu_state *state)
{
    tc_stream *stream = state->streams[MD_GPU_MAIN];
    md_gpu_fill_slots(&state->lists.data, MD_GPU_HOME, &state->local, NULL, stream);
    state->warps_per_job = WARPS_PER_JOB[tc_tune(
        state->problem.all_double ? "md_pairs64" : "md_pairs32", state->local.n_atoms,
        TC_COUNT(WARPS_PER_JOB), try_shape, state, stream)];
}

static void branch_off(const md_gpu_state *state, int side)
{
    tc_stream_follow(state->streams[side], state->streams[MD_GPU_MAIN], state->handover);
}

static void join(const md_gpu_state *state, int side)
{
    tc_stream_follow(state->streams[MD_GPU_MAIN], state->streams[side], state->handover);
}

static void run_bonded(md_gpu_state *state, const md_force_request *request)
{
    tc_stream *stream = state->streams[MD_GPU_BONDED];
    md_gpu_clock_start(&state->clocks[MD_GPU_BONDED], "bonded", NULL, stream);
    md_gpu_bonded(&state->terms, &state->local, energies_for(state, request), stream);
    md_gpu_clock_stop(&state->clocks[MD_GPU_BONDED], stream);
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++)
        tc_timer_count("bonded", (double)state->terms.terms[kind].count * md_term_flops(kind), 0);
}

static void run_pme(md_gpu_state *state, const md_force_request *request)
{
    if (!request->with_pme)
        return;
    tc_stream *stream = state->streams[MD_GPU_PME];
    md_gpu_clock_start(&state->clocks[MD_GPU_PME], "pme", NULL, stream);
    state->solver->evaluate(state->pme, &state->local, energies_for(state, request));
    md_gpu_clock_stop(&state->clocks[MD_GPU_PME], stream);
}

static void run_alone(md_gpu_state *state, const md_force_request *request, bool prunes)
{
    branch_off(state, MD_GPU_BONDED);
    run_pairs(state, request, prunes, MD_PASS_EARLY);
    run_pme(state, request);
    run_bonded(state, request);
}

static void run_with_halo(md_gpu_state *state, const md_force_request *request, bool prunes)
{
    const md_local_atoms *local = &state->local;
    const md_halo *halo = &state->topology.halo;
    const size_t import_bytes = halo->imports.count * sizeof(md_vector);
    tc_stream *stream = state->streams[MD_GPU_MAIN];
    md_gpu_pack(tc_exchange_send_buffer(state->positions_out, 0), local->position,
                state->export_atom, state->export_shift, halo->n_exports, stream);
    tc_exchange_begin(state->positions_out, stream);
    run_pairs(state, request, prunes, MD_PASS_EARLY);
    tc_exchange_end(state->positions_out, stream);
    tc_device_copy(local->position + local->n_atoms,
                   tc_exchange_receive_buffer(state->positions_out, 0), import_bytes, stream);

    branch_off(state, MD_GPU_BONDED);
    run_bonded(state, request);
    md_gpu_fill_slots(&state->lists.data, MD_GPU_IMPORTS, local, NULL, stream);
    run_pairs(state, request, prunes, MD_PASS_IMPORTED);
    md_gpu_empty_slots(&state->lists.data, MD_GPU_IMPORTS, local, stream);
    join(state, MD_GPU_BONDED);

    tc_device_copy(tc_exchange_send_buffer(state->forces_back, 0), local->force + local->n_atoms,
                   import_bytes, stream);
    tc_exchange_begin(state->forces_back, stream);
    run_pairs(state, request, prunes, MD_PASS_LATE);
    run_pme(state, request);
    tc_exchange_end(state->forces_back, stream);
    md_gpu_add_returned(local->force, tc_exchange_receive_buffer(state->forces_back, 0),
                        state->export_atom, halo->n_exports, stream);
}

void md_gpu_evaluate(md_gpu_state *state, const md_force_request *request, bool prunes)
{
    const md_gpu_data *data = &state->lists.data;
    const char *phase = md_pair_phase(request);
    tc_stream *stream = state->streams[MD_GPU_MAIN];
    tc_step_begin();
    md_gpu_clock_start(&state->clocks[MD_GPU_MAIN], phase, &request->timing->seconds, stream);
    md_gpu_fill_slots(data, MD_GPU_HOME, &state->local, energies_for(state, request), stream);
    if (request->with_pme)
        branch_off(state, MD_GPU_PME);
    (state->positions_out ? run_with_halo : run_alone)(state, request, prunes);
    md_gpu_empty_slots(data, MD_GPU_HOME, &state->local, stream);
    md_gpu_clock_stop(&state->clocks[MD_GPU_MAIN], stream);
    join(state, MD_GPU_BONDED);
    if (request->with_pme)
        join(state, MD_GPU_PME);
    if (request->with_energies)
        state->energies_destination = request->energies;
    md_count_evaluation(request, state->local.n_atoms);

    enum { BYTES_PER_PAIR = 2 }; /* an entry takes 344, and has some 150 pairs */
    const double flops = md_pair_flops(
        &state->problem.system->model, false,
        state->problem.all_double ? MD_POLYNOMIALS : MD_ALL_IN_PIECES, request->with_energies);
    tc_timer_count(phase, state->computed_pairs * flops, state->computed_pairs * BYTES_PER_PAIR);
}
