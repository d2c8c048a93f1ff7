#include "scf/settings.h"

#include "common/base/fail.h"
#include "common/base/ranks.h"
#include "common/program/memory_limit.h"
#include "scf/basis/ice.h"

const tc_option scf_options[] = {
    {.name = "molecule",
     .type = TC_OPT_PATH,
     .offset = offsetof(scf_settings, molecule),
     .help = "XYZ or extended XYZ file"},
    {.name = "units",
     .type = TC_OPT_CHOICE,
     .offset = offsetof(scf_settings, units),
     .choices = "angstrom|bohr|nm|pm",
     .help = "of that file's coordinates; by default what its comment says, or else angstrom"},
    {.name = "waters",
     .type = TC_OPT_INTEGER,
     .offset = offsetof(scf_settings, waters),
     .min = 1,
     .max = 100000,
     .help = "in place of --molecule, a ball of cubic ice with this many molecules"},
    {.name = "basis",
     .type = TC_OPT_TEXT,
     .offset = offsetof(scf_settings, basis),
     .help = "STO-3G, 3-21G, 6-31G, 6-31G*, 6-31G**, 6-31+G*, 6-31++G**, 6-311G**, cc-pVDZ, "
             "aug-cc-pVDZ, cc-pVTZ, aug-cc-pVTZ, def2-SVP, def2-TZVP, def2-TZVPP, or a Gaussian94 "
             "or NWChem file"},
    {.name = "functions",
     .type = TC_OPT_CHOICE,
     .offset = offsetof(scf_settings, functions),
     .choices = "auto|spherical|cartesian",
     .default_value = "auto",
     .help = "5 d and 7 f functions in a shell, or 6 and 10; auto follows the basis set"},
    {.name = "charge",
     .type = TC_OPT_INTEGER,
     .offset = offsetof(scf_settings, charge),
     .default_value = "0",
     .min = -1e6,
     .max = 1e6,
     .help = "net charge of the molecule; its file may declare another default"},
    {.name = "multiplicity",
     .type = TC_OPT_INTEGER,
     .offset = offsetof(scf_settings, multiplicity),
     .default_value = "1",
     .min = 1,
     .max = 1e6,
     .help = "2S + 1; the file may declare another default"},
    {.name = "method",
     .type = TC_OPT_CHOICE,
     .offset = offsetof(scf_settings, method),
     .choices = "auto|rhf|uhf",
     .help = "restricted or unrestricted; by default restricted for a singlet"},
    {.name = "tolerance",
     .type = TC_OPT_REAL,
     .offset = offsetof(scf_settings, solver.tolerance),
     .default_value = "1e-6",
     .min = 1e-13,
     .max = 0.1,
     .unit = "hartree",
     .help = "largest element of the orthonormal commutator at convergence"},
    {.name = "screening",
     .type = TC_OPT_REAL,
     .offset = offsetof(scf_settings, solver.screening),
     .min = 1e-30,
     .max = 1e-4,
     .unit = "hartree",
     .help = "drop smaller contributions to the Fock matrix; by default tolerance / 10000, "
             "at most 1e-9, and less in a nearly dependent basis"},
    {.name = "overlap-cutoff",
     .type = TC_OPT_REAL,
     .offset = offsetof(scf_settings, solver.overlap_cutoff),
     .default_value = "1e-7",
     .min = 1e-14,
     .max = 0.5,
     .help = "drop eigenvectors of the overlap matrix with smaller eigenvalues"},
    {.name = "max-iterations",
     .type = TC_OPT_INTEGER,
     .offset = offsetof(scf_settings, solver.max_iterations),
     .default_value = "500",
     .min = 1,
     .max = 100000,
     .help = "give up after this many iterations",
     .same_results = true},
    {.name = "stability",
     .type = TC_OPT_CHOICE,
     .offset = offsetof(scf_settings, solver.stability),
     .choices = "auto|on|off",
     .default_value = "auto",
     .help = "test internal stability and go down from a saddle point; auto spares a closed "
             "shell that shows no sign of risk",
     .same_results = true},
    {.name = "gradient",
     .type = TC_OPT_SWITCH,
     .offset = offsetof(scf_settings, gradient),
     .help = "also compute the derivative of the energy by the positions",
     .same_results = true},
    {.name = "guess",
     .type = TC_OPT_PATH,
     .offset = offsetof(scf_settings, solver.guess),
     .help = "start from the --output of an earlier run of the same atoms, in any basis",
     .replaceable = true,
     .same_results = true},
    {.name = "molden",
     .type = TC_OPT_OUTPUT,
     .offset = offsetof(scf_settings, molden),
     .help = "write the orbitals to this Molden file",
     .same_results = true},
    {.name = "qcschema",
     .type = TC_OPT_OUTPUT,
     .offset = offsetof(scf_settings, qcschema),
     .help = "write the result to this QCSchema file",
     .same_results = true},
    {.name = "first-build",
     .type = TC_OPT_SWITCH,
     .offset = offsetof(scf_settings, solver.first_build),
     .help = "stop after one full Fock build of the guess"},
    {.name = "plan-ranks",
     .type = TC_OPT_INTEGER,
     .offset = offsetof(scf_settings, solver.planned_ranks),
     .min = 1,
     .max = 1e6,
     .help = "print the flops, messages and memory that this many ranks or GPUs would get, and "
             "stop; with "
             "--profile, go on and check it against measured times",
     .same_results = true},
    {.name = "profile",
     .type = TC_OPT_SWITCH,
     .offset = offsetof(scf_settings, solver.profile),
     .help = "time one more full Fock build by integral class (cpu back end)",
     .same_results = true},
    {0},
};

