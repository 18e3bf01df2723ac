"""Reading of SPSS and Stata files, and of their value labels."""

import re
from collections.abc import Mapping
from dataclasses import replace
from io import BytesIO
from typing import Any

import polars as pl

from cervirisk.errors import InputError, require_extra
from cervirisk.tables.frames import create_table
from cervirisk.tables.limits import WHOLE_TABLE_LIMITS
from cervirisk.tables.sources import MemoryFile
from cervirisk.tables.spellings import MISSING_LABEL_PATTERN, NO_WORDS, YES_WORDS, ZERO_WORDS
from cervirisk.tables.table import Table
from cervirisk.tables.text import normalize_text


def read_spss_or_stata(path: MemoryFile, encoding: str | None) -> Table:
    """Read the file, and replace codes by their value labels."""
    with require_extra("spss", "Reading SPSS and Stata files"):
        import pyreadstat

    is_stata = path.suffix.lower() == ".dta"
    read_file: Any = pyreadstat.read_dta if is_stata else pyreadstat.read_sav
    try:
        _, metadata = read_file(
            BytesIO(path.content), metadataonly=True, output_format="polars", encoding=encoding
        )
        WHOLE_TABLE_LIMITS.check_shape(path.name, metadata.number_rows or 0, metadata.number_columns)
        cells, metadata = read_file(BytesIO(path.content), output_format="polars", encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"{path.name} cannot be read ({error}). Export it again.") from error
    table = create_table(path.name, cells, "Stata" if is_stata else "SPSS")
    value_labels = {}
    for name, labels in metadata.variable_value_labels.items():
        codes = table.cells[name].cast(pl.String).str.strip_suffix(".0")
        if selected_labels := _select_labels(labels, set(codes.drop_nulls().unique())):
            table = replace(table, cells=table.cells.with_columns(codes.replace(selected_labels)))
            # A label that is itself a code could not be told from that code when the mapping is applied.
            if selected_labels.keys().isdisjoint(selected_labels.values()):
                value_labels[name] = selected_labels
    WHOLE_TABLE_LIMITS.check_cells(path.name, table.cells)
    return replace(table, value_labels=value_labels)


def _select_labels(labels: Mapping[Any, str], codes: set[str]) -> dict[str, str]:
    """Return the labels that replace their codes. In a column of numbers, only missing values are replaced."""
    cleaned = {str(code).removesuffix(".0"): label for code, label in labels.items() if label.strip()}
    cleaned = {code: _clean_label(code, label) for code, label in cleaned.items()}
    texts = dict(
        zip(cleaned, normalize_text(pl.Series(list(cleaned.values()), dtype=pl.String)), strict=True)
    )
    missing_labels = {
        code: "missing"
        for code, text in texts.items()
        if text is None or re.search(MISSING_LABEL_PATTERN, text)
    }
    data_codes = codes - missing_labels.keys()
    is_numeric = any(re.fullmatch(r"[\d.]+", texts.get(code) or "") for code in data_codes) and all(
        (texts.get(code) or code).startswith(code) or texts[code] in ZERO_WORDS for code in data_codes
    )
    # With other labels, such as "healthy" and "cancer", 1 keeps its meaning as the event.
    is_indicator = data_codes <= {"0", "1"} and not any(
        texts.get(code) in YES_WORDS | NO_WORDS for code in "01"
    )
    if is_numeric or not data_codes <= cleaned.keys() or (is_indicator and not _is_inverted(texts)):
        return missing_labels
    return cleaned | missing_labels


def _is_inverted(texts: Mapping[str, str | None]) -> bool:
    """Return whether the label of 1 denies something, so that 1 cannot be taken as a yes."""
    pattern = (
        r"\b(no|not|non|não|sin|sem|sans|never|normal|healthy|benign|absent|alive|control|neg\w*|nég\w*)\b"
    )
    return bool(re.search(pattern, texts.get("1") or ""))


def _clean_label(code: str, label: str) -> str:
    """Remove the code from a label such as "1. Yes", and restore UTF-8 in a format that declares no encoding."""
    if re.search("[ÃÂ][\x80-\xbf]|â€", label):
        label = label.encode("cp1252", "replace").decode(errors="replace")
    return re.sub(rf"^\s*[\[(]?{re.escape(code)}\s*[.:)\]=-]\s*(?=[^\d\s])", "", label).strip()
