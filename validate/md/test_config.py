"""The config as a Tcl program, and NAMD's keywords in it and as flags."""

import gzip
import re

import pytest

from harness import ROOT, refused, run
from md.all_pairs import all_pairs
from md.running import assert_same, energy_table, evaluate
from md.systems import SETTINGS, mixture

PROGRAM = """\
# As tutorials and CHARMM-GUI write them.
set name mix;
set limit [expr {max(4, 2 * 4.0)}]  ;# a comment
proc keyword {name value} { ::$name $value }
STRUCTURE       ${name}.psf
binCoordinates  [file rootname $name.psf].coor
if {0} {
    PME on
} elseif {[file exists $name.prm]} {
    foreach file [list $name.prm] { Parameters $file }
}
source parts/physics.tcl
keyword cutoff $limit
switchdist = 6.A
oneFourScaling=0.4  # a comment that Tcl would not see
print "the cutoff is $limit"
run 0
output restart
exit
minimize 100
"""
SOURCED = """\
paraTypeCharmm yes; terms nonbonded
parameters mix.prm
cellBasisVector1 23 0 0
cellBasisVector2 {-11 21 0}
cellBasisVector3 9 \\
    10 20
dielectric 1.5
if {$limit > 1} return
dielectric 80
"""


def add_lines(config, text):
    """Put the text at the top, so that its lines count from 1."""
    config.write_text(f"{text}\n{config.read_text()}")
    return config


def test_a_config_is_a_program(case):
    (case.parent / "parts").mkdir()
    (case.parent / "parts" / "physics.tcl").write_text(SOURCED)
    want = all_pairs(mixture("skewed"), SETTINGS)
    case.write_text(PROGRAM)
    assert_same(evaluate(case, ranks=2, build="sanitized"), want)
    assert run("md", case.name, ranks=2, cwd=case.parent).stdout.count("the cutoff is 8.0") == 1
    case.write_bytes(gzip.compress(("\ufeff" + PROGRAM.replace("\n", "\r\n")).encode()))
    assert_same(evaluate(case), want)


def test_only_a_trusted_config_runs_programs_and_writes_files(case):
    """What it does to files comes after the runs before it, as CHARMM-GUI's scripts expect."""
    case.write_text(
        case.read_text() + "outputName out\nrun 0\noutput first\nexec cp first.xsc copy.xsc\n"
        "set file [open note w]\nputs $file [file size first.coor]\nclose $file\n"
    )
    assert "it needs --trust-config" in refused("md", case)
    assert not list(case.parent.glob("first*"))
    run("md", case, "--trust-config", ranks=2)
    assert (case.parent / "copy.xsc").read_text().startswith("# NAMD")
    assert int((case.parent / "note").read_text()) == 4 + 24 * 398


def test_the_manual_lists_every_keyword():
    manual = (ROOT / "docs" / "md-keywords.md").read_text()
    table = (
        (ROOT / "namd-kernel/input/keywords.c").read_text().split("GROUPS[] = {")[1].split("};")[0]
    )
    others = " ".join(re.findall(r'"([^"]*)"', table)).split()
    options = re.findall(r'\.name = "([^"]*)"', (ROOT / "namd-kernel/input/settings.c").read_text())
    assert len(others) > 100 and len(options) > 50
    assert set(others + options) <= set(" ".join(re.findall(r"`([^`]*)`", manual)).split())


def test_flags_override_the_config(case):
    add_lines(case, "PME yes\nrigidBonds all\nnumsteps 500")
    flags = ["--pme", "off", "--RigidBonds=none", "--numsteps", "0", "--CUTOFF", "7"]
    assert_same(evaluate(case, *flags), all_pairs(mixture("skewed"), {**SETTINGS, "cutoff": 7}))


def test_a_config_knows_its_name(case):
    (case.parent / "parts").mkdir()
    (case.parent / "parts" / "inner.tcl").write_text("print [info script]")
    lines = ["source parts/inner.tcl", "outputName [file rootname [info script]]"]
    lines += ["parameters [file dirname [file normalize [info script]]]/mix.prm"]
    assert "TCL: parts/inner.tcl" in run("md", add_lines(case, "\n".join(lines))).stdout
    assert (case.parent / "case.coor").exists()


