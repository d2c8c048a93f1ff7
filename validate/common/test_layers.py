"""The shared layer includes no app, and no app another."""

import os
import re

import pytest

from harness import ROOT

FOLDERS = ["common", "lqcd", "scf", "namd-kernel", "run"]
SUFFIXES = {".c", ".h", ".cu", ".cuh"}


def folders_included(source):
    """The top folders of the tree that a file's includes lead to, by any way of writing them."""
    for name in re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', source.read_text(), re.MULTILINE):
        for path in (source.parent / name, ROOT / name):
            if path.exists():
                yield os.path.relpath(path, ROOT).partition("/")[0]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_includes_only_itself_and_common(folder):
    sources = [path for path in (ROOT / folder).rglob("*") if path.suffix in SUFFIXES]
    uses = {(str(source), used) for source in sources for used in folders_included(source)}
    assert {used for _, used in uses} >= {folder, "common"}
    assert [use for use in uses if use[1] not in (folder, "common")] == []
