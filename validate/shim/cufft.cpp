/* The cuFFT stand-in: it checks the arguments and queues FFTW, whose layouts are the same. */
#include "cufft.h"

#include "shim.h"

#include <algorithm>
#include <fftw3.h>
#include <map>
#include <vector>

namespace
{

struct layout {
    std::vector<int> embedding;
    int stride, distance;
    size_t items; /* from the first to the last of all batches */
};

struct transform {
    std::vector<int> n;
    layout in, out;
    cufftType type;
    int batch, device;
    cudaStream_t stream;
};

std::map<cufftHandle, transform> plans;

/* Without an embedding the data is dense, whatever the stride and distance say. */
layout layout_of(std::vector<int> n, bool is_halved, const int *embedding, int stride, int distance,
                 int batch)
{
    if (is_halved)
        n.back() = n.back() / 2 + 1;
    if (embedding)
        std::copy(embedding + 1, embedding + n.size(), n.begin() + 1);
    size_t count = 1;
    for (const int extent : n)
        count *= extent;
    if (!embedding)
        return {n, 1, (int)count, count * batch};
    return {n, stride, distance, (count - 1) * stride + (size_t)(batch - 1) * distance + 1};
}

void run_once(fftwf_plan plan)
{
    fftwf_execute(plan);
    fftwf_destroy_plan(plan);
}

void run_once(fftw_plan plan)
{
    fftw_execute(plan);
    fftw_destroy_plan(plan);
}

/* `planner` is one of FFTW's plan_many functions, and `more` its sign if it takes one. */
template <typename in_type, typename out_type, typename planner_type, typename... sign>
cufftResult queue(cufftHandle handle, cufftType type, planner_type planner, in_type *in,
                  out_type *out, sign... more)
{
    SHIM_LOCK;
    if (!plans.count(handle) || plans[handle].type != type)
        return CUFFT_INVALID_PLAN;
    const transform &t = plans[handle];
    const size_t complex_bytes = max(sizeof *in, sizeof *out); /* reals too are aligned to it */
    if (((uintptr_t)in | (uintptr_t)out) % complex_bytes || ((abs(more) != 1) || ...))
        return CUFFT_INVALID_VALUE;
    shim_check_current(t.device, "a cuFFT plan");
    const bool in_place =
        (void *)in == out && t.in.embedding.back() * t.in.stride * sizeof *in ==
                                 t.out.embedding.back() * t.out.stride * sizeof *out;
    if (!in_place && shim_overlap(in, t.in.items * sizeof *in, out, t.out.items * sizeof *out))
        shim_fault("cuFFT's input and output overlap, but are not laid out alike");
    shim_check_device_range(in, t.in.items * sizeof *in, "cuFFT's input");
    shim_check_device_range(out, t.out.items * sizeof *out, "cuFFT's output");
    shim_queue(t.stream, [=] {
        run_once(planner((int)t.n.size(), t.n.data(), t.batch, in, t.in.embedding.data(),
                         t.in.stride, t.in.distance, out, t.out.embedding.data(), t.out.stride,
                         t.out.distance, more..., FFTW_ESTIMATE));
        if (!in_place &&
            (type == CUFFT_C2R || type == CUFFT_Z2D)) /* cuFFT may overwrite this input */
            memset(in, 0xff, t.in.items * sizeof *in);
    });
    return CUFFT_SUCCESS;
}

} // namespace

cufftResult cufftPlanMany(cufftHandle *plan, int rank, int *n, int *inembed, int istride, int idist,
                          int *onembed, int ostride, int odist, cufftType type, int batch)
{
    SHIM_LOCK;
    if (rank < 1 || rank > 3 || batch < 1 || *std::min_element(n, n + rank) < 1)
        return CUFFT_INVALID_SIZE;
    if ((inembed && istride < 1) || (onembed && ostride < 1))
        return CUFFT_INVALID_VALUE;
    const std::vector<int> sizes(n, n + rank);
    *plan = plans.empty() ? 1 : plans.rbegin()->first + 1;
    plans[*plan] = {
        sizes,
        layout_of(sizes, type == CUFFT_C2R || type == CUFFT_Z2D, inembed, istride, idist, batch),
        layout_of(sizes, type == CUFFT_R2C || type == CUFFT_D2Z, onembed, ostride, odist, batch),
        type,
        batch,
        shim_current_device(),
        nullptr};
    return CUFFT_SUCCESS;
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream)
{
    SHIM_LOCK;
    if (!plans.count(plan))
        return CUFFT_INVALID_PLAN;
    plans[plan].stream = stream;
    return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle plan)
{
    SHIM_LOCK;
    return plans.erase(plan) ? CUFFT_SUCCESS : CUFFT_INVALID_PLAN;
}

cufftResult cufftExecR2C(cufftHandle plan, float *in, cufftComplex *out)
{
    return queue(plan, CUFFT_R2C, fftwf_plan_many_dft_r2c, in, (fftwf_complex *)out);
}

cufftResult cufftExecC2R(cufftHandle plan, cufftComplex *in, float *out)
{
    return queue(plan, CUFFT_C2R, fftwf_plan_many_dft_c2r, (fftwf_complex *)in, out);
}

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex *in, cufftComplex *out, int direction)
{
    return queue(plan, CUFFT_C2C, fftwf_plan_many_dft, (fftwf_complex *)in, (fftwf_complex *)out,
                 direction);
}

cufftResult cufftExecD2Z(cufftHandle plan, double *in, cufftDoubleComplex *out)
{
    return queue(plan, CUFFT_D2Z, fftw_plan_many_dft_r2c, in, (fftw_complex *)out);
}

cufftResult cufftExecZ2D(cufftHandle plan, cufftDoubleComplex *in, double *out)
{
    return queue(plan, CUFFT_Z2D, fftw_plan_many_dft_c2r, (fftw_complex *)in, out);
}

cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex *in, cufftDoubleComplex *out,
                         int direction)
{
    return queue(plan, CUFFT_Z2Z, fftw_plan_many_dft, (fftw_complex *)in, (fftw_complex *)out,
                 direction);
}
