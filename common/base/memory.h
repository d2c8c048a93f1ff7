/* memory.h: host allocation that never returns NULL: a lack of memory ends the job.
 * Release everything with free(). Any thread may call these. */
#ifndef TC_MEMORY_H
#define TC_MEMORY_H

#include "common/base/compiler.h"

#include <stdarg.h>
#include <stdlib.h>

TC_BEGIN_DECLARATIONS

/* Zeroed, and aligned for any lane. Large blocks ask for huge pages. */
void *tc_allocate(size_t count, size_t item_bytes) __attribute__((returns_nonnull, malloc));
/* The same, but unaligned; fresh pages are left to the threads that first write to them. */
void *tc_allocate_untouched(size_t bytes);

#define TC_NEW(type, count) ((type *)tc_allocate(count, sizeof(type)))

/* A new array with the same items; `items` may be NULL if there are none. */
void *tc_copy_of(const void *items, size_t count, size_t item_bytes)
    __attribute__((returns_nonnull));

/* Grow an array of *capacity items to hold `count`, keeping its contents.
 * Growth is geometric; new items are zero; the alignment is that of tc_allocate(). */
void *tc_reserve(void *array, size_t *capacity, size_t count, size_t item_bytes)
    __attribute__((returns_nonnull));
/* The same without a copy where that can be, which would double the peak. So the array is
 * unaligned, and new items are undefined. */
void *tc_reserve_in_place(void *array, size_t *capacity, size_t count, size_t item_bytes)
    __attribute__((returns_nonnull));

/* A new string. */
char *tc_format(const char *format, ...) TC_PRINTF(1) __attribute__((returns_nonnull));
char *tc_format_list(const char *format, va_list arguments) __attribute__((returns_nonnull));

TC_END_DECLARATIONS

#endif
