"""Computes risk estimates with a model, in batches."""

from collections.abc import Mapping
from datetime import date
from math import inf, isnan
from typing import Self

import numpy as np
import polars as pl

from cervirisk.clinic.domain.estimates import (
    ModelSource,
    RiskEstimate,
    WithheldReason,
    get_clinical_exclusion,
    has_enough_answers,
)
from cervirisk.cohort.public import NHANES_CREDIT
from cervirisk.guidance import History, NextStep
from cervirisk.model.file import Model

_RISK_DECIMALS = 6


def get_model_source(model: Model) -> ModelSource:
    """Return the kind of cohort on which `model` was fitted."""
    card = model.card
    if card.simulated:
        return "simulated"
    if not card.credit or card.parent:
        return "local"
    return "survey" if card.credit == NHANES_CREDIT else "hospital"


def _get_age_range(model: Model) -> tuple[float, float]:
    """Return the lowest and the highest age for which `model` gives an estimate."""
    age_range = next((summary.central for summary in model.card.inputs if summary.name == "age"), None)
    return (age_range[0], age_range[1]) if age_range else (-inf, inf)


def score_summaries(summaries: pl.DataFrame, model: Model, today: date) -> pl.DataFrame:
    """Set the columns `risk` and `relative` of `summaries` to what `RiskScorer` gives for each chart `today`."""
    card = model.card
    born = pl.col("born").dt
    is_before_birthday = (born.month() > today.month) | (
        (born.month() == today.month) & (born.day() > today.day)
    )
    ages = summaries.select(today.year - born.year() - is_before_birthday.cast(pl.Int32)).to_series()
    is_scorable = summaries["answers"].is_not_null() & ages.is_between(*_get_age_range(model))
    risks = np.full(summaries.height, np.nan)
    if is_scorable.any():
        input_type = pl.Struct(dict.fromkeys(card.input_names, pl.Float64))
        answers = summaries["answers"].filter(is_scorable).str.json_decode(input_type).struct.unnest()
        answers = answers.with_columns(age=ages.filter(is_scorable).cast(pl.Float64)).select(card.input_names)
        inputs = answers.to_numpy(order="c", writable=True)
        model.rules.clear_contradictions(inputs)
        risks[is_scorable.to_numpy()] = model.compute_risks(inputs)[0].round(_RISK_DECIMALS)
    risk = pl.Series(risks, nan_to_null=True)
    return summaries.with_columns(risk=risk, relative=risk / card.event_rate)


class RiskScorer:
    """A `RiskEstimator` that fills in the numeric fields of its estimates when its `with` block exits.

    Scoring a batch costs little more than scoring one row. With `explain=False`, contributions are not computed.
    """

    def __init__(self, model: Model, *, explain: bool = True) -> None:
        self.model = model
        self._explain = explain
        self._pending: list[tuple[RiskEstimate, Mapping[str, float]]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        batch, self._pending = self._pending, []
        if batch:
            self._score_batch(batch)

    def estimate_risk(self, answers: Mapping[str, float], history: History, step: NextStep) -> RiskEstimate:
        """Return an estimate, which is withheld if the patient is outside the model's training population."""
        estimate = RiskEstimate(
            model=self.model.id,
            outcome=self.model.card.target,
            horizon=self.model.card.horizon,
            time_column=self.model.card.time_column,
            source=get_model_source(self.model),
            withheld=self._get_withheld_reason(answers, history, step),
        )
        if not estimate.withheld:
            self._pending.append((estimate, answers))
        return estimate

    def _get_withheld_reason(
        self, answers: Mapping[str, float], history: History, step: NextStep
    ) -> WithheldReason | None:
        card = self.model.card
        if reason := get_clinical_exclusion(
            answers, history, step, is_examined_stage=card.stage == "examined"
        ):
            return reason
        min_age, max_age = _get_age_range(self.model)
        if not min_age <= answers["age"] <= max_age:
            return "age"
        return None if has_enough_answers(answers) else "too_few_answers"

    def _score_batch(self, batch: list[tuple[RiskEstimate, Mapping[str, float]]]) -> None:
        card = self.model.card
        names = card.input_names
        estimates = [estimate for estimate, _answers in batch]
        inputs = np.array([[answers.get(name, np.nan) for name in names] for _estimate, answers in batch])
        for contradiction in self.model.rules.clear_contradictions(inputs):
            for row_index in contradiction.row_indices:
                estimates[row_index].disbelieved += contradiction.columns
        outputs = self.model.compute_risks(inputs).T.round(_RISK_DECIMALS).tolist()
        for estimate, values in zip(estimates, outputs, strict=True):
            estimate.risk, estimate.low, estimate.high = (None if isnan(value) else value for value in values)
            estimate.relative = round(values[0] / card.event_rate, 4)
        if not self._explain:
            return
        contributions = self.model.compute_contributions(inputs).round(4).tolist()
        for (estimate, answers), values in zip(batch, contributions, strict=True):
            estimate.contributions = {
                name: value for name, value in zip(names, values, strict=True) if value and name in answers
            }
