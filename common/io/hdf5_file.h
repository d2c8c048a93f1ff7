/* hdf5_file.h: parallel HDF5 files. Arrays lie in global order with checksums and units, so a file
 * written on N ranks reads on M. Every call is collective. A failed write ends the job with status
 * 1 and leaves an older file as it was; a file that cannot be read is bad input. */
#ifndef TC_HDF5_FILE_H
#define TC_HDF5_FILE_H

#include "common/base/compiler.h"

#include <jansson.h>

TC_BEGIN_DECLARATIONS

enum { TC_STORE_FORMAT_VERSION = 1, TC_HDF5_MAX_AXES = 8 };

typedef enum { TC_FLOAT64, TC_FLOAT32, TC_INT64, TC_INT32 } tc_element;

/* An array's global shape, slowest axis first, and the hyperslab of it that this rank holds
 * contiguously. A rank that holds nothing has a count of 0. */
typedef struct {
    int n_axes;
    size_t shape[TC_HDF5_MAX_AXES], start[TC_HDF5_MAX_AXES], count[TC_HDF5_MAX_AXES];
} tc_hyperslab;

typedef struct tc_hdf5 tc_hdf5;

/* The file takes its name in tc_hdf5_close(). Its root attributes are `program`, `version`,
 * `format_version` and `settings` (JSON text). */
tc_hdf5 *tc_hdf5_create(const char *path, const char *program, const json_t *settings);

/* Open a file that `program` wrote, for reading. */
tc_hdf5 *tc_hdf5_open(const char *path, const char *program);
/* The same; `advice`, if not NULL, ends every message about damage. */
tc_hdf5 *tc_hdf5_open_advising(const char *path, const char *program, const char *advice);
void tc_hdf5_close(tc_hdf5 *store);

/* A name may hold slashes; the groups are made. `unit` is "1" for a pure number. */
void tc_hdf5_write(tc_hdf5 *store, const char *name, const char *unit, tc_element element,
                   const tc_hyperslab *box, const void *data);

/* An array that all ranks have, or at least rank 0. A single number has the shape {1}. */
void tc_hdf5_write_whole(tc_hdf5 *store, const char *name, const char *unit, tc_element element,
                         int n_axes, const size_t shape[], const void *data);

/* The same for a list, and its reading on every rank. */
void tc_hdf5_write_list(tc_hdf5 *store, const char *name, const char *unit, tc_element element,
                        size_t count, const void *data);
void tc_hdf5_read_list(tc_hdf5 *store, const char *name, tc_element element, size_t count,
                       void *data);

/* A table whose rows are scattered: this rank has the `n_mine` rows with the numbers index[i], and
 * every row is on exactly one rank. */
void tc_hdf5_write_rows(tc_hdf5 *store, const char *name, const char *unit, size_t n_rows,
                        size_t n_columns, size_t n_mine, const int64_t index[],
                        const double rows[]);

/* A text attribute of the root. Reading gives a new string, or NULL if there is none. */
void tc_hdf5_write_text(tc_hdf5 *store, const char *name, const char *text);
char *tc_hdf5_read_text(tc_hdf5 *store, const char *name);

/* The same from a file that need not be whole or ours: NULL if it cannot be read. Not collective.
 */
char *tc_hdf5_peek_text(const char *path, const char *name);

bool tc_hdf5_has(tc_hdf5 *store, const char *name);

/* A stored array's shape, as a hyperslab that covers all of it. */
tc_hyperslab tc_hdf5_shape(tc_hdf5 *store, const char *name);

/* Read a hyperslab; its global shape must be the stored one. */
void tc_hdf5_read(tc_hdf5 *store, const char *name, tc_element element, const tc_hyperslab *box,
                  void *data);

TC_END_DECLARATIONS

#endif
