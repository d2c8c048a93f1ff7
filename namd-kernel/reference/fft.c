/* The Cooley-Tukey transform for any length, so that a faulty FFT library cannot check itself. */
#include "namd-kernel/reference/reference.h"

#include "common/base/memory.h"
#include "common/parallel/pool.h"

#include <complex.h>

typedef struct {
    double complex *values, *roots; /* all roots of unity of the length */
    int length;
    size_t n_after;
} transforms;

/* Of the n values that lie `stride` apart. They form p interleaved series, p being n's least prime
 * factor, whose transforms are joined. */
static void transform(const transforms *t, const double complex in[], size_t stride, int n,
                      double complex out[], double complex scratch[])
{
    int p = 2;
    while (n % p)
        p++;
    const int m = n / p, root_step = t->length / n;
    for (int r = 0; r < p; r++)
        if (m == 1)
            out[r] = in[r * stride];
        else
            transform(t, in + r * stride, p * stride, m, out + r * m, scratch);
    for (int k = 0; k < m; k++) {
        for (int r = 0; r < p; r++)
            scratch[r] = out[r * m + k];
        for (int wave = k; wave < n; wave += m) {
            double complex sum = scratch[0];
            for (int r = 1, power = wave; r < p; r++, power += power + wave < n ? wave : wave - n)
                sum += scratch[r] * t->roots[power * root_step];
            out[wave] = sum;
        }
    }
}

static void transform_lines(void *context, tc_range lines, int thread)
{
    (void)thread;
    const transforms *t = context;
    double complex *out = TC_NEW(double complex, 2 * (size_t)t->length);
    for (size_t line = lines.begin; line < lines.end; line++) {
        double complex *first =
            t->values + line / t->n_after * t->length * t->n_after + line % t->n_after;
        transform(t, first, t->n_after, t->length, out, out + t->length);
        for (int i = 0; i < t->length; i++)
            first[i * t->n_after] = out[i];
    }
    free(out);
}

void md_reference_fft(double complex values[], size_t n_before, int length, size_t n_after,
                      int sign)
{
    transforms t = {values, TC_NEW(double complex, length), length, n_after};
    for (int i = 0; i < length; i++)
        t.roots[i] = cexp(sign * 2 * M_PI * I * i / length);
    tc_pool_for(length > 1 ? n_before * n_after : 0, transform_lines, &t);
    free(t.roots);
}
