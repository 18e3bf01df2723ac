"""Application of a cohort's design, and the findings that state what was corrected and assumed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cervirisk.checks.findings import Finding, create_finding
from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.design import ExitCause, SampleDesign
from cervirisk.errors import InputError, format_count, format_names, quote_text
from cervirisk.weighting.estimation import Weighting

DESIGN_CODES = (
    "sampling-design",
    "horizon",
    "partial-verification",
    "never-verified",
    "extrapolated-risk",
    "censored-labels",
)
"""The codes of the findings that describe a design. Verdicts and model cards repeat their messages."""


def apply_design(cohort: Cohort) -> tuple[Cohort, list[Finding]]:
    """Return `cohort` with weighted observations, and the findings that describe its design."""
    design = cohort.design
    assert design
    weighting = Weighting(design, cohort.observations)
    findings = [*_describe_sampling(design), *_describe_verification(cohort, weighting)]
    if design.unverified_count and not (weighting.verification and weighting.verification.covariate_names):
        # Equal weights change no figure, so the rows without an outcome are not needed.
        design = design.select_rows(np.arange(cohort.observations.row_count), np.arange(0))
        if not design.option_names:
            return replace(cohort, design=None, design_notes=_get_messages(findings)), findings
        weighting = Weighting(design, cohort.observations)
    findings += _describe_follow_up(cohort, weighting)
    verification = weighting.verification
    cohort = replace(
        cohort,
        design=design,
        observations=weighting.observations,
        design_notes=_get_messages(findings),
        verification_covariates=tuple(verification.covariate_names) if verification else (),
        unverified_groups=tuple(cell for cell, _ in verification.unrepresented_cells) if verification else (),
    )
    return cohort, findings


def refuse_unweighted_methods(method_names: Sequence[str], cohort: Cohort) -> None:
    """Raise `InputError` if the checked `cohort` needs weights, which these methods cannot use."""
    if not method_names or not cohort.design or not cohort.observations.has_unequal_weights:
        return
    parts = [name for name in cohort.design.option_names if name not in ("--stratum", "--psu")]
    remedy = "Leave it out."
    if cohort.design.unverified_count:
        parts.append("the correction for partial verification")
        remedy = "Leave it out or, to model only the verified patients, remove the rows without an outcome."
    raise InputError(
        f"{format_names(method_names)} cannot honour {' or '.join(parts)}, because it takes no weights. {remedy}"
    )


def _get_messages(findings: list[Finding]) -> tuple[str, ...]:
    return tuple(finding.message for finding in findings)


def _describe_sampling(design: SampleDesign) -> Iterator[Finding]:
    names = {role: quote_text(name) for role, name in design.column_by_role.items()}
    sentences = []
    if design.weights is not None:
        sentences.append(f"Models and figures are weighted by {names['weight']}.")
    if design.prevalence is not None:
        sentences.append(
            f"Cases and controls are weighted to a prevalence of {100 * design.prevalence:.4g}%, taken as exact."
        )
    levels = []
    if design.psus is not None:
        levels.append(f"{format_count(len(np.unique(design.psus)), 'sampling unit')} ({names['psu']})")
    if design.strata is not None:
        stratum_count = len(np.unique(design.strata))
        levels.append(
            f"{stratum_count:,} {'stratum' if stratum_count == 1 else 'strata'} ({names['stratum']})"
        )
    if levels:
        sentences.append(f"Intervals follow the {' in '.join(levels)}.")
    if design.psus is not None and design.strata is not None:
        unit_strata = design.strata[np.unique(design.psus, return_index=True)[1]]
        if single_count := np.count_nonzero(np.bincount(unit_strata) == 1):
            sentences.append(
                f"Strata with a single unit ({single_count:,}) are compared with the overall mean, "
                "which widens the intervals."
            )
    if sentences:
        columns = [name for role, name in design.column_by_role.items() if role != "time"]
        yield create_finding("sampling-design", " ".join(sentences), columns)


def _describe_verification(cohort: Cohort, weighting: Weighting) -> Iterator[Finding]:
    verification, design = weighting.verification, weighting.design
    if verification is None:
        return
    message = (
        f"{quote_text(cohort.target)} was verified in {cohort.observations.row_count:,} of "
        f"{design.table.height:,} rows. "
    )
    if verification.covariate_names:
        message += (
            f"Verification depended on {format_names(verification.covariate_names)}, so models and figures are "
            "corrected by weighting. This assumes that, among patients alike in those columns, the unverified "
            "have the same risk as the verified."
        )
    else:
        message += (
            "No input or screening test explains who was verified, so nothing is corrected. This assumes that "
            "the unverified have the same risk as the verified."
        )
    yield create_finding("partial-verification", message, [cohort.target, *verification.covariate_names])
    if verification.unrepresented_cells:
        groups = "; or ".join(
            f"{condition} ({format_count(count, 'row')})"
            for condition, count in verification.unrepresented_cells
        )
        message = (
            f"Patients were never or almost never verified where {groups}. "
            "The figures and the model apply only to the other patients."
        )
        yield create_finding("never-verified", message, [cohort.target])


def _describe_follow_up(cohort: Cohort, weighting: Weighting) -> Iterator[Finding]:
    follow_up, censoring = weighting.design.follow_up, weighting.censoring
    if follow_up is None:
        return
    time_column = weighting.design.column_by_role["time"]
    message = (
        f"Risks and figures are those at a horizon of {follow_up.horizon:g} in {quote_text(time_column)}."
    )
    if follow_up.competing_labels:
        message += f" Competing events: {format_names(follow_up.competing_labels)}."
    names = format_names(covariate.name for covariate in censoring.covariates) if censoring else ""
    if censoring:
        message += (
            f" Follow-up ended earlier in {format_count(int(follow_up.is_censored.sum()), 'row')}, and the rest "
            "are weighted to represent them. This assumes that leaving says nothing about the risk"
            + (f", given {names}." if censoring.covariates else "; no column predicts it.")
        )
    yield create_finding("horizon", message, [time_column])
    if censoring and weighting.extrapolation:
        fraction = np.average(censoring.has_cutoff, weights=weighting.baseline_weights)
        basis = f"Given their {names}, " if censoring.covariates else "In this cohort, "
        message = (
            f"{basis}{fraction:.1%} of patients had almost no chance of being followed to the horizon. "
            "Their later risk is extrapolated from the others', assuming proportional hazards."
        )
        yield create_finding("extrapolated-risk", message, [time_column])
    assert cohort.outcome_labels is not None
    censored_labels = cohort.outcome_labels.filter(follow_up.causes == ExitCause.CENSORED).unique().sort()
    if len(censored_labels) > 1:
        message = (
            f"The outcomes {format_names(censored_labels)} are all treated as censoring. "
            "If one of them prevents the event, as death does, the risks are too high."
        )
        yield create_finding("censored-labels", message, [cohort.target])
