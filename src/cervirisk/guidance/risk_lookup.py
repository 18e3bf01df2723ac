"""Look up one round of HPV and cytology results in NCI's tables, and derive the cells that they lack."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from cervirisk.guidance.nci_risks import IMMEDIATE_RISKS, Cell, Context

RiskTable = Literal[
    "screening",
    "surveillance",
    "after_colposcopy",
    "after_treatment",
    "histology",
    "clinic_cin2",
    "clinic_cin3",
]
Approximation = Literal[
    "no_cytology",
    "no_hpv_test",
    "ungraded",
    "genotype",
    "via",
    "dual_stain",
    "colposcopy",
    "histology",
    "history",
    "hiv",
]

NO_HISTORY: Context = ("none", ())
LOW_CYTOLOGY, HIGH_CYTOLOGY = ("asc_us", "lsil"), ("asc_h", "agc", "hsil")
_GROUPS = dict.fromkeys(LOW_CYTOLOGY, "low") | dict.fromkeys(HIGH_CYTOLOGY, "high")
_TABLES: dict[str, RiskTable] = {
    "none": "screening",
    "colposcopy_low": "after_colposcopy",
    "colposcopy_high": "after_colposcopy",
    "treatment": "after_treatment",
}
_HPV_LABELS = {
    "negative": "HPV-",
    "positive": "HPV+",
    "16": "HPV16+",
    "18": "HPV18+",
    "other": "HPV+ (not 16/18)",
}
_CYTOLOGY_LABELS = {
    "nilm": "NILM",
    "asc_us": "ASC-US",
    "lsil": "LSIL",
    "asc_h": "ASC-H",
    "agc": "AGC",
    "hsil": "HSIL+",
    "abnormal": "ASC-US+",
}


@dataclass(frozen=True)
class PrecancerRisk:
    """The immediate risk of CIN3+, from 0 to 1, and its source."""

    risk: float
    table: RiskTable
    row: str
    """The results that were looked up, in international abbreviations."""
    approximations: tuple[Approximation, ...] = ()
    """Each reason why `risk` is derived from the published figures, and is not one of them."""

    @property
    def outcome(self) -> str:
        """The outcome whose risk this is. Only a clinic's own model may predict CIN2+."""
        return "cin2_plus" if self.table == "clinic_cin2" else "cin3_plus"

    @property
    def is_approximate(self) -> bool:
        return bool(self.approximations)

    def approximate(self, reason: Approximation, odds_ratio: float = 1) -> PrecancerRisk:
        """Return a copy that is labelled with `reason`, and whose odds are multiplied by `odds_ratio`."""
        risk = self.risk * odds_ratio / (1 + self.risk * (odds_ratio - 1))
        return replace(self, risk=risk, approximations=tuple(dict.fromkeys((*self.approximations, reason))))


def _compute_mean_risk(cells: Iterable[Cell]) -> float:
    cells = list(cells)
    return sum(percent * count for percent, count in cells) / sum(count for _, count in cells) / 100


def _select_cells(cells: dict[str, Cell], cytology: str | None) -> list[Cell]:
    """Return the cells that cover `cytology`, which may be "abnormal" or None, or [] if any is missing."""
    if cytology is None and "any" in cells:
        return [cells["any"]]
    grades = {None: ("nilm", *_GROUPS), "abnormal": tuple(_GROUPS)}.get(cytology) or (cytology or "",)
    keys = dict.fromkeys(grade if grade in cells else _GROUPS.get(grade, "") for grade in grades)
    return [cells[key] for key in keys] if keys.keys() <= cells.keys() else []


def _compute_genotype_odds_ratio(genotype: str, cytology: str | None) -> float:
    """Return the odds of `genotype` relative to any positive HPV test, in the table with no history."""
    cells = {hpv: _select_cells(row, cytology) for hpv, row in IMMEDIATE_RISKS[NO_HISTORY].items()}
    # Other types are what remains of all positives after 16 and 18.
    cells["other"] = [
        *cells["positive"],
        *((percent, -count) for percent, count in cells["16"] + cells["18"]),
    ]
    risk, pooled_risk = _compute_mean_risk(cells[genotype]), _compute_mean_risk(cells["positive"])
    if risk <= 0:
        # Too few women with AGC remain for the subtraction.
        return _compute_genotype_odds_ratio(genotype, "abnormal")
    return risk / (1 - risk) / (pooled_risk / (1 - pooled_risk))


def _iterate_contexts(context: Context) -> Iterator[Context]:
    """Yield `context`, then the same anchor with ever fewer negative rounds, then no history."""
    anchor, rounds = context
    yield context
    for count in range(min(len(rounds), 2), 0, -1):
        for kind in (rounds[-1], "hpv", "cotest"):
            yield anchor, (kind,) * count
    yield anchor, ()
    yield NO_HISTORY


def _look_up_in_context(context: Context, hpv: str | None, cytology: str | None) -> PrecancerRisk | None:
    rows = IMMEDIATE_RISKS.get(context, {})
    is_genotype = hpv in ("16", "18", "other")
    row_keys = (
        ("negative", "positive") if hpv is None else ("positive" if is_genotype and hpv not in rows else hpv,)
    )
    selections = [_select_cells(rows.get(key, {}), cytology) for key in row_keys]
    if not all(selections):
        return None
    cells = [cell for selection in selections for cell in selection]
    label = ", ".join(filter(None, (_HPV_LABELS.get(hpv or ""), _CYTOLOGY_LABELS.get(cytology or ""))))
    estimate = PrecancerRisk(
        round(_compute_mean_risk(cells), 8), _TABLES.get(context[0], "surveillance"), label
    )
    if hpv is None:
        estimate = estimate.approximate("no_hpv_test")
    elif hpv not in rows:
        estimate = estimate.approximate("genotype", _compute_genotype_odds_ratio(hpv, cytology))
    if cytology == "abnormal":
        return estimate.approximate("ungraded")
    return estimate.approximate("no_cytology") if cytology is None and len(cells) > 1 else estimate


@cache
def look_up_risk(context: Context, hpv: str | None, cytology: str | None) -> PrecancerRisk:
    """Return the risk after `hpv` and `cytology` (None if not done), from the nearest context that covers them."""
    for candidate in _iterate_contexts(context):
        if estimate := _look_up_in_context(candidate, hpv, cytology):
            return estimate if candidate == context else estimate.approximate("history")
    raise ValueError(f"No risk is defined for hpv={hpv!r} and cytology={cytology!r}.")
