/* tercet-scf: direct Hartree-Fock. */
#include "common/fail.h"
#include "common/report.h"
#include "common/room.h"
#include "common/timers.h"
#include "scf/cost.h"
#include "scf/gradient.h"
#include "scf/ice.h"
#include "scf/results.h"

#include <stdlib.h>

enum { FUNCTIONS_OF_BASIS, FUNCTIONS_SPHERICAL, FUNCTIONS_CARTESIAN };

typedef struct {
    char *molecule, *basis, *molden, *qcschema;
    int functions;
    long waters, charge, multiplicity;
    bool gradient;
    scf_goal goal;
} settings;

static const tc_option options[] = {
    {.name = "molecule",
     .type = TC_OPT_PATH,
     .offset = offsetof(settings, molecule),
     .help = "XYZ file, in angstrom"},
    {.name = "waters",
     .type = TC_OPT_INTEGER,
     .offset = offsetof(settings, waters),
     .min = 1,
     .max = 100000,
     .help = "in place of --molecule, a ball of cubic ice with this many molecules"},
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
     .help = "5 d and 7 f functions in a shell, or 6 and 10; auto follows the basis set"},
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
     .help = "2S + 1; above 1 the calculation is unrestricted"},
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
     .help = "also compute the derivative of the energy by the positions",
     .same_results = true},
    {.name = "guess",
     .type = TC_OPT_PATH,
     .offset = offsetof(settings, goal.guess),
     .help = "start from the --output of an earlier run of the same atoms, in any basis",
     .replaceable = true,
     .same_results = true},
    {.name = "molden",
     .type = TC_OPT_OUTPUT,
     .offset = offsetof(settings, molden),
     .help = "write the orbitals to this Molden file",
     .same_results = true},
    {.name = "qcschema",
     .type = TC_OPT_OUTPUT,
     .offset = offsetof(settings, qcschema),
     .help = "write the result to this QCSchema file",
     .same_results = true},
    {.name = "first-build",
     .type = TC_OPT_SWITCH,
     .offset = offsetof(settings, goal.first_build),
     .help = "stop after one full Fock build of the guess"},
    {.name = "plan-ranks",
     .type = TC_OPT_INTEGER,
     .offset = offsetof(settings, goal.planned_ranks),
     .min = 1,
     .max = 1e6,
     .help = "print the load balance that this many ranks or GPUs would get, and stop; with "
             "--profile, go on and check it against measured times",
     .same_results = true},
    {.name = "profile",
     .type = TC_OPT_SWITCH,
     .offset = offsetof(settings, goal.profile),
     .help = "time one more full Fock build by integral class (cpu back end)",
     .same_results = true},
    {0},
};

static const tc_program program = {
    .name = "tercet-scf",
    .usage = "[CASE.ini] --molecule FILE.xyz --basis NAME|FILE [options]",
    .summary =
        "Direct Hartree-Fock, restricted or unrestricted, with s, p, d and f shells and gradients.",
    .options = options,
    .drives_many_gpus = true,
};

static void check_settings(const settings *wanted, const tc_run *run)
{
    if (!wanted->molecule && !wanted->waters)
        tc_fail(TC_EXIT_BAD_INPUT, "give a molecule: --molecule FILE.xyz, or a case such as S.ini");
    if (wanted->molecule && wanted->waters)
        tc_options_fail(run->options, "waters", "give either --waters or --molecule, not both");
    if (!wanted->basis)
        tc_fail(TC_EXIT_BAD_INPUT, "give a basis set, such as --basis 6-31G; --help lists them");
    if (wanted->goal.first_build && (wanted->gradient || wanted->qcschema))
        tc_options_fail(run->options, "first-build", "--gradient and --qcschema need a whole SCF");
}

static void check_backend(const scf_goal *goal, const tc_run *run)
{
    if (run->restart && goal->planned_ranks && !goal->profile)
        tc_options_fail(run->options, "plan-ranks",
                        "a plan runs no SCF, so it cannot --restart one");
    if (goal->profile && !scf_backend_of(run)->profile)
        tc_options_fail(run->options, "profile", "only --backend cpu has a profile");
    if (goal->planned_ranks && !scf_backend_of(run)->batch_width)
        tc_options_fail(run->options, "plan-ranks", "the reference back end has no cost model");
}

/* Counts the matrices that a node's host is sure to hold. */
static void require_memory(const scf_goal *goal, const scf_basis *basis, const tc_run *run)
{
    int n_matrices = run->backend == TC_BACKEND_CUDA ? 4 : goal->first_build ? 10 : 20;
    if (goal->planned_ranks && !goal->profile)
        n_matrices = goal->screening > 0 ? 0 : 2;
    const double n = basis->n_functions;
    tc_room_require(0, n_matrices * n * n * sizeof(double), "a basis of %.0f functions", n);
}

