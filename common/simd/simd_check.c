/* Stop with advice on a processor that lacks the build's SIMD target. This file alone is compiled
 * for any processor, and it runs before main() and before MPI. */
#include "common/base/fail.h"
#include "common/simd/simd_features.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifdef __x86_64__
#define NAME_IF_LACKING(name, macro) __builtin_cpu_supports(name) ? NULL : (name),

__attribute__((constructor(101))) static void check_processor(void)
{
    __builtin_cpu_init();
    const char *const lacking[] = {TC_X86_FEATURES(NAME_IF_LACKING)};
    for (size_t i = 0; i < TC_COUNT(lacking); i++)
        if (lacking[i] && strcmp(tc_simd_features_used[i], "1") == 0) {
            fprintf(
                stderr,
                "%s: error: this program was built for %s, which this processor lacks; build it "
                "again on this machine, or with a lower target such as 'make SIMD=x86-64-v2'\n",
                program_invocation_short_name, lacking[i]);
            _exit(TC_EXIT_FAILED);
        }
}
#endif
