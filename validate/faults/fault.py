"""How a fault, and a trial of it, are written down."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

CPU, CUDA = ("cpu",), ("cuda",)


@dataclass(frozen=True)
class Fault:
    """In the test build, `new` stands for the text `old`, which `file` holds once. The word PLANTED
    in `new` is true only in a run that switches this fault on; otherwise nothing may change."""

    name: str
    file: str
    old: str
    new: str

    @property
    def number(self) -> int:
        return zlib.crc32(self.name.encode())


@dataclass(frozen=True)
class Trial:
    """With the fault on, a case of the suite must fail run/validate, and --verify by itself."""

    fault: Fault
    case: str  # such as "hisq"
    backends: Sequence[str] = CPU + CUDA
    precision: str = "mixed"
    ranks: int = 1
    large: Sequence[
        object
    ] = ()  # the arguments of a run above --verify's sampling threshold, from the suite's folder
    large_backends: Sequence[str] | None = None  # if not all of `backends`
    quick: bool = False  # part of CI, without its large run
