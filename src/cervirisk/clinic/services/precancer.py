"""A clinic's own model of CIN2+ or CIN3+, which replaces NCI's screening table for the women whom it covers."""

from functools import lru_cache

from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.domain.rounds import get_graded_results
from cervirisk.clinic.i18n.language import _
from cervirisk.cohort.cohort import EXPORTED_GRADES, EXPORTED_OUTCOMES, SCREEN_POSITIVE, SCREENED_INPUTS
from cervirisk.errors import format_names
from cervirisk.guidance import History, PrecancerRisk, estimate_precancer_risk
from cervirisk.guidance.risk import adjust_for_triage_tests, get_screening_round
from cervirisk.guidance.risk_lookup import Approximation, RiskTable
from cervirisk.model.card import ModelCard
from cervirisk.model.file import Model
from cervirisk.vocabulary.results import HPV_TYPES
from cervirisk.weighting.conditions import list_condition_columns, may_match_condition

PRECANCER_STAGE = "screened"
_TABLE_BY_TARGET: dict[str, RiskTable] = {"cin2_plus": "clinic_cin2", "cin3_plus": "clinic_cin3"}
_COLUMN_BY_TRIAGE_TEST: dict[Approximation, str] = {"via": "via_result", "dual_stain": "dual_stain_result"}
_MIN_SLOPE, _MAX_SLOPE = 0.8, 1.25
_CACHED_PATTERN_COUNT = 4096

type _Results = tuple[tuple[str, str | None], ...]


def _list_source_columns(card: ModelCard) -> list[str]:
    """Return the export's columns that the model reads. Each HPV type is an input named "hpv_genotype: TYPE"."""
    return list(dict.fromkeys(name.partition(": ")[0] for name in card.input_names))


def is_precancer_model(card: ModelCard) -> bool:
    """Return whether the model predicts CIN2+ or CIN3+ from test results."""
    return card.target in EXPORTED_OUTCOMES and not set(_list_source_columns(card)).isdisjoint(
        EXPORTED_GRADES
    )


def check_precancer_model(card: ModelCard) -> None:
    """Raise `ApiError` unless the model reads only test results and HIV, and its validation supports its use."""
    other_names = [name for name in _list_source_columns(card) if name not in SCREENED_INPUTS]
    if other_names or card.horizon is not None:
        message = _(
            "A model of precancer may use only the HPV test, its type, cytology and HIV, and this one needs {names}. "
            "Fit it again with --stage screened.",
            names=format_names(other_names or [card.time_column]),
        )
        raise ApiError(422, "unfit_model", message)

    def get_bound(metric: str, name: str) -> float:
        estimate = card.validation.get(metric)
        bound = estimate.get(name) if isinstance(estimate, dict) else None
        return bound if isinstance(bound, int | float) else float("nan")

    is_calibrated = (
        get_bound("calibration_slope", "high") >= _MIN_SLOPE
        and get_bound("calibration_slope", "low") <= _MAX_SLOPE
    )
    if card.simulated or not (get_bound("auroc", "low") > 0.5 and is_calibrated):
        message = _(
            "This model's validation does not show that it ranks real patients better than chance, with calibrated "
            "risks. Keep NCI's tables until the clinic has more biopsies."
        )
        raise ApiError(422, "unfit_model", message)


def estimate_clinic_precancer_risk(model: Model | None, history: History) -> PrecancerRisk | None:
    """Return `model`'s risk for a positive screening round that it covers, and NCI's in any other case."""
    published = estimate_precancer_risk(history)
    if model is None or published is None or not (tests := get_screening_round(history)):
        return published
    details = get_graded_results(tests)[1]
    results: dict[str, str | None] = dict.fromkeys(EXPORTED_GRADES) | details
    results["hiv"] = None if history.hiv is None else ("negative", "positive")[history.hiv]
    risk = _predict_risk(model, tuple(results.items()))
    if risk is None:
        return published
    # If only women with one result of a triage test had biopsies, the model's risk already reflects that result.
    conditioned_names = {
        name for group in model.card.unverified_groups for name in list_condition_columns(group)
    }
    test_names = [name for name, column in _COLUMN_BY_TRIAGE_TEST.items() if column not in conditioned_names]
    row = _describe_results(model.card, results)
    estimate = PrecancerRisk(risk, _TABLE_BY_TARGET[model.card.target], f"{row} ({model.id})")
    return adjust_for_triage_tests(estimate, tests, test_names)


@lru_cache(_CACHED_PATTERN_COUNT)
def _predict_risk(model: Model, result_items: _Results) -> float | None:
    """Return the risk, or None if the training cohort had no verified women with such results."""
    results, card = dict(result_items), model.card
    names = _list_source_columns(card)
    # A negative screen leads to no biopsy, so no export can give its risk.
    if all(results[name] in (None, "negative") for name in names if name != "hiv"):
        return None
    values = _build_condition_values(results)
    if any(may_match_condition(condition, values) for condition in card.unverified_groups):
        return None
    for summary in card.inputs:
        value = results[summary.name.partition(": ")[0]]
        if value is None and not summary.missing and summary.name != "hiv":
            return None
        is_constant = summary.name == "hpv_result" and summary.sd == 0
        if is_constant and value is not None and (value == "positive") != bool(summary.mean):
            return None
    prediction = model.predict({name: results[name] for name in names}).row(0, named=True)
    has_unknown_level = "does not know" in (prediction["risk_note"] or "")
    return None if has_unknown_level else prediction["risk"]


def _build_condition_values(results: dict[str, str | None]) -> dict[str, str | None]:
    """Return the patient's value of each column of an export on which verification may have depended."""
    genotype = results["hpv_genotype"]
    types = (genotype or "").replace("HPV", "").split(", ")
    indicators = {
        f"hpv_genotype: {name}": genotype and ("positive" if name in types else "negative")
        for name in (*HPV_TYPES, *types)
    }
    return (
        results
        | indicators
        | {
            "hpv_genotype": genotype and genotype.lower(),
            "cytology": results["cytology_grade"],
            "hinselmann": results["colposcopy_grade"],
            SCREEN_POSITIVE: "positive",
        }
    )


def _describe_results(card: ModelCard, results: dict[str, str | None]) -> str:
    """Name the model's inputs in international abbreviations."""
    known = {name: results[name] for name in _list_source_columns(card)}
    hpv = {"positive": "HPV+", "negative": "HPV-"}.get(results["hpv_result"] or "")
    genotype = (known.get("hpv_genotype") or "").replace("other", "HPV+ (not 16/18)")
    cytology = known.get("cytology_grade") or ""
    cytology = {"negative": "NILM", "positive": "ASC-US+"}.get(cytology, cytology.upper().replace("_", "-"))
    return ", ".join(
        filter(None, (genotype or hpv, cytology, "HIV+" if known.get("hiv") == "positive" else ""))
    )
