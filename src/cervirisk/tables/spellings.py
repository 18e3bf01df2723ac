"""Accepted spellings of missing values, booleans, numbers and dates."""

import re

# fmt: off
MISSING_WORDS = frozenset({
    "", "?", "??", "-", "--", "---", "\u2013", "\u2014", ".", "..", "na", "n/a", "n.a.", "n.a", "<na>", "nan", "nat",
    "null", "\\n", "missing", "(missing)", "blank", "(blank)", "unknown", "unk", "not known", "not available",
    "not applicable", "not recorded", "not done", "no data", "no answer", "nr", "nk", "nd", "n/d", "n.d.", "don't know",
    "prefer not to say", "refused", "s/d", "sin dato", "sin datos", "ns/nc", "no sabe", "desconocido",
    "no aplica", "#n/a", "#n/d", "#na", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?",
    "don\u2019t know", "dont know", "do not know", "dk", "not asked", "not answered", "not stated",
    "declined", "no response",
    "inconnu", "inconnue", "ne sait pas", "nsp", "non renseigné", "manquant", "non fait", "desconhecido", "ignorado",
    "não sabe", "nao sabe", "não informado", "sem informação", "no responde", "no realizado", "não realizado",
    # The missing-data codes of REDCap and HL7.
    "nask", "asku", "navu", "msk", "ninf", "pinf", "ni",
})
MISSING_LABEL_PATTERN = (
    r"(don.?t|do not|doesn.?t) (know|remember)"
    r"|\b(refus\w*|missing|unknown|inconsistent|not in universe)\b"
)
"""Matches the value labels that surveys give to the codes of missing values."""
YES_WORDS = frozenset({
    "yes", "y", "true", "t", "positive", "pos", "sí", "si", "s", "verdadero", "positivo", "positiva",
    "oui", "vrai", "positif", "sim", "verdadeiro", "checked",
})
NO_WORDS = frozenset({
    "no", "n", "false", "f", "negative", "neg", "falso", "negativo", "negativa", "non", "faux", "négatif",
    "negatif", "négative", "nég", "não", "nao", "unchecked",
})
TICK_MARKS = frozenset({"x", "✓", "✔", "√", "☑", "☒", "*"})
ZERO_WORDS = frozenset({
    "none", "nil", "zero", "never", "ninguno", "ninguna", "cero", "nunca", "aucun", "aucune", "zéro", "jamais",
    "nenhum", "nenhuma",
})
ORDERED_SCALES = (
    ("none", "absent", "normal", "minimal", "mild", "moderate", "severe", "very severe"),
    ("very low", "low", "medium", "moderate", "intermediate", "high", "very high"),
    ("ninguno", "ausente", "normal", "leve", "moderado", "moderada", "grave", "severo", "severa"),
    ("aucun", "absent", "normal", "léger", "légère", "modéré", "modérée", "sévère"),
    ("never", "rarely", "sometimes", "often", "always"),
)

NONE_WORD = "none"
"""A missing value in a numeric column, but a valid level among "none", "mild" and "severe"."""

BOOLEAN_LETTER_PAIRS = ({"y", "n"}, {"t", "f"}, {"s", "n"})
"""A single letter is a boolean only if the column's letters fit one pair: S and F may be success and failure."""

MISSING_CODES = (
    -9999, -999, -99, -9, -8, -7, -1, 9, 99, 99.9, 99.99, 888, 998, 999, 999.9, 999.99, 9999, 99999,
)
# fmt: on
SUMMARY_ROW_PATTERN = (
    r"(?i)^[\s*]*((grand |sub)?totals?( général| general| geral| patients| women)?|totales|totaux|sum|suma|soma|somme"
    r"|mean|average|median|media|média|moyenne|promedio|count)[\s*]*(\(.*\))?\s*:?\s*$"
)
_LIMIT_PATTERN = r"-?\d[\d.,]*( ?[a-zµ]+/[a-zµ]+| ?cop[a-z]+)?"
_BELOW_LIMIT_PATTERN = (
    r"(<=?|≤|less than|below|under|men(or|os) (de|que|a)|inf[eé]rieure? [aà]|moins de) ?"
    rf"({_LIMIT_PATTERN}|l?lo[dq]|ldl|dl|detection( limit)?)|ldl|bdl"
)
_ABOVE_LIMIT_PATTERN = (
    r"(>=?|≥|more than|above|over|(mayor|maior|m[aá]s|mais) (de|que|a)|sup[eé]rieure? [aà]|plus de) ?"
    rf"({_LIMIT_PATTERN}|uloq?)|\d[\d.,]* ?(\+|or more|o m[aá]s|ou (plus|mais))"
)
_UNDETECTED_PATTERN = (
    r"(un|in|(target )?not |non?[ -]|n[aã]o )d[eé]tect(ed|[eé]e?|ad[oa]|able|[aá]vel)"
    r"|undetermined|tnd|no c[tq]"
)
_CYCLE_THRESHOLD_PATTERN = re.compile(r"(?i)(?<![a-z])(c[tq]|cycle.threshold)(values?)?(?![a-z])")

# fmt: off
MONTH_PREFIXES = (
    ("jan", "ene"), ("feb", "fev", "fév"), ("mar",), ("apr", "abr", "avr"), ("may", "mai"), ("jun", "juin"),
    ("jul", "juil"), ("aug", "ago", "aou", "aoû"), ("sep", "set"), ("oct", "out"), ("nov",),
    ("dec", "dic", "déc", "dez"),
)
# fmt: on
_MONTH_PATTERN = rf"({'|'.join(prefix for prefixes in MONTH_PREFIXES for prefix in prefixes)})[a-zç]*\.?"
DATE_PATTERN = (
    r"^(\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.](\d{2}|\d{4})"
    rf"|\d{{1,2}}[- /]{_MONTH_PATTERN}[- /,]+\d{{2,4}}|{_MONTH_PATTERN} \d{{1,2}},? \d{{4}})([ t].*)?$"
)
_VALUE_PATTERN = re.compile(rf"^[-+\u2212]?[\d.,' ]*\d[\d.,' ]*(e[-+]?\d+)?%?$|{DATE_PATTERN}")


def is_data_value(cell: str) -> bool:
    """Return whether `cell` is data (a number, a date, a missing value or a boolean), not a column name."""
    text = cell.strip().lower()
    # One letter may be a column name: T and N stage a tumour and y is an outcome. Na is sodium.
    may_be_name = len(text) <= 1 or cell.strip() == "Na"
    is_keyword = not may_be_name and (text in MISSING_WORDS or text in YES_WORDS or text in NO_WORDS)
    return is_keyword or text in ("", "?", "-", ".") or bool(_VALUE_PATTERN.match(text))


def is_cycle_threshold_name(column_name: str) -> bool:
    """Return whether `column_name` is that of a PCR cycle threshold."""
    return bool(_CYCLE_THRESHOLD_PATTERN.search(column_name))


def get_limit_patterns(column_name: str) -> tuple[str, str]:
    """Return the patterns of the cells below and above a measurement's detection limits.

    An undetected target is below the lower limit, except that its PCR cycle threshold is above the upper one.
    """
    if is_cycle_threshold_name(column_name):
        return _BELOW_LIMIT_PATTERN, f"{_ABOVE_LIMIT_PATTERN}|{_UNDETECTED_PATTERN}"
    return f"{_BELOW_LIMIT_PATTERN}|{_UNDETECTED_PATTERN}", _ABOVE_LIMIT_PATTERN
