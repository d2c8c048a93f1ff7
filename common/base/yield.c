/* Let a rank that waits for a message give up its core, by symbol interposition. An MPI library
 * over UCX polls ucp_worker_progress() and never yields, so with more ranks than cores one global
 * sum takes milliseconds. This definition overrides UCX's own, and so also serves the waits inside
 * HDF5. With any other MPI nothing calls it. */
#include <dlfcn.h>
#include <sched.h>

enum { IDLE_POLLS_BEFORE_YIELD = 32 };

unsigned ucp_worker_progress(void *worker);

unsigned ucp_worker_progress(void *worker)
{
    static _Thread_local unsigned (*poll_ucx)(void *);
    static _Thread_local unsigned idle_polls;
    if (!poll_ucx)
        poll_ucx = (unsigned (*)(void *))dlsym(RTLD_NEXT, "ucp_worker_progress");

    const unsigned n_events = poll_ucx(worker);
    idle_polls = n_events ? 0 : idle_polls + 1;
    if (idle_polls == IDLE_POLLS_BEFORE_YIELD) {
        idle_polls = 0;
        sched_yield();
    }
    return n_events;
}
