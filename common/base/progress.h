/* progress.h: show that long work is going on: a bar on a terminal, plain lines in a batch log.
 * Rank 0 prints, on standard error, and only once the work has taken a while. Main thread only;
 * not collective, and cheap enough for every iteration. */
#ifndef TC_PROGRESS_H
#define TC_PROGRESS_H

#include "common/base/compiler.h"

TC_BEGIN_DECLARATIONS

/* `fraction` is the part done, from 0 to 1; the text says where the work stands. */
void tc_progress(double fraction, const char *format, ...) TC_PRINTF(2);

/* Take the bar off the terminal. The report and error messages do this before they print. */
void tc_progress_clear(void);

TC_END_DECLARATIONS

#endif
