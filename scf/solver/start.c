#include "scf/solver/start.h"

#include "common/base/progress.h"
#include "common/base/timers.h"
#include "common/io/report.h"
#include "scf/basis/geometry.h"
#include "scf/solver/guess_file.h"
#include "scf/solver/guess_sad.h"
#include "scf/solver/overlap.h"

#include <math.h>

/* Of fock.h, unless the user has set the screening. */
static const double exchange_slack = 10;

/* A --guess whose orbitals are further than this from orthonormal has lost some. */
static const double max_guess_error = 0.9;

/* The state without orbitals. */
static scf_iteration begin_iteration(const scf_basis *basis, const scf_solver_options *options,
                                     const tc_run *run, bool start_in_full, scf_solution *solution)
{
    const scf_backend *backend = scf_backend_of(run);
    scf_grid *grid = scf_grid_of(backend->algebra);
    tc_timer_start("one_electron");
    tc_progress(0, "one-electron integrals");
    scf_matrix *x = options->resumed
                        ? scf_checkpoint_read_functions(options->resumed, grid, basis, solution)
                        : scf_orthonormal_functions(backend, basis, options, solution);
    scf_iteration it = scf_iteration_create(x, options, solution->smallest_kept_overlap);
    scf_check_room_for_electrons(options, it.m);
    scf_grid_trim(scf_host_grid());
    scf_grid_trim(grid);
    scf_matrix *operators[SCF_OPERATORS];
    scf_one_electron_matrices(backend, basis, basis, SCF_CORE, SCF_CORE, operators);
    tc_timer_stop("one_electron");

    tc_timer_start("pairs");
    solution->screening = scf_screening_for(options, solution->smallest_kept_overlap);
    const scf_engine_options wanted = {solution->screening, run->precision == TC_PRECISION_MIXED,
                                       .gradient = false};
    it.fock =
        scf_fock_create(backend, backend->create(basis, run, wanted), operators[SCF_CORE],
                        it.n_spins, wanted, start_in_full ? 0 : solution->smallest_kept_overlap);
    if (options->screening == 0)
        it.fock.slack = exchange_slack;
    scf_grid_trim(scf_host_grid());
    tc_timer_stop("pairs");

    /* Which d orbitals fill is decided anew in each of the first iterations. */
    if (scf_has_open_d_shell(basis->molecule))
        it.convergence.stage = SCF_DIIS;
    else
        it.convergence.may_return = true;
    return it;
}

/* From a density, given by any orbitals over the AOs, which it takes over. */
static void start_from_density(scf_iteration *it, scf_spins over_aos, bool first_build)
{
    tc_progress(0, "Fock matrix of the guess");
    scf_fock_update(&it->fock, over_aos, NULL, INFINITY);
    if (!first_build)
        scf_change_to_eigenvectors(it, true);
}

static void start_from_atoms(scf_iteration *it, const scf_basis *basis, const tc_run *run,
                             bool first_build)
{
    tc_timer_start("guess");
    scf_spins atoms = {{scf_sad_guess(it->grid, basis, run)}};
    if (it->n_spins == 2)
        atoms.of[1] = scf_scaled(1, atoms.of[0]);
    tc_timer_stop("guess");
    start_from_density(it, atoms, first_build);
}

/* If the file has too few orbitals, or the basis loses one, they serve only for their density. */
static void start_from_file(scf_iteration *it, const scf_basis *basis, const tc_run *run,
                            const scf_guess_file *file, bool first_build)
{
    tc_timer_start("guess");
    scf_spins guess = {{NULL}};
    bool enough = true;
    for (int s = 0; s < it->n_spins; s++) {
        guess.of[s] = scf_guess_file_project(file, s, scf_backend_of(run), basis, it->x.of[s]);
        enough &= guess.of[s]->rows == it->n_occupied[s];
    }
    enough = enough && scf_orthonormalise_rows(&guess, max_guess_error);
    tc_timer_stop("guess");
    if (enough) {
        it->orbitals.occupied = guess;
        if (first_build)
            scf_build_fock(it, INFINITY);
        return;
    }
    SCF_FOR_SPINS (s, guess)
        scf_replace(&guess.of[s], scf_multiply(SCF_A_B, 1, guess.of[s], it->x.of[s]));
    start_from_density(it, guess, first_build);
}

scf_iteration scf_start(const scf_basis *basis, const scf_solver_options *options,
                        const tc_run *run, scf_solution *solution)
{
    scf_guess_file *file =
        options->guess && !options->resumed
            ? scf_guess_file_read(options->guess, basis->molecule, options->n_occupied)
            : NULL;
    /* A --guess in this basis may be better than a rough build. */
    const bool start_in_full =
        options->first_build || (file && file->basis.n_functions == basis->n_functions);
    scf_iteration it = begin_iteration(basis, options, run, start_in_full, solution);
    if (options->resumed) {
        scf_checkpoint_read(options->resumed, &it, solution);
        tc_hdf5_close(options->resumed);
        tc_report_integer("resumed_after", solution->iterations);
    } else if (file) {
        start_from_file(&it, basis, run, file, options->first_build);
        scf_guess_file_destroy(file);
    } else {
        start_from_atoms(&it, basis, run, options->first_build);
    }
    return it;
}
