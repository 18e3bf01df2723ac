"""Combining the results of the tasks of a plan into a `Reproduction`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import fmean

from cervirisk.execution.tasks import TaskResults
from cervirisk.papers.paper import Paper
from cervirisk.papers.reproduce.experiment import ExperimentResult
from cervirisk.papers.reproduce.plan import DetailsKey, ExperimentKey, ExperimentPlan
from cervirisk.papers.results import (
    MEAN_TARGET,
    METRICS,
    Comparison,
    PaperResult,
    ProtocolResult,
    Reproduction,
    VariantChoices,
    VariantFailure,
)
from cervirisk.vocabulary.questionnaire import TESTS


@dataclass(frozen=True)
class _FamilyResults:
    target: str
    variant_names: list[str]
    published: ExperimentResult
    honest: ExperimentResult


def aggregate_results(plan: ExperimentPlan, results: TaskResults) -> Reproduction:
    """Return the reproduction that `results` contain. They must cover every task of `plan`."""
    comparisons: list[Comparison] = []
    means: list[Comparison] = []
    failures: list[VariantFailure] = []
    paper_results = {}
    for paper in plan.papers:
        families = list(_iter_family_results(plan, results, paper))
        paper_comparisons = list(_iter_comparisons(plan, paper, families))
        comparisons += paper_comparisons
        if paper.reports_mean_over_tests:
            means += _iter_means_over_tests(plan, paper, paper_comparisons)
        failures += _iter_failures(paper, families)
        paper_results[paper.name] = _build_paper_result(plan, results, paper, families)
    return Reproduction(
        cohort=plan.cohort.name,
        rows=plan.cohort.observations.row_count,
        positives=plan.cohort.observations.event_count,
        simulated=plan.cohort.simulated,
        credit=plan.cohort.credit,
        is_public=plan.is_public,
        questionnaire=plan.cohort.questionnaire,
        targets=plan.targets,
        main_target=plan.main_target,
        seed=plan.inputs.seed,
        settings=plan.inputs.settings,
        papers=paper_results,
        comparisons=comparisons,
        means=means,
        failures=failures,
        seconds={paper.name: _sum_cpu_seconds(plan, results, paper) for paper in plan.papers},
    )


def _iter_family_results(
    plan: ExperimentPlan, results: TaskResults, paper: Paper
) -> Iterator[_FamilyResults]:
    for target in plan.targets:
        for family in plan.families[paper.name, target]:
            published = results[ExperimentKey(paper.name, target, family[0], 0)]
            honest = results[ExperimentKey(paper.name, target, family[0], len(paper.protocols) - 1)]
            yield _FamilyResults(target, family, published, honest)


def _iter_comparisons(
    plan: ExperimentPlan, paper: Paper, families: Sequence[_FamilyResults]
) -> Iterator[Comparison]:
    for family in families:
        for variant_name, metric in product(family.variant_names, METRICS):
            honest = family.honest.metrics[variant_name][metric]
            published = family.published.metrics[variant_name][metric]
            yield Comparison(
                paper=paper.name,
                variant=variant_name,
                target=family.target,
                metric=metric,
                claimed=paper.get_claim(variant_name, family.target, metric) if plan.is_public else None,
                as_published=published.value,
                honest=honest.value,
                honest_low=honest.low,
                honest_high=honest.high,
                as_published_low=published.low,
                as_published_high=published.high,
            )


def _iter_means_over_tests(
    plan: ExperimentPlan, paper: Paper, comparisons: Sequence[Comparison]
) -> Iterator[Comparison]:
    groups = defaultdict(list)
    for comparison in comparisons:
        if comparison.target in TESTS:
            groups[comparison.variant, comparison.metric].append(comparison)
    for (variant_name, metric), group in groups.items():
        if len(group) == len(TESTS):
            yield Comparison(
                paper=paper.name,
                variant=variant_name,
                target=MEAN_TARGET,
                metric=metric,
                claimed=paper.get_claim(variant_name, MEAN_TARGET, metric) if plan.is_public else None,
                as_published=_compute_mean([comparison.as_published for comparison in group]),
                honest=_compute_mean([comparison.honest for comparison in group]),
            )


def _compute_mean(values: Sequence[float | None]) -> float | None:
    """Return the mean of `values`, or None if any of them is None."""
    defined_values = [value for value in values if value is not None]
    return fmean(defined_values) if len(defined_values) == len(values) else None


def _iter_failures(paper: Paper, families: Sequence[_FamilyResults]) -> Iterator[VariantFailure]:
    for family in families:
        for protocol_name, result in (("as_published", family.published), ("honest", family.honest)):
            for variant_name, reason in result.failures.items():
                yield VariantFailure(paper.name, variant_name, family.target, protocol_name, reason)


def _build_paper_result(
    plan: ExperimentPlan, results: TaskResults, paper: Paper, families: Sequence[_FamilyResults]
) -> PaperResult:
    ladder = []
    if plan.main_target:
        for protocol_index, protocol in enumerate(paper.protocols):
            result = results[ExperimentKey(paper.name, plan.main_target, paper.headline, protocol_index)]
            estimates = result.metrics[paper.headline]
            ladder.append(
                ProtocolResult(
                    protocol.title,
                    {metric: estimates[metric].value for metric in METRICS},
                    {metric: (estimates[metric].low, estimates[metric].high) for metric in METRICS},
                )
            )
    choices: dict[str, dict[str, VariantChoices]] = {}
    for family in families:
        choices.setdefault(family.target, {})[family.variant_names[0]] = VariantChoices(
            as_published=family.published.choices_before_split, honest=family.honest.choices_by_split
        )
    variant_titles = {
        name: variant.title for target in plan.targets for name, variant in paper.get_variants(target).items()
    }
    details_key = DetailsKey(paper.name)
    details = results[details_key].details if details_key in results else {}
    return PaperResult(paper.title, paper.citation, paper.headline, variant_titles, ladder, choices, details)


def _sum_cpu_seconds(plan: ExperimentPlan, results: TaskResults, paper: Paper) -> dict[str, float]:
    categories = {0: "as_published", len(paper.protocols) - 1: "honest"}
    seconds: dict[str, float] = defaultdict(float)
    for key, _ in plan.iter_experiments(paper):
        seconds[categories.get(key.protocol_index, "ladder")] += results[key].cpu_seconds
    return dict(seconds)
