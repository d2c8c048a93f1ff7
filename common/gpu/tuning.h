/* tuning.h: the fastest of a kernel's launch shapes or variants, timed on first use and cached by
 * device and size. A missing, stale or damaged cache only costs time; docs/gpu.md describes it. */
#ifndef TC_TUNING_H
#define TC_TUNING_H

#include "common/gpu/device.h"

TC_BEGIN_DECLARATIONS

/* Queue the work once in the given variant. It is called several times for each, so it must do no
 * harm when repeated, and must not communicate: other ranks may have the answer cached. */
typedef void tc_trial(void *context, int variant);

/* The variant, from 0, that is fastest on the current device. `name` and `size` together identify
 * the work, precision included. A repeated call takes under a microsecond, and any thread may call.
 * TERCET_VARIANT=N in the environment makes the answer N modulo `n_variants`. */
int tc_tune(const char *name, size_t size, int n_variants, tc_trial *trial, void *context,
            tc_stream *stream);

TC_END_DECLARATIONS

#ifdef __cplusplus
/* The same with a lambda: tc_tune("stencil32", n, 3, stream, [&](int variant) { ... }). */
template <typename lambda>
int tc_tune(const char *name, size_t size, int n_variants, tc_stream *stream, lambda trial)
{
    return tc_tune(
        name, size, n_variants, [](void *call, int variant) { (*(lambda *)call)(variant); }, &trial,
        stream);
}
#endif

#endif