static void count_electrons(settings *wanted, const scf_molecule *molecule, const tc_run *run)
{
    const long electrons = scf_nuclear_charge(molecule) - wanted->charge;
    const long unpaired = wanted->multiplicity - 1;
    if (electrons < 0)
        tc_options_fail(run->options, "charge", "the charge %ld exceeds the %ld of the nuclei",
                        wanted->charge, scf_nuclear_charge(molecule));
    if (unpaired > electrons || (electrons - unpaired) % 2)
        tc_fail(TC_EXIT_BAD_INPUT,
                "%s with charge %ld has %ld electron%s and cannot have "
                "multiplicity %ld; check --charge and --multiplicity",
                wanted->waters ? "the ice" : wanted->molecule, wanted->charge, electrons,
                electrons == 1 ? "" : "s", wanted->multiplicity);
    wanted->goal.n_occupied[0] = (int)((electrons + unpaired) / 2);
    wanted->goal.n_occupied[1] = (int)((electrons - unpaired) / 2);
}

/* The orbitals are written first, so that nothing later can lose them. Returns what is left of the
 * solution when its matrices are gone. */
static scf_solution solve_and_report(const settings *wanted, const scf_basis *basis,
                                     const tc_run *run)
{
    scf_solution solution = scf_solve(basis, &wanted->goal, run);
    const scf_properties properties = scf_report_solution(basis, &solution);
    if (run->output)
        scf_store_solution(run, basis, &solution);
    if (wanted->molden)
        scf_write_molden(wanted->molden, basis, &solution);

    double(*gradient)[3] = NULL;
    if (wanted->gradient && solution.converged) {
        tc_timer_start("gradient");
        gradient = scf_gradient(scf_backend_of(run), basis, &solution, run);
        tc_timer_stop("gradient");
        tc_report_matrix("gradient", gradient[0], basis->molecule->n_atoms, 3, "hartree/bohr");
    }
    if (wanted->qcschema)
        scf_write_qcschema(wanted->qcschema, basis, &solution, &properties, wanted->gradient,
                           (const double *)gradient);
    if (run->verify && (solution.converged || wanted->goal.first_build))
        scf_verify(basis, &solution, (const double *)gradient, run);
    free(gradient);
    scf_solution_free(&solution);
    return solution;
}

int main(int argc, char **argv)
{
    scf_confine_blas();
    settings wanted = {0};
    const scf_goal *goal = &wanted.goal;
    tc_run *run = tc_run_open(&program, &wanted, argc, argv);
    const bool basis_from_flag = tc_options_given(run->options, "basis");
    tc_options_read_ini(run->options, run->config);
    check_settings(&wanted, run);

    scf_molecule molecule =
        wanted.waters ? scf_ice_ball((int)wanted.waters) : scf_molecule_read(wanted.molecule);
    count_electrons(&wanted, &molecule, run);
    scf_basis_set *set = scf_basis_set_read(wanted.basis, basis_from_flag ? NULL : run->config);
    const bool cartesian = wanted.functions == FUNCTIONS_OF_BASIS
                               ? set->cartesian
                               : wanted.functions == FUNCTIONS_CARTESIAN;
    scf_basis basis = scf_basis_place(set, &molecule, cartesian);

    tc_run_start(run);
    check_backend(goal, run);
    require_memory(goal, &basis, run);
    wanted.goal.resumed = scf_checkpoint_resume(&basis);
    wanted.goal.more_follows = wanted.gradient || run->verify;
    scf_report_problem(&basis, goal);
    if (goal->planned_ranks)
        scf_plan_ranks(&basis, scf_backend_of(run)->batch_width,
                       scf_screening(&basis, goal, scf_backend_of(run)),
                       goal->n_occupied[0] != goal->n_occupied[1], (int)goal->planned_ranks);
    scf_solution solution = {0};
    if (!goal->planned_ranks || goal->profile)
        solution = solve_and_report(&wanted, &basis, run);

    scf_basis_free(&basis);
    scf_basis_set_destroy(set);
    scf_molecule_free(&molecule);
    if (solution.iterations > 0 && !solution.converged)
        return tc_run_finish_failed(
            run,
            "the SCF did not converge in %d iterations: the commutator "
            "is %.1e; try more --max-iterations, a smaller --screening or a "
            "larger --overlap-cutoff; --guess goes on from this run's --output",
            solution.iterations, solution.commutator);
    return tc_run_finish(run);
}
