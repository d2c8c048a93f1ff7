"""Flags, configs and text input."""

import gzip

import pytest

CONFIG = """# a comment
[case]
rows = 7
Factor = 2.5d0 ; the alias of scale
  masses = 0.1, 0.2 0.3
extras = a.txt
extras = /b.txt
"""
SAVED_AS = {
    "clean": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "quoted": lambda text: text.replace("a.txt", '"a.txt"').replace("= 7", "= '7'").encode(),
    "comments": lambda text: text.replace("a.txt", "a.txt # x").replace("7", "'7' ; it's").encode(),
    "colons": lambda text: text.replace(" =", ":").encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_config_as_people_save_it(toy, tmp_path, form):
    (tmp_path / "a case").mkdir()
    (tmp_path / "a case/case.ini").write_bytes(SAVED_AS[form](CONFIG))
    settings = toy("a case/case.ini").report["settings"]
    assert (settings["rows"], settings["scale"], settings["grid"]) == (7, 2.5, None)
    assert settings["masses"] == [0.1, 0.2, 0.3]
    assert settings["extras"] == ["a case/a.txt", "/b.txt"]


def test_long_and_quoted_values(toy, tmp_path):
    title = "it's ; é # " * 100
    (tmp_path / "case.ini").write_text(f'title = "{title}" # why\nextras = a #1;b\nmasses = 1,5\n')
    settings = toy("case.ini").report["settings"]
    assert [settings[key] for key in ("title", "extras", "masses")] == [title, ["a #1;b"], [1, 5]]


def test_flags_override_the_config(toy, tmp_path):
    (tmp_path / "case.ini").write_text(CONFIG + "verify = yes\n")
    flags = ["--ROWS=9", "--scale", "-3", "--extras", "c", "--extras", "d", "--verify", "off"]
    settings = toy("case.ini", *flags).report["settings"]
    assert [settings[key] for key in ("rows", "scale", "verify")] == [9, -3, False]
    assert settings["extras"] == ["c", "d"]
    assert toy("--verify", "case.ini").report["settings"]["rows"] == 7


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rows 2.5", "--rows: '2.5' is not a whole number"),
        ("--rows -1", "must be from 0 to 1000000"),
        ("--rows --scale 2", "--rows: needs a value"),
        ("--scale nan", "not a finite number"),
        ("--grid 1,2,3", "needs 2 numbers"),
        ("--grid 1,0", "must be at least 1"),
        ("--masses ,", "at least one number"),
        ("--backend gpu", "not one of auto|cuda|cpu|reference"),
        ("--verify=maybe", "neither on nor off"),
        ("--treads 2", "did you mean --threads?"),
        ("a.ini b.ini", "unexpected argument 'b.ini'"),
        ("absent.ini", "absent.ini: cannot open the config: No such file"),
        (".", "cannot read the config: Is a directory"),
        ("--output no/folder/a.h5", "no/folder/a.h5: cannot write"),
        ("--json .", "Is a directory"),
    ],
)
def test_bad_flags(toy, flags, message):
    assert message in toy(*flags.split(), ranks=2, status=2).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rws = 3", "unknown key 'rws'; did you mean rows?"),
        ("rows = many", "rows: 'many' is not a whole number"),
        ("rows 3", "expected 'key = value'"),
        ("scale = 2,5", "scale: '2,5' is not a finite number (write a decimal point"),
        ("masses = 0,05", "masses: '0,05' is ambiguous (write a decimal point"),
        ("masses = 1,5 2,5", "masses: '1,5 2,5' is ambiguous"),
    ],
)
def test_bad_config_names_the_line(toy, tmp_path, line, message):
    (tmp_path / "case.ini").write_text(f"scale = 1\n\n{line}\n")
    assert f"case.ini:3: {message}" in toy("case.ini", ranks=2, status=2).stderr


NUMBERS = "".join(f"{i} 0.5\n" for i in range(5000)).encode()
PACKED = gzip.compress(NUMBERS)


def test_long_gzipped_text(toy, tmp_path):
    (tmp_path / "n").write_bytes(PACKED)
    assert toy("--numbers", "n").results["sum"] == 5000 * 5000 / 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PACKED[: len(PACKED) // 2], "is truncated"),
        (PACKED[:-8] + bytes(8), "is corrupt"),
        (b"1\n2,5\n", "n:2: term: '2,5' is not a finite number (write a decimal point"),
        ("1\n".encode("utf-16"), "n:1: the file of numbers is not text in ASCII or UTF-8"),
        (b"1" * 2_000_000, "n:1: the line is longer"),
    ],
    ids=["truncated", "corrupt", "comma", "utf-16", "endless"],
)
def test_bad_text(toy, tmp_path, content, message):
    (tmp_path / "n").write_bytes(content)
    assert message in toy("--numbers", "n", ranks=2, status=2).stderr


def test_help_comes_once_from_the_table(toy):
    text = toy("--rows", "bad", "--help", ranks=2).stdout
    assert text.count("--scale X  (metre)  (default: 1)  (also --factor)") == 1
    assert "--precision mixed|double" in text
