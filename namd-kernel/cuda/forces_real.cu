/* The GPU's pair kernel. A thread keeps the forces on one atom of each group in registers for the
 * whole job; a cluster's forces are summed over the warp before one atomic add each, in double.
 *
 * Flops: see md_pair_flops(); per computed pair with switching 46, or 73 with PME in single.
 * Bytes: per entry of up to 256 pairs, 12, and for each of its 4 atoms 24 of position, 48 of force,
 * a real and the type. The Lennard-Jones table stays in the cache, so arithmetic is the limit. */
#include "namd-kernel/cuda/staging.cuh"
#include "namd-kernel/cuda/totals.cuh"
#include "namd-kernel/pair_terms.h"

namespace
{

/* The entries whose atoms the warp loads at once, one atom per thread. */
enum { BATCH = MD_GPU_THREADS / MD_GPU_CLUSTER };

/* As many per multiprocessor as leave a thread the registers that it needs. */
enum { RESIDENT_WARPS = TC_REAL_BITS == 32 ? 20 : 12 };

struct __align__(16) staged_atom
{
    real position[3], charge;
};

struct __align__(2 * sizeof(real)) lj_coefficients
{
    real twelve_a, six_b;
};

struct shared_stage {
    staged_atom tile[MD_GPU_TILE], batch[MD_GPU_THREADS];
    int tile_row[MD_GPU_TILE], batch_type[MD_GPU_THREADS]; /* row and column of the table */
    md_gpu_entry entries[BATCH];
};

struct kernel_input {
    md_gpu_data data;
    md_pair_constants constants;
    double cutoff;
    int first_job;
};

struct thread_sums {
    real force[MD_GPU_GROUPS][3];
    real vdw, elec, virial[MD_N_VIRIAL];
    int pairs;
};

/* The 8 threads of one member are adjacent. */
__device__ __forceinline__ int place_in_group()
{
    return (int)threadIdx.x % MD_GPU_GROUP;
}

__device__ __forceinline__ int member_of_cluster()
{
    return (int)threadIdx.x / MD_GPU_GROUP;
}

__device__ __forceinline__ void stage_tile(const md_gpu_data &data, const md_gpu_job &job,
                                           shared_stage &stage)
{
    for (int atom = (int)threadIdx.x; atom < MD_GPU_TILE; atom += MD_GPU_THREADS) {
        const int slot = job.first_slot + TC_MIN(atom, job.end - 1);
        md_stage_tile_atom(data, job, atom, stage.tile[atom].position);
        stage.tile[atom].charge = ((const real *)data.charge)[slot];
        stage.tile_row[atom] = data.type[slot] * data.n_types;
    }
}

__device__ __forceinline__ void stage_batch(const md_gpu_data &data, const md_gpu_job &job,
                                            int first, shared_stage &stage)
{
    const int thread = (int)threadIdx.x, e = thread / MD_GPU_CLUSTER;
    const int member = thread % MD_GPU_CLUSTER;
    if (first + e >= job.n_pruned)
        return;
    const md_gpu_entry entry = data.pruned[job.first_entry + first + e];
    const int slot = entry.cluster * MD_GPU_CLUSTER + member;
    md_stage_member(data, job, entry, member, stage.batch[thread].position);
    stage.batch[thread].charge = ((const real *)data.charge)[slot];
    stage.batch_type[thread] = data.type[slot];
    if (member == 0)
        stage.entries[e] = entry;
}

/* Sum a force over four threads that lie `stride` apart; the first three end with x, y and z. Each
 * step halves the components that a thread still carries, so 3 shuffles do the work of 6. */
template <int stride> __device__ __forceinline__ real sum_by_component(const real force[3])
{
    const bool odd = threadIdx.x & stride, upper = threadIdx.x & 2 * stride;
    const real xy = (odd ? force[1] : force[0]) +
                    __shfl_xor_sync(TC_FULL_WARP, odd ? force[0] : force[1], stride);
    const real z = force[2] + __shfl_xor_sync(TC_FULL_WARP, force[2], stride);
    return (upper ? z : xy) + __shfl_xor_sync(TC_FULL_WARP, upper ? xy : z, 2 * stride);
}

/* An excluded pair gets here only for its screen; a distance of 1 keeps the rest finite, and 0. */
template <md_form form, bool with_mesh>
__device__ __forceinline__ md_pair_terms pair_terms(const md_pair_constants *k, int kind, real r2,
                                                    real qq, lj_coefficients lj)
{
    const bool is_excluded = with_mesh && kind == MD_EXCLUDED;
    const md_distance d = md_distance_of(is_excluded ? 1 : r2);
    const real weight = is_excluded ? 0 : 1;
    md_pair_terms terms = md_pair(form, with_mesh || form == MD_TRUNCATED ? MD_BARE : MD_SHIFTED, k,
                                  d, qq * (kind == MD_ONE_FOUR ? k->one_four_scale : weight),
                                  md_lj_tabulated(d, weight * lj.twelve_a, weight * lj.six_b));
    if (with_mesh) {
        const md_pair_terms screen = md_screen_terms(k, r2, qq);
        terms.force_over_r += screen.force_over_r;
        terms.elec += screen.elec;
    }
    return terms;
}

template <md_form form, bool with_mesh, bool with_sums>
__device__ __forceinline__ void run_entry(const kernel_input &in, const md_gpu_job &job,
                                          const shared_stage &stage, int e, thread_sums &sums)
{
    const md_gpu_data &data = in.data;
    const md_pair_constants *k = &in.constants;
    const md_gpu_entry entry = stage.entries[e];
    const int other_slot = entry.cluster * MD_GPU_CLUSTER + member_of_cluster();
    const staged_atom other = stage.batch[e * MD_GPU_CLUSTER + member_of_cluster()];
    const lj_coefficients *column = (const lj_coefficients *)data.lj_table +
                                    stage.batch_type[e * MD_GPU_CLUSTER + member_of_cluster()];
    const unsigned kinds = entry.kinds ? data.kinds[entry.kinds - 1].of_thread[threadIdx.x] : 0;
    real reaction[3] = {0, 0, 0};

    TC_UNROLL
    for (int group = 0; group < MD_GPU_GROUPS; group++) {
        if (!(entry.groups >> group & 1))
            continue;
        const int atom = group * MD_GPU_GROUP + place_in_group(),
                  kind = (int)(kinds >> 2 * group & 3);
        const staged_atom mine = stage.tile[atom];
        const real apart[3] = {mine.position[0] - other.position[0],
                               mine.position[1] - other.position[1],
                               mine.position[2] - other.position[2]};
        const real r2 = md_norm2(apart);
        bool inside = r2 < k->c2;
        if (TC_REAL_BITS == 32 && form == MD_TRUNCATED && md_too_close_to_call(k, r2))
            inside = md_slots_within(data.position, MD_GPU_CLUSTER, job.first_slot + atom,
                                     other_slot, data.image_shift[entry.image], in.cutoff);
        if (with_sums)
            sums.pairs += inside && kind != MD_GPU_ABSENT;
        if (!inside || kind >= (with_mesh ? (int)MD_GPU_ABSENT : (int)MD_EXCLUDED))
            continue;

        const md_pair_terms terms = pair_terms<form, with_mesh>(
            k, kind, r2, mine.charge * other.charge,
            column[stage.tile_row[atom] + (kind & MD_ONE_FOUR) * data.n_types * data.n_types]);
        TC_UNROLL
        for (int axis = 0; axis < 3; axis++) {
            sums.force[group][axis] += terms.force_over_r * apart[axis];
            reaction[axis] -= terms.force_over_r * apart[axis];
        }
        if (with_sums) {
            sums.vdw += terms.vdw;
            sums.elec += terms.elec;
        }
    }

    if (with_sums)
        md_add_virial(sums.virial, other.position, reaction);
    real component = sum_by_component<1>(reaction);
    component += __shfl_xor_sync(TC_FULL_WARP, component, 4);
    if (place_in_group() < 3)
        atomicAdd(&data.force[md_slot_index(other_slot, place_in_group(), MD_GPU_CLUSTER)],
                  (double)component);
}

/* Sum the tile's forces over the 4 members; the threads of members 0 to 2 then add x, y and z. */
template <bool with_sums>
__device__ __forceinline__ void add_tile_forces(const md_gpu_data &data, const md_gpu_job &job,
                                                const shared_stage &stage, thread_sums &sums)
{
    TC_UNROLL
    for (int group = 0; group < MD_GPU_GROUPS; group++) {
        const int atom = group * MD_GPU_GROUP + place_in_group(), axis = member_of_cluster();
        if (with_sums)
            md_add_virial(sums.virial, stage.tile[atom].position, sums.force[group]);
        const real component = sum_by_component<MD_GPU_GROUP>(sums.force[group]);
        if (axis < 3 && atom >= job.begin && atom < job.end)
            atomicAdd(&data.force[md_slot_index(job.first_slot + atom, axis, MD_GPU_CLUSTER)],
                      (double)component);
    }
}

template <md_form form, bool with_mesh, bool with_sums>
__global__ void __launch_bounds__(MD_GPU_THREADS, RESIDENT_WARPS)
    run_jobs(const __grid_constant__ kernel_input in, double *totals)
{
    __shared__ shared_stage stage;
    const md_gpu_job job = in.data.jobs[in.first_job + blockIdx.x];
    if (job.n_pruned == 0)
        return;
    stage_tile(in.data, job, stage);

    thread_sums sums = {};
    for (int first = 0; first < job.n_pruned; first += BATCH) {
        stage_batch(in.data, job, first, stage);
        __syncwarp();
        for (int e = 0; e < TC_MIN((int)BATCH, job.n_pruned - first); e++)
            run_entry<form, with_mesh, with_sums>(in, job, stage, e, sums);
        __syncwarp();
    }

    add_tile_forces<with_sums>(in.data, job, stage, sums);
    if (with_sums) {
        md_add_over_warp(&totals[MD_SUM_VDW], sums.vdw);
        md_add_over_warp(&totals[MD_SUM_ELEC], sums.elec);
        md_add_over_warp(&totals[MD_SUM_PAIRS], sums.pairs);
        TC_UNROLL
        for (int c = 0; c < MD_N_VIRIAL; c++)
            md_add_over_warp(&totals[MD_SUM_VIRIAL + c], sums.virial[c]);
    }
}

template <md_form form>
void launch(const kernel_input &in, int n_jobs, double *sums, tc_stream *stream)
{
    const auto kernel = in.constants.n_screen_terms
                            ? sums ? run_jobs<form, true, true> : run_jobs<form, true, false>
                        : sums ? run_jobs<form, false, true>
                               : run_jobs<form, false, false>;
    TC_LAUNCH(kernel, n_jobs, MD_GPU_THREADS, 0, stream, in, sums);
}

} // namespace

void TC_REAL_NAME(md_gpu_forces)(const md_gpu_data *data, const md_pair_model *model, int first_job,
                                 int n_jobs, double *sums, tc_stream *stream)
{
    const kernel_input in = {*data, md_pair_constants_of(model), model->cutoff, first_job};
    if (n_jobs == 0)
        return;
    if (model->form == MD_SWITCHED)
        launch<MD_SWITCHED>(in, n_jobs, sums, stream);
    else if (model->form == MD_FORCE_SWITCHED)
        launch<MD_FORCE_SWITCHED>(in, n_jobs, sums, stream);
    else
        launch<MD_TRUNCATED>(in, n_jobs, sums, stream);
}
