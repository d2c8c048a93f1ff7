#include "common/base/memory.h"

#include "common/base/fail.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LANE_ALIGNMENT = 64, HUGE_PAGE_BYTES = 2 << 20 };

static TC_NORETURN void fail_for_lack_of(double bytes)
{
    tc_fail(TC_EXIT_FAILED, "out of memory: cannot allocate %.0f MiB", bytes / 0x1p20);
}

void *tc_allocate(size_t count, size_t item_bytes)
{
    size_t bytes;
    const bool overflow = __builtin_mul_overflow(count, item_bytes, &bytes);
    const bool large = bytes >= HUGE_PAGE_BYTES;
    void *block =
        overflow ? NULL : memalign(large ? HUGE_PAGE_BYTES : LANE_ALIGNMENT, bytes + !bytes);
    if (!block)
        fail_for_lack_of((double)count * (double)item_bytes);
    if (large)
        madvise(block, bytes, MADV_HUGEPAGE);
    return memset(block, 0, bytes);
}

void *tc_allocate_untouched(size_t bytes)
{
    char *block = calloc(bytes + !bytes, 1);
    if (!block)
        fail_for_lack_of((double)bytes);
    const size_t into_page = (uintptr_t)block % (size_t)getpagesize();
    if (bytes >= HUGE_PAGE_BYTES)
        madvise(block - into_page, bytes + into_page, MADV_HUGEPAGE);
    return block;
}

void *tc_copy_of(const void *items, size_t count, size_t item_bytes)
{
    void *copy = tc_allocate(count, item_bytes);
    return count ? memcpy(copy, items, count * item_bytes) : copy;
}

static size_t grown_capacity(size_t capacity, size_t count)
{
    return TC_MAX(count, capacity + capacity / 2 + 8);
}

void *tc_reserve(void *array, size_t *capacity, size_t count, size_t item_bytes)
{
    if (array && count <= *capacity)
        return array;
    const size_t larger = grown_capacity(*capacity, count);
    void *grown = tc_allocate(larger, item_bytes);
    if (array)
        memcpy(grown, array, *capacity * item_bytes);
    free(array);
    *capacity = larger;
    return grown;
}

void *tc_reserve_in_place(void *array, size_t *capacity, size_t count, size_t item_bytes)
{
    if (array && count <= *capacity)
        return array;
    *capacity = grown_capacity(*capacity, count);
    void *grown = reallocarray(array, *capacity, item_bytes);
    if (!grown)
        fail_for_lack_of((double)*capacity * (double)item_bytes);
    return grown;
}

char *tc_format_list(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        tc_fail(TC_EXIT_FAILED, "out of memory");
    return text;
}

char *tc_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = tc_format_list(format, arguments);
    va_end(arguments);
    return text;
}