@pytest.mark.parametrize(
    ("flags", "last_steps"),
    [([], [2, 4, 6]), (["--numsteps", 9], [2, 4, 9]), (["--numsteps", 3], [2, 3, 3])],
)
def test_only_the_flag_numsteps_overrides_commands(case, flags, last_steps):
    case.write_text(case.read_text() + "timestep 0.1\nminimize 2\nnumsteps 900\nrun 2\nrun 2\n")
    commands = run("md", case, *flags).stdout.split("TCL: ")[1:]
    assert [energy_table(log)["TS"][-1] for log in commands] == last_steps


def test_ignored_keywords_are_named_once(case):
    add_lines(case, "margin 1\nMARGIN 2\ntCoupleTemp 1\ntCouple off")
    add_lines(case, "gridforce off\ngridforceCont1 yes\nif {[numPes] == 2} {TMDk 200}")
    warning = run("md", case, "--twoAwayX", "on", ranks=2).stderr
    words = ("margin", "tCoupleTemp", "twoAwayX", "gridforceCont1", "TMDk", "tCouple")
    assert [warning.replace(",", " ").split().count(word) for word in words] == [1] * 5 + [0]


def test_all_that_is_lacking_is_refused_in_one_message(case):
    """Even what follows a run is refused before the first step."""
    head = "alch on\nif {1} {\n\n  colvars on\n}\ntemperature 0\noutputName out\n"
    case.write_text(f"{head}{case.read_text()}run 5\ndrude yes\nrun 0\n")
    message = refused("md", case, "--GBIS", "on")
    for part in ("alch on (", "case.namd:1)", "colvars on (", "case.namd:4)", "drude"):
        assert part in message
    assert "GBIS on (command line)" in message
    assert not list(case.parent.glob("out*"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ncutof 9", "case.namd:2: unknown keyword 'cutof'; did you mean cutoff?"),
        ("langevinTmp 300", "did you mean langevinTemp?"),
        ("if {1} {\n  dielectric high\n}", "case.namd:2: dielectric"),
        ("cellOrigin 1 2", "case.namd:1: cellOrigin"),
        ("# comment\ncutoff $nothing", 'case.namd:2: can\'t read "nothing"'),
        ("\n\nif {1} {", "case.namd:3: missing close-brace"),
        ("source absent.tcl", "case.namd:1: cannot source"),
        ("source case.namd", "without end"),
        ("abort no restart file", "case.namd:1: no restart file"),
        ("run 0", "structure cannot be set after `run`"),
        ("while {1} {}", "case.namd:1: time limit exceeded"),
        ("while {1} {catch {after 100000}}", "time limit exceeded"),
        ("while {[coorfile read] != 0} {}", "not supported: coorfile read"),
        ("MSM on\nunheardOf 1", "not supported: MSM on"),
        ("SMDon yes", "unknown keyword 'SMDon'"),
        ("exec touch made", "case.namd:1: `exec` is refused"),
        ("open made w", "`open` is refused"),
        ("file mkdir made", "`file mkdir` is refused"),
        ("socket", "`socket` is refused"),
        ("trust-config on", "only the command line can give --trust-config"),
        ("interp create", "`interp` is refused"),
    ],
)
def test_bad_configs(case, text, message):
    add_lines(case, text)
    ranks = 2 if text in ("run 0", "while {1} {}", "exec touch made") else 1  # one of each kind
    flags = ["--configSeconds", 0.2 if "while" in text else 10]
    assert message in refused("md", case.name, *flags, ranks=ranks, cwd=case.parent)
    assert not (case.parent / "made").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--stepspercyle", "10"], "did you mean --stepspercycle?"),
        (["--switchdist", "8"], "--switchdist: switchdist (8) must lie between 0 and the cutoff"),
        (["--pairlistdist", "7"], "less than the cutoff"),
        (["--grid", "1,1,3"], "do not match 2 ranks"),
        (["--waterBox", "30"], "cannot go with waterBox"),
    ],
)
def test_bad_flags(case, flags, message):
    assert message in refused("md", case, *flags)


def test_no_input():
    assert "no structure given" in refused("md")
    assert "cannot open the config" in refused("md", "absent.namd")
