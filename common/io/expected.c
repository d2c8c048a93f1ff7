#include "common/io/expected.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/io/report.h"

#include <math.h>
#include <string.h>

json_t *tc_expected_read(const char *path)
{
    json_error_t error;
    json_t *expected = json_load_file(path, 0, &error), *checks;
    if (!expected)
        tc_fail(TC_EXIT_BAD_INPUT, "%s:%d: %s", path, TC_MAX(error.line, 1), error.text);
    if (json_unpack_ex(expected, &error, JSON_VALIDATE_ONLY, "{ss s[]}", "origin", "checks"))
        tc_fail(TC_EXIT_BAD_INPUT, "%s: %s", path, error.text);
    checks = json_object_get(expected, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++)
        if (json_unpack_ex(json_array_get(checks, i), &error, JSON_VALIDATE_ONLY,
                           "{ss so s?b s{sF sF}}", "result", "value", "relative", "tolerance",
                           "mixed", "double"))
            tc_fail(TC_EXIT_BAD_INPUT, "%s: check %zu: %s", path, i + 1, error.text);
    return expected;
}

static const json_t *find_result(const char *key)
{
    const json_t *object = tc_report_results();
    for (const char *dot; (dot = strchr(key, '.')); key = dot + 1)
        object = json_object_getn(object, key, dot - key);
    return json_object_get(object, key);
}

/* The largest difference between two values or arrays; infinite if they differ in shape. */
static double largest_error(const json_t *got, const json_t *want, bool relative)
{
    if (json_is_number(got) && json_is_number(want))
        return tc_largest_error(&(double){json_number_value(got)},
                                &(double){json_number_value(want)}, 1, relative);
    if (json_array_size(want) == 0 || json_array_size(got) != json_array_size(want))
        return INFINITY;
    double largest = 0;
    for (size_t i = 0; i < json_array_size(want); i++)
        largest =
            fmax(largest, largest_error(json_array_get(got, i), json_array_get(want, i), relative));
    return largest;
}

void tc_expected_check(const json_t *expected, const char *precision)
{
    tc_say("expected_values = %s", json_string_value(json_object_get(expected, "origin")));
    const json_t *checks = json_object_get(expected, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        const char *key = json_string_value(json_object_get(check, "result"));
        const double error = largest_error(find_result(key), json_object_get(check, "value"),
                                           json_is_true(json_object_get(check, "relative")));
        char *name = tc_format("expected.%s", key);
        tc_report_check(
            name, error,
            json_number_value(json_object_get(json_object_get(check, "tolerance"), precision)));
        free(name);
    }
}
