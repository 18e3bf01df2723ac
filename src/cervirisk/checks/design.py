"""Questions about a study's design: columns that may be weights, counts or follow-up, and case-control samples."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from cervirisk.checks.findings import Finding, create_finding
from cervirisk.checks.follow_up import detect_follow_up
from cervirisk.checks.profile import ColumnProfile
from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.column_names import match_column
from cervirisk.cohort.outcome import CASE_LABELS, CONTROL_LABELS
from cervirisk.errors import format_names, quote_text
from cervirisk.tables.mapping import Role
from cervirisk.vocabulary.names import split_words
from cervirisk.vocabulary.questionnaire import ITEMS

_WEIGHT_WORD = r"(weights?|wts?|wgts?|wght|peso|poids|w)"
_SAMPLING_WEIGHT_PATTERN = re.compile(
    rf"\b(sampl\w*|samp|survey|svy|design|exam|interview|mec|final|person|per|pop\w*|analysis|inverse|ip|prob\w*|p"
    rf"|selection|expansion|case|strat\w*) ?{_WEIGHT_WORD}\b|\b(ipw|iptw|ipcw|ponder\w*|fexp|[hm]?v005|llcpwt)\b"
    r"|^(pond|sw|expansion)$|\b(inv\w*|sampl\w*|selection|inclusion) ?(prob\w*|fraction)\b|\bexpansion factor"
    r"|^wt(mec|int|saf)|\b(peso|poids|factor|fator|fac) ?(de )?(muestral|amostral|sondage|exp\b|expans)"
)
_WEIGHT_PATTERN = re.compile(rf"\b{_WEIGHT_WORD}\b")
_BODY_PATTERN = re.compile(
    r"\b(body|birth|kgs?|g|grams?|lbs?|pounds|gain|loss|change|tumou?r|gland|prostate|specimen|fetal|corporal|nacer|for"
    r"|placenta\w*|uter\w*|ovar\w*|organ|baby|newborn|stones?|oz|ounces|(per)?centile|z|zscore|naissance|nascer)\b"
)
_COUNT_PATTERN = re.compile(
    r"(n|num|number|no|count|total)( of)? (women|patients|people|persons|subjects|obs|rows|records)"
    r"|n|counts?|freq|frequency|fweight|frecuencia|frequencia|effectifs?|women|patients|mujeres"
)
_MAX_LOG_DISTINCT_PROBABILITY = -8
_DESIGN_COLUMN_PATTERN = re.compile(r"(sampling |survey )?(psu|strat(um|a))|sdmv ?(psu|stra)")
_CASE_CONTROL_PATTERN = re.compile(
    r"(is )?(case|caso)( status)?|cas[eo] ?(or )?control( status)?|caco|cc status"
)
_MATCHED_SET_PATTERN = re.compile(r"match(ed|ing)? ?(set|id|pair|group)( id)?")


def _get_phrase(name: str) -> str:
    return " ".join(split_words(name))


def detect_design_columns(cohort: Cohort, profiles: list[ColumnProfile]) -> Iterator[Finding]:
    """Yield a finding for each column that may describe the design, and that no option has assigned.

    `profiles` are those of the inputs. `validate` has already excluded the columns that its model does not use.
    """
    profile_by_name = {column.name: column for column in profiles}
    for spec in cohort.mapping:
        is_item = cohort.questionnaire and spec.name in ITEMS
        if (
            spec.role not in ("input", None)
            or spec.name in cohort.keep
            or is_item
            or not cohort.has_column(spec.name)
        ):
            continue
        if _has_role(cohort, "weight") and _DESIGN_COLUMN_PATTERN.fullmatch(_get_phrase(spec.name)):
            message = f"{quote_text(spec.name)} describes the survey's design."
            yield create_finding("design-column", message, [spec.name], left_out=True)
        elif spec.type == "number" and cohort.get_column(spec.name).dtype == pl.Float64:
            column = profile_by_name.get(spec.name) or ColumnProfile.from_cells(
                cohort.get_column(spec.name), cohort.observations
            )
            if len(column.values) > 1 and column.values[0] >= 0:
                finding = (
                    _ask_weight(column, cohort)
                    or _ask_count(column, cohort)
                    or detect_follow_up(column, cohort)
                )
                yield from [finding] if finding else []


def _has_role(cohort: Cohort, role: Role) -> bool:
    return bool(cohort.mapping.get_columns(role))


def _ask_weight(column: ColumnProfile, cohort: Cohort) -> Finding | None:
    phrase = _get_phrase(column.name)
    is_named = bool(_SAMPLING_WEIGHT_PATTERN.search(phrase))
    if _BODY_PATTERN.search(phrase) or not (
        is_named or (_WEIGHT_PATTERN.search(phrase) and not _is_body_weight(column, cohort))
    ):
        return None
    name = quote_text(column.name)
    if _has_role(cohort, "weight"):
        return (
            create_finding(
                "design-column", f"{name} is another sampling weight.", [column.name], left_out=True
            )
            if is_named
            else None
        )
    design_names = [name for name in cohort.inputs if _DESIGN_COLUMN_PATTERN.fullmatch(_get_phrase(name))]
    design_hint = f" (and --stratum and --psu for {format_names(design_names)})" if design_names else ""
    return create_finding(
        "possible-weight",
        f"{name} may be a sampling weight, or a measurement such as body weight.",
        [column.name],
        left_out=True,
        remedy=f"Give --weight {name}{design_hint} if it is a sampling weight, --keep {name} if it is an input, "
        f"or --drop {name}.",
    )


def _is_body_weight(column: ColumnProfile, cohort: Cohort) -> bool:
    """Return whether the values could be people's weights, in kilograms, pounds or grams."""
    low, median, high = np.quantile(column.cells.drop_nulls().to_numpy(), [0.05, 0.5, 0.95])
    if (
        column.observed_count >= 50
        and len(column.values) <= 8
        and (low < 25 or median > 330 or high > 3 * low)
    ):
        # Consecutive integers from 0 or 1 are the codes of weight classes.
        return (
            column.is_integer
            and len(column.values) > 2
            and column.values[0] <= 1
            and np.ptp(column.values) < len(column.values)
            and column.auroc > 0.3
        )
    age_name = match_column("age", [name for name in cohort.inputs if name.lower() in ("age", "edad")])
    ages = cohort.table[age_name] if age_name else None
    are_adults = ages is not None and ages.dtype.is_numeric() and (ages.quantile(0.05) or 0) >= 12
    if 25 <= median <= 330:
        return high <= (4 if are_adults else 15) * low
    # Newborns, of patients or as patients.
    if 2.5 <= median <= 4 or 900 <= median <= 4000:
        return high <= 3.5 * low
    return not are_adults and 2 <= median < 25 and low >= 1.2 and high <= 15 * low


