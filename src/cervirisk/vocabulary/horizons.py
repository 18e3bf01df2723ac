"""The wording of a prediction horizon, whose unit only the name of its time column can give."""

from cervirisk.vocabulary.names import split_words

_UNIT_BY_WORD = {
    word: words[0]
    for words in (
        ("years", "year", "yrs", "yr", "anos", "annees"),
        ("months", "month", "mos", "meses", "mois"),
        ("weeks", "week", "wks", "semanas", "semaines"),
        ("days", "day", "dias", "jours"),
    )
    for word in words
}


def detect_time_unit(time_column: str) -> str | None:
    """Return "years", "months", "weeks" or "days" if the name `time_column` states that unit."""
    return next((_UNIT_BY_WORD[word] for word in split_words(time_column) if word in _UNIT_BY_WORD), None)


def format_horizon(horizon: float, time_column: str) -> str:
    """Format a horizon with its unit or, if that is unknown, with the name of its column.

    >>> format_horizon(5, "followup_years"), format_horizon(1, "Months"), format_horizon(365, "futime")
    ('5 years', '1 month', '365 (futime)')
    """
    unit = detect_time_unit(time_column)
    if unit is None:
        return f"{horizon:g} ({time_column})"
    return f"{horizon:g} {unit.removesuffix('s') if horizon == 1 else unit}"
