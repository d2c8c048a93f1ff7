/* planting.h: for tests that commit the fault which PLANT names, so that it is seen to be caught.
 */
#ifndef PLANTING_H
#define PLANTING_H

#include "validate/testing.h"

#include <string.h>

static inline bool planted(const char *fault)
{
    const char *name = getenv("PLANT");
    return name && strcmp(name, fault) == 0;
}

#endif
