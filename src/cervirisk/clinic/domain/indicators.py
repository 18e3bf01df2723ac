"""The programme's indicators, and each model's predicted risks against the observed outcomes."""

from datetime import date

import polars as pl
from pydantic import BaseModel, Field

from cervirisk.clinic.domain.worklists import (
    OVERDUE_DAYS,
    apply_pending_results,
    is_lost_to_follow_up,
    select_waiting_patients,
)
from cervirisk.clinic.i18n.labels import get_outcome_label
from cervirisk.guidance.referrals import TREAT_WITHIN_MONTHS

_MIN_PATIENTS_PER_BAND = 20
_MAX_BAND_COUNT = 5


class RiskBand(BaseModel):
    """A group of patients, with their mean predicted risk and their observed event rate."""

    women: int
    predicted: float
    observed: float


class ModelCalibration(RiskBand):
    """One model's mean predicted risk, and the fraction of the same patients who then had its outcome."""

    model: str
    outcome: str
    predicts: str
    bands: list[RiskBand] = Field(description="In ascending order of predicted risk.")


class Dashboard(BaseModel):
    """The programme's indicators. Each count is a number of patients."""

    patients: int
    screened: int = Field(description="With a positive or negative result recorded here.")
    positive: int
    needed_treatment: int = Field(description="Positive, and not cleared by a later negative test.")
    treated_within_six_months: int
    overdue: int = Field(description="More than 30 days past the date of the next step.")
    lost_to_follow_up: int
    predicted_against_observed: list[ModelCalibration]


def compute_dashboard(summaries: pl.DataFrame, today: date) -> Dashboard:
    """Compute the indicators as of `today` from a table of `PatientSummary` rows."""
    is_positive = pl.col("positive").is_not_null()
    is_treated_in_time = pl.col("treated") <= pl.col("positive").dt.offset_by(f"{TREAT_WITHIN_MONTHS}mo")
    care_counts = apply_pending_results(summaries, today).select(
        patients=pl.len(),
        screened=pl.col("screened").count(),
        positive=is_positive.sum(),
        needed_treatment=(is_positive & (pl.col("treated").is_not_null() | pl.col("is_referred"))).sum(),
        treated_within_six_months=is_treated_in_time.sum(),
    )
    overdue_counts = select_waiting_patients(summaries, today).select(
        overdue=(pl.col("days_waiting") > OVERDUE_DAYS).sum(),
        lost_to_follow_up=is_lost_to_follow_up(today).sum(),
    )
    predictions = summaries.select("model", "outcome", "predicted", "observed").drop_nulls().sort("model")
    return Dashboard(
        **care_counts.collect().row(0, named=True),
        **overdue_counts.collect().row(0, named=True),
        predicted_against_observed=[_compute_calibration(rows) for rows in predictions.partition_by("model")],
    )


def _compute_calibration(predictions: pl.DataFrame) -> ModelCalibration:
    """Summarize one model's `predictions`, overall and in quantile bands. Tied risks share a band."""
    aggregates = [pl.len().alias("women"), pl.col("predicted", "observed").mean()]
    band_count = min(max(predictions.height // _MIN_PATIENTS_PER_BAND, 1), _MAX_BAND_COUNT)
    band_index = (pl.col("predicted").rank("min").cast(pl.Int64) - 1) * band_count // predictions.height
    bands = predictions.group_by(band=band_index).agg(aggregates).sort("band")
    outcome = predictions["outcome"][0]
    return ModelCalibration(
        **predictions.select(aggregates).row(0, named=True),
        model=predictions["model"][0],
        outcome=outcome,
        predicts=get_outcome_label(outcome),
        bands=[RiskBand(**row) for row in bands.iter_rows(named=True)],
    )
