/* cufft.h: stands in for the cuFFT calls that Tercet makes. */
#ifndef SHIM_CUFFT_H
#define SHIM_CUFFT_H

#include "cuda_runtime.h"

typedef int cufftHandle;
typedef float2 cufftComplex;
typedef double2 cufftDoubleComplex;
enum cufftResult {
    CUFFT_SUCCESS = 0,
    CUFFT_INVALID_PLAN = 1,
    CUFFT_INVALID_VALUE = 4,
    CUFFT_INVALID_SIZE = 8
};
enum cufftType { CUFFT_R2C, CUFFT_C2R, CUFFT_C2C, CUFFT_D2Z, CUFFT_Z2D, CUFFT_Z2Z };
enum { CUFFT_FORWARD = -1, CUFFT_INVERSE = 1 };

cufftResult cufftPlanMany(cufftHandle *plan, int rank, int *n, int *inembed, int istride, int idist,
                          int *onembed, int ostride, int odist, cufftType type, int batch);
cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream);
cufftResult cufftDestroy(cufftHandle plan);

cufftResult cufftExecR2C(cufftHandle plan, float *in, cufftComplex *out);
cufftResult cufftExecC2R(cufftHandle plan, cufftComplex *in, float *out);
cufftResult cufftExecC2C(cufftHandle plan, cufftComplex *in, cufftComplex *out, int direction);
cufftResult cufftExecD2Z(cufftHandle plan, double *in, cufftDoubleComplex *out);
cufftResult cufftExecZ2D(cufftHandle plan, cufftDoubleComplex *in, double *out);
cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex *in, cufftDoubleComplex *out,
                         int direction);

#endif
