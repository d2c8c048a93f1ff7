#include "namd-kernel/reference/reference.h"

static double square(double x)
{
    return x * x;
}

static double cube(double x)
{
    return x * x * x;
}

static double sixth(double x)
{
    return square(cube(x));
}

static md_potential product(md_potential f, md_potential g)
{
    return (md_potential){f.energy * g.energy, f.derivative * g.energy + f.energy * g.derivative};
}

static md_potential switching_function(double s, double c, double r)
{
    const double left = c * c - r * r, scale = cube(c * c - s * s);
    return (md_potential){square(left) * (c * c + 2 * r * r - 3 * s * s) / scale,
                          12 * r * left * (s * s - r * r) / scale};
}

/* The force switch between s and c: Steinbach and Brooks, J. Comput. Chem. 15, 667 (1994). */
static md_potential force_switched(md_lj_pair pair, double s, double c, double r)
{
    const double a = pair.a * sixth(c) / (sixth(c) - sixth(s));
    const double b = pair.b * cube(c) / (cube(c) - cube(s));
    const double of_a = 1 / sixth(r) - 1 / sixth(c), of_b = 1 / cube(r) - 1 / cube(c);
    return (md_potential){a * square(of_a) - b * square(of_b),
                          -12 * a * of_a / (sixth(r) * r) + 6 * b * of_b / (cube(r) * r)};
}

md_potential md_reference_lennard_jones(const md_pair_model *model, md_lj_pair pair, double r)
{
    const double s = model->switch_distance, c = model->cutoff;
    const double repulsion = pair.a / square(sixth(r)), attraction = pair.b / sixth(r);
    md_potential plain = {repulsion - attraction, (6 * attraction - 12 * repulsion) / r};
    if (model->form == MD_SWITCHED && r > s)
        return product(plain, switching_function(s, c, r));
    if (model->form == MD_FORCE_SWITCHED && r > s)
        return force_switched(pair, s, c, r);
    if (model->form == MD_FORCE_SWITCHED)
        plain.energy -= pair.a / sixth(s * c) - pair.b / cube(s * c);
    return plain;
}

md_potential md_reference_coulomb(const md_pair_model *model, double charges, double r)
{
    const double energy = model->coulomb * charges / r, c2 = square(model->cutoff);
    const md_potential plain = {energy, -energy / r};
    const double left = 1 - r * r / c2;
    const md_potential shift = {square(left), -4 * r / c2 * left};
    return model->form == MD_TRUNCATED || model->beta > 0 ? plain : product(plain, shift);
}

md_potential md_reference_ewald_correction(const md_pair_model *model, double charges, double r)
{
    const double x = model->beta * r, scale = -model->coulomb * charges * model->beta;
    if (x < 1e-3) /* where the derivative's two parts would cancel */
        return (md_potential){scale * M_2_SQRTPI * (1 - x * x / 3 + square(x * x) / 10),
                              scale * M_2_SQRTPI * model->beta * (0.4 * cube(x) - 2 * x / 3)};
    return (md_potential){scale * erf(x) / x, scale * (M_2_SQRTPI * exp(-x * x) - erf(x) / x) / r};
}
