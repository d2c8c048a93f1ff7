/* sums.h: what an evaluation adds up over all pairs, as places in an array of doubles. */
#ifndef MD_SUMS_H
#define MD_SUMS_H

enum {
    MD_SUM_VDW,
    MD_SUM_ELEC,
    MD_SUM_PAIRS,  /* within the cutoff, each once, the excluded ones too */
    MD_SUM_VIRIAL, /* (r_i - r_j) times the force of j on i: xx, yx, yy, zx, zy, zz */
    MD_N_VIRIAL = 6,
    MD_N_SUMS = MD_SUM_VIRIAL + MD_N_VIRIAL
};

#endif
