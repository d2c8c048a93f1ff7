#include "lqcd/failure.h"

#include "common/base/memory.h"
#include "lqcd/solvers/slice_error.h"

/* A solver that stalls above this residual was not stopped by rounding alone. */
#define ROUNDING_RESIDUAL 1e-6

/* Add a new string to the end of another, which may be NULL, and free both. */
static char *extended(char *text, char *more)
{
    char *both = tc_format("%s%s", text ? text : "", more);
    free(text);
    free(more);
    return both;
}

static char *name_of_row(const lq_settings *settings, int row)
{
    return settings->action == LQ_WILSON_CLOVER
               ? tc_format("kappa %g", settings->kappa)
               : tc_format("mass %g", settings->masses.values[row]);
}

/* A new string such as "3, 17-40", or NULL if all slices are right. */
static char *list_missed_slices(int nt, const double value[], const double error[],
                                double tolerance)
{
    char *list = NULL;
    for (int first = 0, end = 0; first < nt; first = ++end) {
        while (end < nt && !(lq_relative_error(nt, value, error, end) <= tolerance))
            end++;
        if (end > first)
            list = extended(list, tc_format("%s%d", list ? ", " : "", first));
        if (end > first + 1)
            list = extended(list, tc_format("-%d", end - 1));
    }
    return list;
}

/* A new string with a line for each correlator that has such slices, or NULL. */
static char *missed_slices(const lq_settings *settings, const lq_spectrum *spectrum)
{
    static const char *const names[] = {"pion", "pion_charged", "pion_neutral"};
    const lq_correlator all[] = {spectrum->pion, spectrum->charged, spectrum->neutral};
    char *lines = NULL;
    for (size_t i = 0; i < TC_COUNT(all) && all[i].value; i++)
        for (int row = 0; row < spectrum->n_rows; row++) {
            const size_t start = (size_t)row * spectrum->nt;
            char *list = list_missed_slices(spectrum->nt, all[i].value + start,
                                            all[i].error + start, settings->slice_tolerance);
            char *quark = name_of_row(settings, row);
            if (list)
                lines =
                    extended(lines, tc_format("\n  %s at %s: slices %s", names[i], quark, list));
            free(quark);
            free(list);
        }
    return lines;
}

static const char *advice_on(const lq_spectrum *spectrum, double residual)
{
    if (!lq_errors_pass(&spectrum->errors))
        return "see the checks that failed";
    if (spectrum->out_of_iterations)
        return "raise --max-iterations";
    return residual < ROUNDING_RESIDUAL ? "double precision can do no better"
                                        : "the operator is too close to singular";
}

/* A new string about the worst residual, or NULL if it is small enough. */
static char *missed_residual(const lq_settings *settings, const lq_spectrum *spectrum)
{
    int worst = 0;
    for (int row = 1; row < spectrum->n_rows && !isnan(spectrum->residuals[worst]); row++)
        if (!(spectrum->residuals[row] <= spectrum->residuals[worst]))
            worst = row;
    const double residual = spectrum->residuals[worst];
    if (residual <= settings->tolerance)
        return NULL;
    return extended(name_of_row(settings, worst),
                    tc_format(" has the residual %.2e, above --tolerance %g: %s", residual,
                              settings->tolerance, advice_on(spectrum, residual)));
}

char *lq_failure(const lq_settings *settings, const lq_spectrum *spectrum)
{
    char *text = missed_residual(settings, spectrum);
    char *slices = settings->slice_tolerance > 0 ? missed_slices(settings, spectrum) : NULL;
    if (!slices)
        return text;
    const double tolerance = settings->slice_tolerance;
    text = text ? extended(text, tc_format("\n  These may be off by more than %g too:", tolerance))
                : tc_format("some time slices may be off by more than --slice-tolerance %g: %s",
                            tolerance, advice_on(spectrum, 0));
    return extended(text, slices);
}
