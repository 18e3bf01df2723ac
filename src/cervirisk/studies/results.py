"""The results of studies and validations. The terminal, results.json and the report render these objects."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from cervirisk._version import __version__
from cervirisk.checks import Review
from cervirisk.cohort.cohort import Cohort
from cervirisk.display import Reportable
from cervirisk.metrics.intervals import IntervalEstimate
from cervirisk.metrics.performance import PerformanceCurves
from cervirisk.metrics.smooth_calibration import SmoothCalibration, compute_smooth_calibration
from cervirisk.model.card import CARD_METRICS
from cervirisk.model.file import Model
from cervirisk.studies.input_calibration import InputCalibration, compute_input_calibration
from cervirisk.studies.odds_ratios import OddsRatio, compute_odds_ratios
from cervirisk.studies.population import InputShift
from cervirisk.studies.referrals import ReferralResult
from cervirisk.studies.subgroups import Subgroup

if TYPE_CHECKING:  # A validation fits no estimator, so it must not import scikit-learn.
    from cervirisk.studies.design import StudyDesign
    from cervirisk.studies.equation import ModelEquation
    from cervirisk.studies.stability import RiskStability

RECOMMENDED_NAME = "recommended"


def serialize_metrics(metrics: dict[str, IntervalEstimate]) -> dict[str, Any]:
    """Convert `metrics` to JSON data."""
    return {name: asdict(estimate) for name, estimate in metrics.items()}


def serialize_card_metrics(metrics: dict[str, IntervalEstimate]) -> dict[str, Any]:
    """Convert the subset of `metrics` that a model card stores to JSON data."""
    return serialize_metrics({name: metrics[name] for name in CARD_METRICS})


def build_metrics_frame(
    key_name: str, metrics_by_key: Mapping[str, dict[str, IntervalEstimate]]
) -> pl.DataFrame:
    """Return a long table with the columns `key_name`, metric, value, low and high."""
    rows = [
        (key, name, estimate.value, estimate.low, estimate.high)
        for key, metrics in metrics_by_key.items()
        for name, estimate in metrics.items()
    ]
    schema = {key_name: pl.String, "metric": pl.String} | dict.fromkeys(("value", "low", "high"), pl.Float64)
    return pl.DataFrame(rows, schema, orient="row")


@dataclass(frozen=True, eq=False)
class MethodResult:
    """One method's performance on held-out patients."""

    title: str
    metrics: dict[str, IntervalEstimate]
    curves: PerformanceCurves
    risk: np.ndarray = field(repr=False)
    """The risk of each row, averaged over the repeats."""
    repeats: int = 1
    difference: dict[str, IntervalEstimate] = field(default_factory=dict)
    """This method's metrics minus the first method's, on the same patients and folds."""
    thresholds: dict[float, ReferralResult] = field(default_factory=dict)
    """The figures at each requested risk threshold."""
    is_probability: bool = True
    """False for a score, of which only the discrimination is defined."""

    def to_dict(self) -> dict[str, Any]:
        """Return this method's object in results.json."""
        return {
            "title": self.title,
            "repeats": self.repeats,
            **serialize_metrics(self.metrics),
            "difference": serialize_metrics(self.difference),
            "is_probability": self.is_probability,
            "thresholds": [
                {
                    "threshold": threshold,
                    **serialize_metrics(result.metrics),
                    "suppressed": result.is_suppressed,
                }
                for threshold, result in self.thresholds.items()
            ],
        }


