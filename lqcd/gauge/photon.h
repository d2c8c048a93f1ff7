/* photon.h: this rank's part of a U(1) field: an angle per link, with the coupling e inside. All
 * calls are collective. */
#ifndef LQ_PHOTON_H
#define LQ_PHOTON_H

#include "lqcd/gauge/gauge.h"

typedef struct {
    const lq_lattice *lattice;
    double (*angle)[LQ_DIMS]; /* by site; free it with free() */
} lq_photon;

/* MILC's U(1) format. A file of another lattice, or with any other fault, is bad input. */
lq_photon lq_photon_read(const lq_lattice *lattice, const char *path);
void lq_photon_write(const lq_photon *photon, const char *path);

/* A quenched, non-compact field in Feynman gauge, without the modes of zero spatial momentum
 * (QED_L; Hayakawa and Uno, Prog. Theor. Phys. 120, 413, 2008), for e^2 = 4 pi alpha. It is rounded
 * to 32 bits as a file would be, and does not depend on the ranks. */
lq_photon lq_photon_generate(const lq_lattice *lattice, double alpha, long seed);

/* The means of the cosines of its plaquettes. */
lq_gauge_means lq_photon_measure(const lq_photon *photon);

/* A new field: exp(i charge A) U, with U = 1 if `gauge` is NULL. */
lq_gauge *lq_charged_gauge(const lq_gauge *gauge, const lq_photon *photon, double charge);

#endif