def _ask_count(column: ColumnProfile, cohort: Cohort) -> Finding | None:
    """Ask if `column` has the name of a count, or if the other columns list each combination only once."""
    if not column.is_integer or column.missing_count or column.values[-1] < 4 or _has_role(cohort, "count"):
        return None
    is_named = bool(_COUNT_PATTERN.fullmatch(_get_phrase(column.name)))
    row_count = len(column.cells)
    is_skewed = column.values[0] <= 5 and column.values[-1] > 5 * max(np.median(column.cells.to_numpy()), 1)
    is_counter = len(column.values) == row_count and (column.cells.is_sorted() and row_count > 20)
    is_small_table = row_count <= 2000 and cohort.table.width <= 10
    if is_counter or not (is_named or is_small_table or (is_skewed and row_count <= 50_000)):
        return None
    others = pl.DataFrame(
        [
            cells
            for cells in (*cohort.table, *cohort.excluded_table)
            if cells.name != column.name and cells.n_unique() < row_count
        ]
        + [
            pl.Series("\0", cohort.outcome)
            if cohort.outcome_labels is None
            else cohort.outcome_labels.rename("\0")
        ]
    )
    level_counts = np.array([cells.n_unique() for cells in others], dtype=float)
    is_distinct = others.n_unique() == row_count
    # With this few combinations, rows of single patients would repeat by chance.
    occupied_fractions = np.arange(row_count) * np.exp(-np.log(level_counts).sum())
    is_tabulation = is_distinct and np.log1p(-occupied_fractions).sum() <= _MAX_LOG_DISTINCT_PROBABILITY
    if not (
        is_tabulation
        or (
            is_named
            and (level_counts.max() <= max(row_count / 2, 2) and (is_distinct or column.values[0] >= 1))
        )
    ):
        return None
    name = quote_text(column.name)
    return create_finding(
        "possible-count",
        f"{name} may count the patients that each row stands for, {column.cells.sum():,.0f} in all, or be a "
        f"measurement of {row_count:,} patients.",
        [column.name],
        left_out=True,
        remedy=f"Give --count {name} if it counts patients, --keep {name} if it is an input, or --drop {name}.",
    )


def detect_case_control(cohort: Cohort) -> Iterator[Finding]:
    """Yield a question if the outcome's labels or name, or a column of matched sets, suggest a case-control sample."""
    if (
        (cohort.design and cohort.design.prevalence is not None)
        or _has_role(cohort, "weight")
        or not cohort.observations.has_both_classes
    ):
        return
    labels = set() if cohort.outcome_labels is None else set(cohort.outcome_labels.unique())
    spec = cohort.mapping.get_spec(cohort.target)
    labels |= {text.lower() for text in (spec.labels or {}).values()} if spec else set()
    names = [*cohort.inputs, *cohort.excluded_table.columns]
    is_named = _CASE_CONTROL_PATTERN.fullmatch(_get_phrase(cohort.target)) or any(
        _MATCHED_SET_PATTERN.fullmatch(_get_phrase(name)) for name in names
    )
    event_rate = cohort.observations.observed_risk
    has_labels = labels & CONTROL_LABELS and (labels & CASE_LABELS or event_rate >= 0.15)
    if has_labels or (is_named and event_rate >= 0.15):
        yield create_finding(
            "possible-case-control",
            f"The table may be a case-control sample, in which the study chose that {event_rate:.0%} are cases, "
            "or a cohort with that risk.",
            [cohort.target],
            remedy="Give the population's event rate with --prevalence P, or "
            f"--prevalence {event_rate:.4g} if the table is a cohort.",
        )
