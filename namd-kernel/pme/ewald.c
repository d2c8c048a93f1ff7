#include "namd-kernel/pme/ewald.h"

double md_ewald_coefficient(double cutoff, double tolerance)
{
    double low = 0, high = 30 / cutoff;
    for (int halving = 0; halving < 100; halving++) {
        const double middle = (low + high) / 2;
        if (erfc(middle * cutoff) / cutoff > tolerance)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* With z = (beta r)^2, erf(beta r)/r is 2 beta/sqrt(pi) times the integral of exp(-z t^2) from 0
 * to 1. This is that integral with a factor t^(2 order), by a series without cancellation. */
static long double gaussian_moment(int order, long double z)
{
    long double term = 1.0L / (2 * order + 1), sum = 0;
    for (int n = 1; sum + term > sum; n++) {
        sum += term;
        term *= 2 * z / (2 * (order + n) + 1);
    }
    return expl(-z) * sum;
}

/* The first terms of the moment's Chebyshev series for z from `low` to `high`. */
static void expand(int order, double low, double high, int n_terms, long double series[])
{
    const int n_nodes = 2 * n_terms;
    for (int node = 0; node < n_nodes; node++) {
        const long double angle = M_PIl * (node + 0.5L) / n_nodes;
        const long double z = low + (high - low) * (cosl(angle) + 1) / 2;
        const long double value = gaussian_moment(order, z);
        for (int n = 0; n < n_terms; n++)
            series[n] += (n ? 2 : 1) * value * cosl(n * angle) / n_nodes;
    }
}

static void to_powers(const long double series[], int n_terms, double factor, double powers[])
{
    long double chebyshev[MD_MAX_CORRECTION_TERMS][MD_MAX_CORRECTION_TERMS] = {{1}, {0, 1}};
    for (int n = 2; n < n_terms; n++)
        for (int p = 0; p <= n; p++)
            chebyshev[n][p] = (p ? 2 * chebyshev[n - 1][p - 1] : 0) - chebyshev[n - 2][p];
    for (int p = 0; p < n_terms; p++) {
        long double sum = 0;
        for (int n = p; n < n_terms; n++)
            sum += series[n] * chebyshev[n][p];
        powers[p] = (double)(factor * sum);
    }
}

/* Fit `factor` times a moment by a cubic in r^2, around piece times `width`. Returns the size of
 * the first term that is left out. */
static double fit_cubic(int order, double factor, double beta, int piece, double width,
                        double of_r2[MD_PIECE_TERMS])
{
    const double low = fmax(piece - 0.5, 0) * width, high = (piece + 0.5) * width;
    long double series[MD_PIECE_TERMS + 1] = {0};
    double of_t[MD_PIECE_TERMS];
    expand(order, beta * beta * low, beta * beta * high, MD_PIECE_TERMS + 1, series);
    to_powers(series, MD_PIECE_TERMS, factor, of_t);
    for (int p = 0; p < MD_PIECE_TERMS; p++)
        of_r2[p] = 0;
    for (int n = MD_PIECE_TERMS - 1; n >= 0; n--) /* Horner's rule, with t a polynomial in r^2 */
        for (int p = MD_PIECE_TERMS - 1; p >= 0; p--)
            of_r2[p] = (p ? 2 * of_r2[p - 1] / (high - low) : of_t[n]) -
                       of_r2[p] * (high + low) / (high - low);
    return (double)fabsl(series[MD_PIECE_TERMS]);
}

int md_ewald_cubics(double beta, double cutoff, float cubics[MD_MAX_CUBICS][4])
{
    const int count = (int)fmin(2 + 11.5 * beta * beta * cutoff * cutoff, MD_MAX_CUBICS);
    const double width = cutoff * cutoff / (count - 1);
    for (int piece = 0; piece < count; piece++) {
        double cubic[MD_PIECE_TERMS], lost = 0;
        fit_cubic(0, M_2_SQRTPI * beta, beta, piece, width, cubic);
        /* Many pairs share a piece, so the rounding of its coefficients would add up. Each
         * coefficient therefore compensates, at the piece's middle, for the rounding of the one
         * before. */
        for (int p = 0; p < MD_PIECE_TERMS; p++) {
            cubics[piece][p] = (float)(cubic[p] + lost);
            lost = (cubic[p] + lost - cubics[piece][p]) / (fmax(piece, 1) * width);
        }
    }
    return count;
}

/* A minimax fit to the first moment for z up to 12, with the error weighted by sqrt(z + 0.6). It is
 * off by less than 8e-9, or a quarter of the rounding of single precision at z = 0. */
static void scale_rational(double beta, double cutoff, md_ewald_correction *correction)
{
    static const double NUMERATOR[] = {2424.141515,  -80.78755542, 54.69674785,
                                       0.1850273775, 0.1135650147, -0.001284993234};
    static const double DENOMINATOR[] = {7272.424385, 4121.098019, 1078.333644, 168.5848437,
                                         16.59664211};
    for (int p = 0; p <= MD_RATIONAL_DEGREE; p++) {
        const double scale = pow(beta * beta, p - MD_RATIONAL_DEGREE);
        correction->numerator[p] = (float)(2 * M_2_SQRTPI * pow(beta, 3) * scale * NUMERATOR[p]);
        if (p < MD_RATIONAL_DEGREE)
            correction->denominator[p] = (float)(scale * DENOMINATOR[p]);
    }
    correction->rational_suffices = beta * beta * cutoff * cutoff <= 12;
}

md_ewald_correction md_fit_ewald_correction(double beta, double cutoff, bool all_double)
{
    long double energy[MD_MAX_CORRECTION_TERMS + 1] = {0}, force[MD_MAX_CORRECTION_TERMS + 1] = {0};
    expand(0, 0, beta * beta * cutoff * cutoff, MD_MAX_CORRECTION_TERMS + 1, energy);
    expand(1, 0, beta * beta * cutoff * cutoff, MD_MAX_CORRECTION_TERMS + 1, force);
    const double negligible = all_double ? 1e-13 : 3e-8;
    md_ewald_correction correction = {.n_terms = MD_CORRECTION_TERMS(all_double)};
    const int more = MD_MORE_ENERGY_TERMS(all_double);
    while (correction.n_terms + more < MD_MAX_CORRECTION_TERMS &&
           fabsl(energy[correction.n_terms]) > negligible)
        correction.n_terms += 2;
    correction.n_energy_terms = correction.n_terms + more;
    to_powers(energy, correction.n_energy_terms, M_2_SQRTPI * beta, correction.energy);
    to_powers(force, correction.n_terms, 2 * M_2_SQRTPI * beta * beta * beta, correction.force);
    correction.pieces_suffice = true;
    for (int piece = 0; piece < MD_CORRECTION_PIECES; piece++) {
        double cubic[MD_PIECE_TERMS];
        correction.pieces_suffice &=
            fit_cubic(1, 2 * M_2_SQRTPI * beta * beta * beta, beta, piece,
                      cutoff * cutoff / (MD_CORRECTION_PIECES - 1), cubic) < 1e-6;
        for (int p = 0; p < MD_PIECE_TERMS; p++)
            correction.pieces[p][piece] = (float)cubic[p];
    }
    scale_rational(beta, cutoff, &correction);
    return correction;
}

static int take_factors(int *number, int prime)
{
    int count = 0;
    for (; *number % prime == 0; *number /= prime)
        count++;
    return count;
}

/* Sizes are made of 2, 3, at most two 5s, a 7 and an 11, with more 2s than factors above 3. */
int md_pme_grid_size(double min_size)
{
    for (int size = (int)fmax(ceil(min_size), 2);; size++) {
        int rest = size;
        take_factors(&rest, 3);
        const int twos = take_factors(&rest, 2), fives = take_factors(&rest, 5);
        const int sevens = take_factors(&rest, 7), elevens = take_factors(&rest, 11);
        if (rest == 1 && fives <= 2 && sevens <= 1 && elevens <= 1 &&
            twos > fives + sevens + elevens)
            return size;
    }
}

double md_ewald_self_energy(const md_structure *structure, const md_pair_model *model)
{
    long double squares = 0;
    for (int atom = 0; atom < structure->n_template_atoms; atom++)
        squares += structure->n_copies[atom] * structure->charge[atom] * structure->charge[atom];
    return -model->coulomb * model->beta / sqrt(M_PI) * (double)squares;
}

double md_pme_widest_spacing(int order, double beta, double wanted)
{
    return fmax(1.5, fmin(wanted, (0.35 + 0.05 * order) / beta));
}
