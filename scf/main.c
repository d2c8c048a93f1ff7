/* tercet-scf: direct restricted Hartree-Fock. */
#include "common/fail.h"
#include "scf/results.h"

enum { FUNCTIONS_OF_BASIS, FUNCTIONS_SPHERICAL, FUNCTIONS_CARTESIAN };

typedef struct {
    char *molecule, *basis;
    int functions;
    long charge, multiplicity;
    bool gradient;
    scf_goal goal;
} settings;

static const tc_option options[] = {
    {.name = "molecule",
     .type = TC_OPT_PATH,
     .offset = offsetof(settings, molecule),
     .help = "XYZ file, in angstrom"},
    {.name = "basis",
     .type = TC_OPT_TEXT,
     .offset = offsetof(settings, basis),
     .help = "STO-3G, 3-21G, 6-31G, 6-31G*, 6-31G**, cc-pVDZ, aug-cc-pVDZ, cc-pVTZ, def2-SVP, "
             "def2-TZVP, or a Gaussian94 or NWChem file"},
    {.name = "functions",
     .type = TC_OPT_CHOICE,
     .offset = offsetof(settings, functions),
     .choices = "auto|spherical|cartesian",
     .fallback = "auto",
     .help = "five or six functions per d shell; auto follows the basis set"},
    {.name = "charge",
     .type = TC_OPT_INTEGER,
     .offset = offsetof(settings, charge),
     .fallback = "0",
     .min = -1e6,
     .max = 1e6,
     .help = "net charge of the molecule"},
    {.name = "multiplicity",
     .type = TC_OPT_INTEGER,
     .offset = offsetof(settings, multiplicity),
     .fallback = "1",
     .min = 1,
     .max = 1e6,
     .help = "2S + 1; only closed shells are supported"},
    {.name = "tolerance",
     .type = TC_OPT_REAL,
     .offset = offsetof(settings, goal.tolerance),
     .fallback = "1e-6",
     .min = 1e-13,
     .max = 0.1,
     .unit = "hartree",
     .help = "largest element of the orthonormal commutator at convergence"},
    {.name = "screening",
     .type = TC_OPT_REAL,
     .offset = offsetof(settings, goal.screening),
     .min = 1e-30,
     .max = 1e-4,
     .unit = "hartree",
     .help = "neglect smaller contributions to the Fock matrix; by default tolerance / 10000, "
             "at most 1e-9, and less in a nearly dependent basis"},
    {.name = "overlap-cutoff",
     .type = TC_OPT_REAL,
     .offset = offsetof(settings, goal.overlap_cutoff),
     .fallback = "1e-7",
     .min = 1e-14,
     .max = 0.5,
     .help = "drop eigenvectors of the overlap matrix with smaller eigenvalues"},
    {.name = "max-iterations",
     .type = TC_OPT_INTEGER,
     .offset = offsetof(settings, goal.max_iterations),
     .fallback = "100",
     .min = 1,
     .max = 100000,
     .help = "give up after this many iterations",
     .same_results = true},
    {.name = "gradient",
     .type = TC_OPT_SWITCH,
     .offset = offsetof(settings, gradient),
     .help = "not supported: gradients are refused"},
    {0},
};

static const tc_program program = {
    .name = "tercet-scf",
    .usage = "[CASE.ini] --molecule FILE.xyz --basis NAME|FILE [options]",
    .summary = "Direct restricted Hartree-Fock with s, p and d shells.",
    .options = options,
    .drives_many_gpus = true,
};

static void check_settings(const settings *wanted, const tc_run *run)
{
    if (!wanted->molecule)
        tc_fail(TC_EXIT_BAD_INPUT, "give a molecule: --molecule FILE.xyz, or a case such as S.ini");
    if (!wanted->basis)
        tc_fail(TC_EXIT_BAD_INPUT, "give a basis set, such as --basis 6-31G; --help lists them");
    if (wanted->gradient)
        tc_options_fail(run->options, "gradient", "gradients are not supported");
}

static int count_occupied(const settings *wanted, const scf_molecule *molecule, const tc_run *run)
{
    const long electrons = scf_nuclear_charge(molecule) - wanted->charge;
    const long unpaired = wanted->multiplicity - 1;
    if (electrons < 0)
        tc_options_fail(run->options, "charge", "the charge %ld exceeds the %ld of the nuclei",
                        wanted->charge, scf_nuclear_charge(molecule));
    if (unpaired > electrons || (electrons - unpaired) % 2)
        tc_fail(TC_EXIT_BAD_INPUT,
                "%s with charge %ld has %ld electron%s and cannot have "
                "multiplicity %ld; check --charge (open shells are not supported)",
                wanted->molecule, wanted->charge, electrons, electrons == 1 ? "" : "s",
                wanted->multiplicity);
    if (unpaired)
        tc_options_fail(run->options, "multiplicity",
                        "open shells (unrestricted Hartree-Fock) are not supported");
    return (int)(electrons / 2);
}

int main(int argc, char **argv)
{
    scf_confine_blas();
    settings wanted = {0};
    tc_run *run = tc_run_open(&program, &wanted, argc, argv);
    const bool basis_from_flag = tc_options_given(run->options, "basis");
    tc_options_read_ini(run->options, run->config);
    check_settings(&wanted, run);

    scf_molecule molecule = scf_molecule_read(wanted.molecule);
    wanted.goal.n_occupied = count_occupied(&wanted, &molecule, run);
    scf_basis_set *set = scf_basis_set_read(wanted.basis, basis_from_flag ? NULL : run->config);
    const bool cartesian = wanted.functions == FUNCTIONS_OF_BASIS
                               ? set->cartesian
                               : wanted.functions == FUNCTIONS_CARTESIAN;
    scf_basis basis = scf_basis_place(set, &molecule, cartesian);

    tc_run_start(run);
    scf_report_problem(&basis, &wanted.goal);
    scf_solution solution = scf_solve_rhf(&basis, &wanted.goal, run);
    scf_report_solution(&basis, &solution);
    if (run->output)
        scf_store_solution(run, &basis, &solution);
    if (run->verify && solution.converged)
        scf_verify(&basis, &solution, run);

    scf_solution_free(&solution);
    scf_basis_free(&basis);
    scf_basis_set_destroy(set);
    scf_molecule_free(&molecule);
    if (!solution.converged)
        return tc_run_finish_failed(
            run,
            "the SCF did not converge in %d iterations: the commutator "
            "is %.1e; try more --max-iterations, a smaller --screening or a "
            "larger --overlap-cutoff",
            solution.iterations, solution.commutator);
    return tc_run_finish(run);
}
