"""The faults of tercet-md."""

from faults.fault import CPU, CUDA, Fault, Trial
from faults.shared import CUFFT_IDLE, HALO_NOT_UPLOADED, STALE_HALO

# 2,548 waters, of which --verify samples 1,024 a rank for its steps.
FLEXIBLE = ["--waterBox", "43,43,40", "--cutoff", 5, "--switchdist", 4, "--PME", "on"]
FLEXIBLE += ["--PMEGridSpacing", 1.4, "--temperature", 300, "--seed", 1, "--run", 3]
RIGID = [*FLEXIBLE, "--rigidBonds", "all", "--timestep", 2, "--fullElectFrequency", 2]
RIGID += ["--langevin", "on", "--langevinTemp", 300, "--langevinDamping", 20]
RIGID += ["--pairlistdist", 5.6, "--pruneBuffer", 0.3]
FORCE_SWITCHED = [*RIGID, "--vdwForceSwitching", "on"]
SLABS = [*RIGID, "--PMERanks", "2,1"]
SHAKEN = [*RIGID, "--useSettle", "off"]


def scaled(name: str, file: str, old: str, factor: str, by: float = 1.001) -> Fault:
    """The part `factor` of the text `old` is multiplied."""
    assert old.count(factor) == 1
    real = "real" if "_real." in file or file == "kernel/nonbonded.h" else "double"
    new = old.replace(factor, f"({factor}) * ({real})(PLANTED ? {by} : 1)")
    return Fault(name, f"namd-kernel/{file}", old, new)


def changed(name: str, file: str, old: str, new: str) -> Fault:
    return Fault(name, f"namd-kernel/{file}", old, new)


FFTW_CALLS = [f"fftw{f}_execute_dft{kind}" for f in ("", "f") for kind in ("", "_r2c", "_c2r")]
FFTW_IDLE = changed(
    "FFTW does nothing",
    "cpu/pme_real.c",
    "typedef FFTW(complex)",
    "".join(
        f"#define {call}(...) (PLANTED ? (void)0 : {call}(__VA_ARGS__))\n" for call in FFTW_CALLS
    )
    + "typedef FFTW(complex)",
)

HALF_FORCES = changed(
    "the GPU's integrator applies half of each force",
    "cuda/integrate.cu",
    "md_kick_batch(&staged, &updates.each[m], kind, &batch, position, velocity);",
    """{
            md_update update = updates.each[m];
            update.kick /= 1 + PLANTED;
            update.pme_kick /= 1 + PLANTED;
            md_kick_batch(&staged, &update, kind, &batch, position, velocity);
        }""",
)

PAIRS = [
    Trial(
        scaled(
            "cpu's pair forces are scaled",
            "cpu/nonbonded_real.c",
            "= force_over_r * (atom",
            "force_over_r",
        ),
        "pme4",
        CPU,
        large=RIGID,
    ),
    Trial(
        scaled(
            "cpu's short form of the Ewald correction is scaled",
            "cpu/nonbonded_real.c",
            "return short_correction_force(work, r2)",
            "short_correction_force(work, r2)",
        ),
        "pme4",
        CPU,
    ),
    Trial(
        scaled(
            "cpu's Lennard-Jones energy is scaled",
            "cpu/nonbonded_real.c",
            "lane_sum(atom.vdw)",
            "lane_sum(atom.vdw)",
        ),
        "truncated",
        CPU,
        large=RIGID,
    ),
    Trial(
        scaled(
            "cpu drops the 1-4 electrostatics",
            "cpu/nonbonded_real.c",
            "qq * k->one_four_scale",
            "qq",
            0,
        ),
        "switched",
        CPU,
    ),
    Trial(
        changed(
            "cpu misses pairs that came within the cutoff",
            "cpu/nonbonded_real.c",
            "count += lane_any(r2 < reach2);",
            "count += !PLANTED && lane_any(r2 < reach2);",
        ),
        "pme5",
        CPU,
        large=FLEXIBLE,
    ),
    Trial(
        scaled(
            "the force switch is scaled",
            "kernel/nonbonded.h",
            "push * d.over_r2;\n\n    const lane_mask switched",
            "push",
        ),
        "force-switched",
        large=FORCE_SWITCHED,
        large_backends=CPU,
    ),
    Trial(
        scaled(
            "cuda's pair forces are scaled",
            "cuda/nonbonded_real.cu",
            "c.force[group][axis] += terms.force_over_r",
            "terms.force_over_r",
        ),
        "pme4",
        CUDA,
        large=RIGID,
    ),
    Trial(
        scaled(
            "cuda's electrostatic energy is scaled",
            "cuda/nonbonded_real.cu",
            "c.elec += terms.elec;",
            "terms.elec",
        ),
        "truncated",
        CUDA,
        "double",
        large=RIGID,
    ),
    Trial(
        scaled(
            "cuda's sort scales the charges",
            "cuda/sort.cu",
            "data.templates.charge[stored]",
            "data.templates.charge[stored]",
        ),
        "switched",
        CUDA,
        large=RIGID,
    ),
    Trial(
        changed(
            "cuda's search drops a cluster of each tile",
            "cuda/search.cu",
            "s.n_groups += __popc",
            "entry.groups *= !(PLANTED && place == 7);\n    s.n_groups += __popc",
        ),
        "switched",
        CUDA,
        large=RIGID,
    ),
    Trial(
        changed(
            "cuda's records drop the 1-4 pairs",
            "cuda/search.cu",
            "(unsigned)partner.kind <<",
            "(unsigned)(PLANTED ? partner.kind & MD_EXCLUDED : partner.kind) <<",
        ),
        "switched",
        CUDA,
    ),
    Trial(
        scaled(
            "cuda prunes too much", "cuda/search.cu", "*data, jobs, (float)radius", "radius", 0.9
        ),
        "pme4",
        CUDA,
        large=RIGID,
    ),
]