class _PerformanceResult(Reportable):
    """What a study and a validation derive from their methods."""

    review: Review
    methods: dict[str, MethodResult]

    @property
    def primary_method(self) -> MethodResult:
        """The method that the verdict judges, and with which the others are compared."""
        return next(iter(self.methods.values()))

    @cached_property
    def input_calibration(self) -> InputCalibration:
        """The levels and bands of the inputs in which the primary method's risks are clearly wrong."""
        if not self.primary_method.is_probability:
            return InputCalibration(0, [])
        return compute_input_calibration(
            self.review.cohort, self.review.observations, self.primary_method.risk
        )

    @cached_property
    def calibration_curve(self) -> SmoothCalibration | None:
        """The primary method's smooth calibration curve, if its risks allow one."""
        if not self.primary_method.is_probability:
            return None
        return compute_smooth_calibration(self.review.observations, self.primary_method.risk)

    def to_frame(self) -> pl.DataFrame:
        """Return one row per method and metric, unrounded."""
        return build_metrics_frame("method", {name: method.metrics for name, method in self.methods.items()})


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult(_PerformanceResult):
    """The result of `study`."""

    REPORT_BUILDER = "cervirisk.report.study:build_study_report"

    review: Review
    design: StudyDesign
    methods: dict[str, MethodResult]
    subgroups: tuple[Subgroup, ...]
    single_tests: dict[str, dict[str, IntervalEstimate]]
    """At the examined stage, the `auroc` of each examination alone and the recommended model's `gain`."""
    models: dict[str, Model]
    """The model of each exportable method, fitted on the whole cohort."""
    equation: ModelEquation
    stability: RiskStability | None
    fold: np.ndarray
    """The fold index of each row in the first repeat."""

    def __repr__(self) -> str:
        auroc = self.methods[RECOMMENDED_NAME].metrics["auroc"]
        return f"<Study of {self.review.cohort.name}: AUROC {auroc.value:.3f} ({auroc.low:.3f} to {auroc.high:.3f})>"

    @cached_property
    def odds_ratios(self) -> list[OddsRatio]:
        """The crude and adjusted odds ratios of the inputs, from ordinary logistic regression."""
        return compute_odds_ratios(self.review.cohort)

    @property
    def model(self) -> Model:
        """The recommended model."""
        return self.models[RECOMMENDED_NAME]

    @property
    def predictions(self) -> pl.DataFrame:
        """Out-of-fold risks: `risk` from the recommended model, then one column per other method."""
        return _build_predictions(self.review.cohort, self.methods, fold=self.fold + 1)

    def to_dict(self) -> dict[str, Any]:
        """Return the content of results.json."""
        return _serialize_common_fields(self) | {
            "design": self.design.to_dict() | {"group": self.review.group_column},
            "threshold": self.review.observations.observed_risk,
            "single_tests": {name: serialize_metrics(metrics) for name, metrics in self.single_tests.items()},
            "stability": asdict(self.stability) if self.stability else None,
            "models": {name: model.id for name, model in self.models.items()},
            "equation": asdict(self.equation),
            "odds_ratios": [asdict(odds_ratio) for odds_ratio in self.odds_ratios],
        }


class LogitUpdate(NamedTuple):
    """The linear function that a recalibrated model applies to its parent's logit."""

    intercept: float
    slope: float


@dataclass(frozen=True, eq=False, repr=False)
class ValidationResult(_PerformanceResult):
    """The result of `validate`."""

    REPORT_BUILDER = "cervirisk.report.validation:build_validation_report"

    review: Review
    model: Model | None
    """None if only a classifier or columns of risks were tested."""
    methods: dict[str, MethodResult]
    """`model`, each column of risks, and any `recalibrated`, whose `difference` is its cross-validated gain."""
    subgroups: tuple[Subgroup, ...]
    shifts: tuple[InputShift, ...]
    threshold: float
    is_training_cohort: bool
    """Whether the cohort has the training cohort's size and means, so that it is not independent data."""
    recalibrated: Model | None
    update: LogitUpdate | None

    def __repr__(self) -> str:
        auroc = self.primary_method.metrics["auroc"]
        return f"<Validation on {self.review.cohort.name}: AUROC {auroc.value:.3f}>"

    @property
    def predictions(self) -> pl.DataFrame:
        """The model's `risk` of each row and, if requested, the cross-validated recalibrated risk."""
        return _build_predictions(self.review.cohort, self.methods)

    def to_dict(self) -> dict[str, Any]:
        """Return the content of results.json."""
        return _serialize_common_fields(self) | {
            "inputs": self.model.card.input_names if self.model else self.review.cohort.inputs,
            "model": self.model.id if self.model else None,
            "recalibrated_model": self.recalibrated.id if self.recalibrated else None,
            "update": self.update._asdict() if self.update else None,
            "threshold": self.threshold,
            "is_training_cohort": self.is_training_cohort,
            "population": [asdict(shift) for shift in self.shifts],
        }


def _build_predictions(
    cohort: Cohort, methods: dict[str, MethodResult], **extra_columns: np.ndarray
) -> pl.DataFrame:
    columns = {"row": cohort.row_numbers, "outcome": cohort.observations.outcome} | extra_columns
    for index, (name, method) in enumerate(methods.items()):
        columns["risk" if index == 0 else f"risk_{name}"] = method.risk
    table = pl.DataFrame(columns).with_columns(pl.col(pl.Float64).round(8))
    return table.with_columns(simulated=True) if cohort.simulated else table


def _serialize_common_fields(result: StudyResult | ValidationResult) -> dict[str, Any]:
    return result.review.to_dict() | {
        "version": __version__,
        "methods": {name: method.to_dict() for name, method in result.methods.items()},
        "calibration_curve": asdict(result.calibration_curve) if result.calibration_curve else None,
        "input_calibration": asdict(result.input_calibration),
        "subgroups": [asdict(subgroup) for subgroup in result.subgroups],
    }
