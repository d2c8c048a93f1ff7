/* boys_kernel.h: the tuned Boys function of either precision, one argument at a time. */
#ifndef BOYS_KERNEL_H
#define BOYS_KERNEL_H

/* f[n] = F_n(t) for n <= order, taken from the seeds of the Hermite recurrence in lane `place`;
 * the other lanes hold other arguments. */
void kernel_boys_f32(int order, double t, int place, double f[]);
void kernel_boys_f64(int order, double t, int place, double f[]);

#endif
