"""Labels and number formats that the tables and charts of a reproduction share."""

from cervirisk.papers.results import METRICS, MULTICLASS_TARGET, Comparison, Reproduction, VariantChoices
from cervirisk.vocabulary.questionnaire import TESTS, get_column_label

METRIC_TITLES = {name: name.upper() if name in ("f1", "auroc") else name.capitalize() for name in METRICS}
MAIN_METRICS = ("accuracy", "sensitivity", "auroc")
EMPTY_CELL = "\N{EN DASH}"
SELECTION_COUNT_HEADER = "Honest folds that chose it"
_EPONYMOUS_TESTS = TESTS[:2]


def format_column_name(result: Reproduction, column: str) -> str:
    """Return the display label of an input column."""
    return get_column_label(column, questionnaire=result.questionnaire)


def describe_target(target: str) -> str:
    """Return the name of `target` as it appears inside a sentence."""
    if target == MULTICLASS_TARGET:
        return "no, one or several tests positive"
    return target.capitalize() if target in _EPONYMOUS_TESTS else target


def get_format_spec(metric: str) -> str:
    return ".2f" if metric == "auroc" else ".1%"


def format_metric(value: float | None, metric: str) -> str:
    return EMPTY_CELL if value is None else format(value, get_format_spec(metric))


def format_selection_count(choices: VariantChoices, column: str) -> str:
    """Return the number of honest folds that selected `column`, as in "4 of 5"."""
    selection_count = sum(column in fold["selected"] for fold in choices["honest"])
    return f"{selection_count} of {len(choices['honest'])}"


def get_compared_values(comparison: Comparison) -> tuple[float | None, ...]:
    """Return the claimed, as-published and honest values, in that order."""
    return comparison.claimed, comparison.as_published, comparison.honest
