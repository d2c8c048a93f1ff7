"""Make a report fit to be published as it is."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

LONGEST_LIST = 32  # longer ones, such as orbital energies, are left out


def publishable(value: Any, folders: Sequence[Path]) -> Any:
    """Without this machine's folders and name, and without long lists of numbers."""
    if isinstance(value, dict):
        return {
            key: publishable(item, folders)
            for key, item in value.items()
            if key != "host" and not is_long_list(item)
        }
    if isinstance(value, list):
        return [publishable(item, folders) for item in value]
    if isinstance(value, str):
        for folder in sorted(map(str, folders), key=len, reverse=True):
            value = value.replace(folder + "/", "/folder/")
        value = value.replace(f" on {os.uname().nodename} ", " ")
        return re.sub(r"(?<![\w.)])/(?:[^\s/]+/)+", "", value)
    return value


def is_long_list(value: Any) -> bool:
    if not isinstance(value, list) or not value or isinstance(value[0], dict):
        return False
    return len(value) > LONGEST_LIST or is_long_list(value[0])
