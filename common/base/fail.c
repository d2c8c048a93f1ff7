#include "common/base/fail.h"

#include "common/base/claim.h"
#include "common/base/memory.h"
#include "common/base/paths.h"
#include "common/base/progress.h"
#include "common/base/ranks.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { SECONDS_FOR_OTHERS_TO_FAIL = 10, MESSAGE_BYTES = 8192 };

static tc_fail_listener listener;
static _Thread_local bool others_wait; /* in tc_root_end() */

void tc_fail_listen(tc_fail_listener new_listener)
{
    listener = new_listener;
}

void tc_print_error(const char *message)
{
    if (tc_rank() != 0)
        return;
    tc_progress_clear();
    fflush(stdout);
    fprintf(stderr, "%s: error: %s\n", program_invocation_short_name, message);
}

void tc_fail_alone(tc_exit_status status, const char *message)
{
    tc_output_discard();
    fflush(stdout);
    fprintf(stderr, "%s: error: rank %d: %s\n", program_invocation_short_name, tc_rank(), message);
    if (listener.failed)
        listener.failed(status, message);
    tc_claims_release();
    usleep(200000); /* the launcher drops output that it has not yet passed on */
    tc_ranks_abort(status);
}

void tc_fail(tc_exit_status status, const char *format, ...)
{
    static atomic_flag failing = ATOMIC_FLAG_INIT;
    static _Thread_local bool is_this_thread;
    if (is_this_thread) /* the report of a failure has failed too */
        tc_ranks_abort(status);
    is_this_thread = true;
    while (atomic_flag_test_and_set(&failing))
        pause(); /* another thread is ending the job */

    static char message[MESSAGE_BYTES]; /* not allocated: the fault may be a lack of memory */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    if (others_wait)
        tc_broadcast(&status, sizeof status, 0);
    tc_output_discard();
    if (tc_barrier_timed(SECONDS_FOR_OTHERS_TO_FAIL)) {
        tc_print_error(message);
        if (tc_rank() == 0 && listener.failed)
            listener.failed(status, message);
        tc_claims_release();
        tc_ranks_stop();
        fflush(NULL);
        tc_ranks_exit(status);
    }
    tc_fail_alone(status, message);
}

void tc_fail_if_any(bool failed, tc_exit_status status, const char *format, ...)
{
    const int lowest = tc_ranks_first(failed);
    if (lowest < 0)
        return;

    va_list arguments;
    va_start(arguments, format);
    const char *message = tc_rank() == lowest ? tc_format_list(format, arguments) : NULL;
    va_end(arguments);
    tc_fail(status, "%s", tc_broadcast_text(message, lowest));
}

bool tc_root_begin(void)
{
    return others_wait = tc_rank() == 0;
}

void tc_root_end(void)
{
    tc_exit_status status = TC_EXIT_DONE;
    others_wait = false;
    tc_broadcast(&status, sizeof status, 0);
    if (status != TC_EXIT_DONE)
        tc_fail(status, "rank 0 has failed");
}

void tc_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = tc_format_list(format, arguments);
    va_end(arguments);
    if (listener.warned)
        listener.warned(message);
    if (tc_rank() == 0) {
        tc_progress_clear();
        fprintf(stderr, "%s: warning: %s\n", program_invocation_short_name, message);
    }
    free(message);
}
