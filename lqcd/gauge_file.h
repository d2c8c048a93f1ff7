/* gauge_file.h: read and write gauge files. Each rank touches only its own sites. Collective. */
#ifndef LQ_GAUGE_FILE_H
#define LQ_GAUGE_FILE_H

#include "lqcd/gauge.h"

typedef struct {
    const char *format; /* "MILC", "NERSC", "ILDG" or "SciDAC" */
    char checksum[18];  /* in hexadecimal, or "none" */
} lq_gauge_source;

/* The links as stored, split over `shape` (see lq_lattice_split()). Any fault of the file, such as
 * a wrong checksum or a link that is not in SU(3), ends the job as bad input. */
lq_gauge *lq_gauge_read(const char *path, const long shape[LQ_DIMS], lq_gauge_source *source);

/* In MILC's format, which has 32-bit numbers. Equal links give equal files. */
void lq_gauge_write(const lq_gauge *gauge, const char *path);

#endif