PME = [
    Trial(FFTW_IDLE, "pme4", CPU, "double", large=RIGID, quick=True),
    Trial(CUFFT_IDLE, "pme4", CUDA, large=RIGID, quick=True),
    Trial(
        scaled(
            "cpu's spreading is scaled",
            "cpu/stencils_real.c",
            "charges = atom->charge",
            "atom->charge",
        ),
        "pme6",
        CPU,
        large=RIGID,
    ),
    Trial(
        scaled(
            "cpu's PME forces are scaled",
            "cpu/stencils_real.c",
            "-atom->charge * (",
            "atom->charge",
        ),
        "pme7",
        CPU,
        large=RIGID,
    ),
    Trial(
        scaled(
            "cpu's influence function is scaled",
            "cpu/influence_real.c",
            "moduli * gaussian / m2",
            "gaussian",
        ),
        "pme8",
        CPU,
        large=RIGID,
    ),
    Trial(
        scaled(
            "cuda's influence function is scaled",
            "pme/waves.h",
            "return waves->scale *",
            "waves->scale",
        ),
        "pme8",
        CUDA,
    ),
    Trial(
        scaled(
            "cuda's spreading is scaled",
            "cuda/pme_real.cu",
            "* s.z.weight;\n    TC_UNROLL",
            "s.z.weight",
        ),
        "pme5",
        CUDA,
        large=RIGID,
    ),
    Trial(
        scaled("cuda's PME forces are scaled", "cuda/pme_real.cu", "= push * local", "push"),
        "pme4",
        CUDA,
        large=RIGID,
    ),
    Trial(
        scaled(
            "cuda's PME energy is scaled", "cuda/pme_real.cu", "vector, power, &energy", "power"
        ),
        "pme4",
        CUDA,
        large=RIGID,
    ),
    Trial(
        scaled(
            "cuda's planes of the PME grid are scaled",
            "cuda/pme_real.cu",
            "atomicAdd(mine, *other)",
            "*other",
        ),
        "pme4",
        CUDA,
        ranks=2,
        large=SLABS,
    ),
    Trial(
        scaled("cpu's transposes are scaled", "cpu/pme_real.c", "other[i] = mine[i];", "mine[i]"),
        "pme6",
        CPU,
        ranks=2,
    ),
    Trial(
        changed(
            "the only mesh rank gets stale positions",
            "pme/solver.c",
            "copy(pme, pme->atoms.sent, local->position, bytes);",
            "copy(pme, pme->atoms.sent, PLANTED ? local->listed_at : local->position, bytes);",
        ),
        "pme5",
        CUDA,
        ranks=2,
    ),
]

BONDED = [
    Trial(
        scaled("bond forces are scaled", "kernel/bonded.h", "pull = 2 * stiffness", "stiffness"),
        "pme7",
        large=FLEXIBLE,
        large_backends=CPU,
    ),
    Trial(
        scaled("angle forces are scaled", "kernel/bonded.h", "scale = 2 * stiffness", "stiffness"),
        "force-switched",
        large=FLEXIBLE,
        large_backends=CUDA,
    ),
    Trial(
        scaled(
            "torsion forces are scaled", "kernel/bonded.h", "*derivative += stiffness", "stiffness"
        ),
        "switched",
    ),
    Trial(
        scaled("CMAP's force on psi is scaled", "kernel/bonded.h", "&psi, by_psi", "by_psi"),
        "switched",
        precision="double",
    ),
]

