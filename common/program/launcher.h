/* launcher.h: a launcher that does not speak to this MPI library starts N separate one-rank copies,
 * and nothing complains. For run.c. */
#ifndef TC_LAUNCHER_H
#define TC_LAUNCHER_H

/* Once MPI runs: end such a copy as bad input. The first of them gives the advice. */
void tc_launcher_check(void);

#endif
