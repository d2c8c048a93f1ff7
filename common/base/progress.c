#include "common/base/progress.h"

#include "common/base/fail.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const double QUIET_SECONDS = 1, BAR_SECONDS = 0.1, LOG_SECONDS = 10;
static const char FULL_BAR[] = "####################";
enum { BAR_WIDTH = sizeof FULL_BAR - 1, FRAME_WIDTH = 9 };

static double next_due; /* 0 until the first call */
static bool bar_shown;

static void draw_bar(double fraction, const char *text)
{
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    const int width = (window.ws_col ? window.ws_col : 80) - BAR_WIDTH - FRAME_WIDTH;
    fprintf(stderr, "\r[%-*.*s] %3.0f%% %.*s\033[K", BAR_WIDTH, (int)(fraction * BAR_WIDTH),
            FULL_BAR, 100 * fraction, TC_MAX(width, 0), text);
    bar_shown = true;
}

void tc_progress(double fraction, const char *format, ...)
{
    if (tc_rank() != 0)
        return;
    const double now = tc_now();
    if (next_due == 0)
        next_due = now + QUIET_SECONDS;
    if (now < next_due)
        return;

    char text[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fraction = fmin(fmax(fraction, 0), 1);
    const bool terminal = isatty(STDERR_FILENO);
    if (terminal)
        draw_bar(fraction, text);
    else if (fprintf(stderr, "progress: %3.0f%% %s\n", 100 * fraction, text) < 0 && errno == EPIPE)
        tc_fail(TC_EXIT_FAILED, "cannot write the log: its reader has gone");
    next_due = now + (terminal ? BAR_SECONDS : LOG_SECONDS);
}

void tc_progress_clear(void)
{
    if (bar_shown)
        fputs("\r\033[K", stderr);
    bar_shown = false;
}
