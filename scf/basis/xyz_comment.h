/* xyz_comment.h: what the second line of an XYZ file declares, as extended XYZ's key=value pairs
 * or in words, such as "in bohr, charge -1". */
#ifndef SCF_BASIS_XYZ_COMMENT_H
#define SCF_BASIS_XYZ_COMMENT_H

#include "common/base/text.h"
#include "scf/basis/xyz.h"

enum { SCF_MAX_COLUMNS = 256 };

/* Columns count from 0; one that is absent is -1. */
typedef struct {
    bool declared; /* by Properties */
    int count, species, position, charge, moment;
} scf_columns;

/* A number that is not declared is NaN. */
typedef struct {
    long line;
    scf_columns columns;
    bool has_units, units_in_doubt;
    scf_units units;
    double charge, multiplicity;
    double spin;    /* a key that programs use for 2S + 1, 2S or S */
    double pair[2]; /* a comment of two integers and nothing else */
} scf_xyz_comment;

/* Of the line last read from `text`; it is overwritten. A periodic cell, or a Properties that
 * cannot be understood, is bad input. */
scf_xyz_comment scf_xyz_read_comment(const tc_text *text, char *line);

#endif
