"""Tuning finds the fast variant and remembers it; no state of the cache changes the answer."""

import json

import pytest

from harness import BUILDS, launch

PROGRAM = BUILDS["sanitized"] / "tests" / "common_tuning"
TIMED, KNOWN = "variant 1, timed", "variant 1, known"


def tune(caches, ranks=1, **env):
    done = launch([PROGRAM], ranks, {"XDG_CACHE_HOME": str(caches), "TERCET_VARIANT": "", **env})
    assert done.statuses == [0] * ranks, done.stderr
    return next(line for line in done.stdout.splitlines() if line.startswith("variant"))


def test_the_choice_is_cached_by_size(tmp_path):
    tune(tmp_path / "new", ranks=2)
    assert [tune(tmp_path / "new", SIZE=size) for size in "121"] == [KNOWN, TIMED, KNOWN]
    assert len(list(tmp_path.glob("new/tercet/*"))) == 1


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[:-9],
        lambda text: "[1]",
        lambda text: text.replace('": 1', '": 3'),
        lambda text: text.replace('": 1', '": "1"'),
        lambda text: text.replace("emulated on", "on another"),
        lambda text: json.dumps({**json.loads(text.replace('": 1', '": 2')), "build": "older"}),
    ],
    ids=["cut", "list", "range", "type", "device", "stale"],
)
def test_a_bad_cache_only_costs_time(tmp_path, spoil):
    assert tune(tmp_path) == TIMED
    (cache,) = tmp_path.glob("tercet/*")
    cache.write_text(spoil(cache.read_text()))
    assert [tune(tmp_path), tune(tmp_path)] == [TIMED, KNOWN]


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert tune(tmp_path / "file") == TIMED


def test_a_variant_can_be_forced(tmp_path):
    assert tune(tmp_path, TERCET_VARIANT="5") == "variant 2, known"
    done = launch([PROGRAM], env={"TERCET_VARIANT": "-1"})
    assert done.statuses == [2] and "TERCET_VARIANT is '-1'" in done.stderr
