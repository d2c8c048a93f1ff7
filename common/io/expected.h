/* expected.h: a named case's expected values, from another program. For run.c.
 *
 *     {"origin": "program, version and settings",
 *      "checks": [{"result": "energies.vdw", "value": 1.5, "relative": true,
 *                  "tolerance": {"mixed": 1e-5, "double": 1e-9}}]}
 *
 * A value may be an array, or an array of arrays. */
#ifndef TC_EXPECTED_H
#define TC_EXPECTED_H

#include <jansson.h>

/* A new object; a file of any other form is bad input. */
json_t *tc_expected_read(const char *path);

/* Add one check to the report for each value. `precision` is "mixed" or "double". */
void tc_expected_check(const json_t *expected, const char *precision);

#endif