void scf_settings_read(scf_settings *settings, const tc_run *run)
{
    settings->basis_config = tc_options_given(run->options, "basis") ? NULL : run->config;
    tc_options_read_ini(run->options, run->config);
    settings->solver.more_follows = settings->gradient || run->verify;
    if (!settings->molecule && !settings->waters)
        tc_fail(TC_EXIT_BAD_INPUT, "give a molecule: --molecule FILE.xyz, or a case such as S.ini");
    if (settings->molecule && settings->waters)
        tc_options_fail(run->options, "waters", "give either --waters or --molecule, not both");
    if (settings->waters && tc_options_given(run->options, "units"))
        tc_options_fail(run->options, "units", "--waters has no file whose units could be given");
    if (!settings->basis)
        tc_fail(TC_EXIT_BAD_INPUT, "give a basis set, such as --basis 6-31G; --help lists them");
    if (settings->solver.first_build && (settings->gradient || settings->qcschema))
        tc_options_fail(run->options, "first-build", "--gradient and --qcschema need a whole SCF");
}

/* The matrices that the hosts are sure to hold: those that are divided among the ranks, and the
 * rows of a build, of which a node has at least about its ranks' share. */
static void require_memory(const scf_solver_options *options, double n, const tc_run *run)
{
    const bool on_gpu = run->backend == TC_BACKEND_CUDA;
    const double bytes = scf_only_plans(options) ? 0 : n * n * sizeof(double);
    const double of_rank = bytes / tc_rank_count();
    tc_memory_require((on_gpu ? 1 : 3) * of_rank, on_gpu ? 0 : 2.5 * of_rank * tc_node_rank_count(),
                      "a basis of %.0f functions", n);
}

void scf_check_feasible(const scf_solver_options *options, const scf_basis *basis,
                        const tc_run *run)
{
    if (run->restart && scf_only_plans(options))
        tc_options_fail(run->options, "plan-ranks",
                        "a plan runs no SCF, so it cannot --restart one");
    if (options->profile && !scf_backend_of(run)->profile)
        tc_options_fail(run->options, "profile", "only --backend cpu has a profile");
    if (options->planned_ranks && !scf_backend_of(run)->batch_width)
        tc_options_fail(run->options, "plan-ranks", "the reference back end has no cost model");
    require_memory(options, basis->n_functions, run);
}

static void count_electrons(scf_settings *settings, const scf_molecule *molecule, const tc_run *run)
{
    const long electrons = scf_nuclear_charge(molecule) - settings->charge;
    const long unpaired = settings->multiplicity - 1;
    if (electrons < 0)
        tc_options_fail(run->options, "charge", "the charge %ld exceeds the %ld of the nuclei",
                        settings->charge, scf_nuclear_charge(molecule));
    if (unpaired > electrons || (electrons - unpaired) % 2)
        tc_fail(TC_EXIT_BAD_INPUT,
                "%s with charge %ld has %ld electron%s and cannot have "
                "multiplicity %ld; check --charge and --multiplicity",
                settings->waters ? "the ice" : settings->molecule, settings->charge, electrons,
                electrons == 1 ? "" : "s", settings->multiplicity);
    if (unpaired && settings->method == SCF_METHOD_RHF)
        tc_options_fail(run->options, "method",
                        "rhf needs a singlet, but the multiplicity is %ld; give --method uhf",
                        settings->multiplicity);
    settings->solver.n_spins = unpaired || settings->method == SCF_METHOD_UHF ? 2 : 1;
    settings->solver.n_occupied[0] = (int)((electrons + unpaired) / 2);
    settings->solver.n_occupied[1] = (int)((electrons - unpaired) / 2);
}

scf_molecule scf_settings_molecule(scf_settings *settings, const tc_run *run)
{
    const scf_molecule molecule =
        settings->waters ? scf_ice_ball((int)settings->waters)
                         : scf_xyz_read(settings->molecule, settings->units, run->options);
    count_electrons(settings, &molecule, run);
    return molecule;
}
