/* compiler.h: the few spellings that differ between C and CUDA. */
#ifndef TC_COMPILER_H
#define TC_COMPILER_H

#ifdef __cplusplus
#define TC_BEGIN_DECLARATIONS extern "C" {
#define TC_END_DECLARATIONS }
#else
#include <stdbool.h>
#define TC_BEGIN_DECLARATIONS
#define TC_END_DECLARATIONS
#endif

#include <stddef.h>
#include <stdint.h>

/* TC_INLINE opens a function of kernel arithmetic: it is inlined into host and device code alike.
 * TC_UNROLL stands before a loop with constant bounds whose arrays should live in registers. */
#ifdef __CUDACC__
#define TC_INLINE static __host__ __device__ __forceinline__
#ifdef __CUDA_ARCH__
#define TC_UNROLL _Pragma("unroll")
#else
#define TC_UNROLL
#endif
#elif defined(TC_CHECKING_BUILD) /* emulated or sanitized: never timed, so compile quickly */
#define TC_INLINE static inline
#define TC_UNROLL
#else
#define TC_INLINE static inline __attribute__((always_inline))
#define TC_UNROLL _Pragma("GCC unroll 128")
#endif

#define TC_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define TC_NORETURN __attribute__((noreturn))

/* Marks the declaration of something that an app's cuda/ folder defines. In a build without CUDA
 * its address is NULL; tc_run_start() never chooses the cuda back end there. */
#define TC_CUDA_ONLY __attribute__((weak))

#define TC_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define TC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TC_MAX(a, b) ((a) > (b) ? (a) : (b))
#define TC_CEIL_DIV(a, b) (((a) + (b)-1) / (b))

#endif
