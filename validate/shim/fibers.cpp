/* Fibers, one per CUDA thread of a block. They are made with ucontext, but switch with the
 * compiler's own jumps, which need no system call. Only one runs at a time. */
#include "shim.h"

#include <sys/mman.h>
#include <ucontext.h>

#ifndef __has_feature /* clang's way to tell */
#define __has_feature(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(...) (void)0
#define __sanitizer_finish_switch_fiber(...) (void)0
#endif

/* A GPU thread has at most 512 KiB of local memory. */
static const size_t STACK_BYTES = 1 << 20, GUARD_BYTES = 64 << 10;

struct shim_fiber {
    void *resume_point[5];
    const void *stack;
    size_t stack_bytes;
    void *sanitizer_state;
    void (*body)();
    bool started;
};

static shim_fiber scheduler, *running;

__attribute__((noinline, no_sanitize_address)) static void jump_to(shim_fiber *to)
{
    if (to->started)
        __builtin_longjmp(to->resume_point, 1);
}

static void enter()
{
    __sanitizer_finish_switch_fiber(nullptr, &scheduler.stack, &scheduler.stack_bytes);
    running->body();
}

__attribute__((noinline, no_sanitize_address)) static void start(shim_fiber *fiber)
{
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {const_cast<void *>(fiber->stack), 0, fiber->stack_bytes};
    makecontext(&context, enter, 0);
    fiber->started = true;
    setcontext(&context);
}

__attribute__((noinline, no_sanitize_address)) static void switch_fiber(shim_fiber *from,
                                                                        shim_fiber *to)
{
    if (__builtin_setjmp(from->resume_point))
        return;
    jump_to(to);
    start(to);
}

shim_fiber *shim_fiber_create(void (*body)())
{
    char *guard = (char *)mmap(nullptr, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED || mprotect(guard, GUARD_BYTES, PROT_NONE) != 0)
        shim_fault("no memory for a thread's stack");
    /* Stacks of one size would all fall into the same few sets of the cache. */
    static size_t n_made;
    const size_t stagger = n_made++ % 128 * 320;
    return new shim_fiber{{}, guard + GUARD_BYTES, STACK_BYTES - stagger, nullptr, body, false};
}

void shim_fiber_resume(shim_fiber *fiber)
{
    running = fiber;
    scheduler.started = true;
    __sanitizer_start_switch_fiber(&scheduler.sanitizer_state, fiber->stack, fiber->stack_bytes);
    switch_fiber(&scheduler, fiber);
    __sanitizer_finish_switch_fiber(scheduler.sanitizer_state, nullptr, nullptr);
}

void shim_fiber_pause()
{
    shim_fiber *self = running;
    __sanitizer_start_switch_fiber(&self->sanitizer_state, scheduler.stack, scheduler.stack_bytes);
    switch_fiber(self, &scheduler);
    __sanitizer_finish_switch_fiber(self->sanitizer_state, &scheduler.stack,
                                    &scheduler.stack_bytes);
}