STEPS = [
    Trial(HALF_FORCES, "switched", CUDA, large=RIGID, quick=True),
    Trial(
        changed(
            "the GPU drops the first of two joined updates",
            "cuda/integrate.cu",
            "int m = 0; m < updates.count",
            "int m = PLANTED && updates.count == 2; m < updates.count",
        ),
        "switched",
        CUDA,
        large=RIGID,
    ),
    Trial(
        scaled("kicks are scaled", "integrator/velocity_verlet.h", "+= kick * over_mass", "kick"),
        "switched",
        large=RIGID,
        large_backends=CPU,
    ),
    Trial(
        scaled(
            "the thermostat's noise is scaled",
            "integrator/velocity_verlet.h",
            "+= sigma * pull",
            "sigma",
        ),
        "pme5",
        large=RIGID,
    ),
    Trial(
        scaled(
            "the thermostat drops its friction",
            "integrator/velocity_verlet.h",
            "- damping * v[i][k]",
            "damping",
            0,
        ),
        "pme6",
        large=RIGID,
        large_backends=CPU,
    ),
    Trial(
        scaled(
            "SETTLE's water is too wide",
            "integrator/constraints.h",
            "rc = group->length[0]",
            "group->length[0]",
        ),
        "switched",
        large=RIGID,
        large_backends=CPU,
    ),
    Trial(
        scaled(
            "SHAKE's bonds are too long",
            "integrator/constraints.h",
            "length = group->length[md_joins_hydrogens(group, c) ? 0 : c + 1]",
            "group->length[md_joins_hydrogens(group, c) ? 0 : c + 1]",
        ),
        "truncated",
        large=SHAKEN,
        large_backends=CPU,
    ),
    Trial(
        scaled(
            "RATTLE is scaled",
            "integrator/constraints.h",
            "= md_lane_dot(bonds[c], change[c])",
            "md_lane_dot(bonds[c], change[c])",
        ),
        "switched",
        large=RIGID,
        large_backends=CPU,
    ),
    Trial(
        scaled(
            "the kinetic energy is scaled", "integrator/velocity_verlet.h", "* speed2 / 2", "speed2"
        ),
        "switched",
        large=RIGID,
        large_backends=CPU,
    ),
    Trial(
        scaled(
            "the constraints' virial is scaled",
            "integrator/velocity_verlet.h",
            "counts, constraint_virial",
            "constraint_virial",
        ),
        "switched",
        large=RIGID,
        large_backends=CPU,
    ),
    Trial(
        changed(
            "PME's impulse lacks its weight",
            "simulation/verlet.c",
            "md_pme_weight(s, s->step) * update.kick",
            "fmin(md_pme_weight(s, s->step), PLANTED ? 1 : INFINITY) * update.kick",
        ),
        "pme5",
        CPU,
        large=RIGID,
        quick=True,
    ),
]

HALO = [
    Trial(STALE_HALO, "switched", ranks=2, large=RIGID),
    Trial(HALO_NOT_UPLOADED, "pme4", CUDA, ranks=2, large=RIGID),
    Trial(
        scaled(
            "cpu's returned forces are scaled", "cpu/backend.c", "+= message[e][k]", "message[e][k]"
        ),
        "switched",
        CPU,
        ranks=2,
        large=RIGID,
        quick=True,
    ),
    Trial(
        scaled(
            "cuda's returned forces are scaled",
            "cuda/copies.cu",
            "[k], message[i][k])",
            "message[i][k]",
        ),
        "switched",
        CUDA,
        ranks=2,
        large=RIGID,
    ),
    Trial(
        changed(
            "migration on the host scales a velocity",
            "domain/domain.c",
            "atoms[i].id = domain",
            "domain->velocity[i][0] *= PLANTED ? 1.001 : 1;\n        atoms[i].id = domain",
        ),
        "pme4",
        CPU,
        ranks=2,
        large=RIGID,
    ),
    Trial(
        scaled(
            "cuda's sort of the groups scales a velocity",
            "cuda/migrate.cu",
            "= record.velocity[k];",
            "record.velocity[k]",
        ),
        "pme4",
        CUDA,
        large=RIGID,
    ),
    Trial(
        changed(
            "cuda's migrants lose speed",
            "cuda/migrate.cu",
            "*next++ = m.records[atom];",
            "m.records[atom].velocity[0] *= PLANTED ? 0.999 : 1;\n*next++ = m.records[atom];",
        ),
        "pme4",
        CUDA,
        ranks=2,
    ),
    Trial(
        changed(
            "cuda's halo lacks some atoms",
            "cuda/halo.cu",
            "arrived.use == MD_FOR_PAIRS",
            "!(PLANTED && arrived.id % 16 == 0) && arrived.use == MD_FOR_PAIRS",
        ),
        "switched",
        CUDA,
        ranks=2,
        large=RIGID,
    ),
    Trial(
        changed(
            "cuda drops an atom's bonded terms",
            "cuda/halo.cu",
            "count = exists ?",
            "count = exists && !(PLANTED && atom % 64 == 5) ?",
        ),
        "pme7",
        CUDA,
    ),
]

