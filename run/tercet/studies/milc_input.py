"""The input with which ks_spectrum_hisq or su3_clov repeats a run of tercet-lqcd."""

from __future__ import annotations

from tercet.launch import Report
from tercet.studies import Failure

GAUGE_FILE = "field.milc"
START = """prompt 0; nx {0:.0f}; ny {1:.0f}; nz {2:.0f}; nt {3:.0f}; iseed 1; job_id tercet
reload_serial {gauge}; u0 {u0}; no_gauge_fix; forget; staple_weight 0; ape_iter 0
coordinate_origin 0 0 0 0; time_bc antiperiodic"""
LIMITS = "max_cg_iterations 20000; max_cg_restarts 10"
SOURCE = """number_of_base_sources 1; point; field_type {}; subset full; origin {} {} {} {}
source_label p; forget_source; number_of_modified_sources 0"""
RESIDUAL = "error_for_propagator {}; rel_error_for_propagator 0"
QUARK = "propagator {}; identity; op_label d; forget_{}"
MESON = """pair {0} {0}; spectrum_request meson; forget_corr; r_offset {2} {3} {4} {5}
number_of_correlators 1; correlator PION p000 1 * 1 {1} 0 0 0 E E E"""


def hisq(settings: Report) -> list[str]:
    masses, residual = settings["masses"], RESIDUAL.format(settings["tolerance"])
    rows = range(len(masses))
    return [
        "max_number_of_eigenpairs 0; number_of_pbp_masses 0",
        SOURCE.format("KS", *settings["origin"]),
        f"number_of_sets 1; set_type multimass; inv_type UML; {LIMITS}; check yes",
        f"momentum_twist 0 0 0; precision 2; source 0; number_of_propagators {len(masses)}",
        *(
            f"mass {m}; naik_term_epsilon 0; {residual}; fresh_ksprop; forget_ksprop"
            for m in masses
        ),
        f"number_of_quarks {len(masses)}",
        *(QUARK.format(row, "ksprop") for row in rows),
        f"number_of_mesons {len(masses)}",
        *(MESON.format(row, "pion5", *settings["origin"]) for row in rows),
        "number_of_baryons 0",
    ]


def clover(settings: Report) -> list[str]:
    return [
        LIMITS,
        SOURCE.format("Dirac", *settings["origin"]),
        "number_of_propagators 1; propagator_type clover",
        f"kappa {settings['kappa']}; clov_c {settings['csw']}; check yes",
        RESIDUAL.format(settings["tolerance"]),
        "precision 2; momentum_twist 0 0 0; source 0; fresh_wprop; forget_wprop",
        "number_of_quarks 1",
        QUARK.format(0, "wprop"),
        "number_of_pairings 1",
        MESON.format(0, "G5 G5", *settings["origin"]),
    ]


def for_run(report: Report) -> str:
    settings = report["settings"]
    quarks = {"hisq": hisq, "clover": clover}.get(settings["action"])
    unusual = (*settings["naik-epsilon"], settings["u1"], settings["generate-u1"])
    if not quarks or settings["source"] != "point" or any(unusual):
        raise Failure(
            "MILC is compared for hisq or clover quarks from a point source, "
            "without a Naik epsilon or a U(1) field",
            2,
        )
    start = START.format(*report["results"]["lattice"], gauge=GAUGE_FILE, u0=settings["u0"] or 1)
    return "\n".join([start, *quarks(settings), ""]).replace("; ", "\n")
