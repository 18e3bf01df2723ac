"""Extraction of the translatable messages of JavaScript files."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

# Babel's JavaScript extractor misses calls in quoted attributes and in nested template literals.
_MESSAGE_PATTERN = re.compile(r'(?<![\w$.])_\(\s*("(?:[^"\\]|\\.)*")')


def extract_script_messages(paths: Iterable[Path]) -> list[str]:
    """Return the first argument of each ``_("...")`` call in the files at `paths`."""
    return [
        json.loads(literal) for path in paths for literal in _MESSAGE_PATTERN.findall(path.read_text("utf-8"))
    ]