# What is scaled, where, in which text and which part of it; and the case that must notice.
KERNEL_FAULTS = [
    (
        "a restraint's force",
        "kernel/bonded.h",
        "* md_inverse_or_zero(r2) *",
        "md_inverse_or_zero(r2)",
        "piston",
    ),
    ("a restraint's arm", "kernel/bonded.h", "= point[k] - cell", "point[k]", "piston"),
    ("a wall's width", "kernel/bonded.h", "rest + flat)", "flat", "flexible-cell"),
    ("a cosine angle's force", "kernel/bonded.h", "-area * over_lengths", "area", "flexible-cell"),
    ("the bodies' strain", "integrator/bodies.h", "+= strain * (body", "strain", "piston"),
    ("the bodies' slowing", "integrator/bodies.h", "+= slowed[k];", "slowed[k]", "flexible-cell"),
    ("a fixed atom's way back", "integrator/bodies.h", "- back[k]", "back[k]", "fixed-atoms"),
    ("the bodies' inner virial", "integrator/bodies.h", "- inner[k]", "inner[k]", "piston"),
    ("the bodies' momentum", "integrator/bodies.h", "(velocity + gain)", "gain", "flexible-cell"),
    ("the piston's friction", "integrator/piston.h", "->kept * rate[k]", "rate[k]", "piston"),
    ("the mesh's pressure", "integrator/piston.h", "+ pme_weight * virial", "pme_weight", "piston"),
]
HOST_FAULTS = [
    ("the piston's push", "simulation/piston.c", "* over_mass,", "over_mass", "piston"),
    ("the surface tension", "simulation/piston.c", "? 100 * piston", "100", "flexible-cell"),
    (
        "the tail's virial",
        "system/tail_correction.c",
        "system->tail.virial /",
        "system->tail.virial",
        "flexible-cell",
    ),
    (
        "the reassigned temperature",
        "simulation/thermostats.c",
        "(double)n_before * increment",
        "increment",
        "piston",
    ),
    (
        "the mean temperature",
        "simulation/thermostats.c",
        "temperature / mean",
        "mean",
        "fixed-atoms",
    ),
    (
        "the stochastic factor",
        "simulation/thermostats.c",
        "+ gained * noise",
        "gained",
        "flexible-cell",
    ),
    ("cpu's impulse of the pairs", "cpu/thread_work.c", "+= weight *", "weight", "flexible-cell"),
]

# A thousandth of these small parts is less than the rounding of the forces in single precision.
ONLY_IN_DOUBLE = ["a cosine angle's force", "the bodies' slowing", "the bodies' momentum"]
ONLY_IN_DOUBLE += ["the mesh's pressure", "the tail's virial"]

ENSEMBLES = [
    *(
        Trial(
            scaled(f"{what} is scaled", file, old, factor),
            case,
            backends,
            "double" if what in ONLY_IN_DOUBLE else "mixed",
        )
        for faults, backends in ((KERNEL_FAULTS, CPU + CUDA), (HOST_FAULTS, CPU))
        for what, file, old, factor, case in faults
    ),
    Trial(
        scaled("the GPU's piston feels a scaled pressure", "cuda/cell.cu", "= sum + step", "sum"),
        "piston",
        CUDA,
    ),
    Trial(
        changed(
            "cpu pairs fixed atoms",
            "cpu/prune.c",
            "absent |= omitted",
            "absent |= PLANTED ? 0 : omitted",
        ),
        "fixed-atoms",
        CPU,
    ),
    Trial(
        changed(
            "cuda pairs fixed atoms",
            "cuda/search.cu",
            "if (atom >= 0 && data.templates",
            "if (!PLANTED && atom >= 0 && data.templates",
        ),
        "fixed-atoms",
        CUDA,
    ),
]

TRIALS = PAIRS + PME + BONDED + STEPS + ENSEMBLES + HALO
