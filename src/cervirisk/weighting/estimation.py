"""Estimation of a design's weights, and propagation of their error into every variance."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from cervirisk.cohort.design import SampleDesign
from cervirisk.cohort.observations import Observations
from cervirisk.errors import InputError
from cervirisk.weighting.censoring import CensoringModel, fit_censoring_model
from cervirisk.weighting.covariates import bin_covariates
from cervirisk.weighting.extrapolation import ExtrapolationModel, fit_extrapolation_model
from cervirisk.weighting.variance import SamplingUnits
from cervirisk.weighting.verification import VerificationModel, fit_verification_model


class Weighting:
    """The fitted weights of a design. Each model is fitted with the weights of the stages before it.

    The stages are sampling, verification, and then either the prevalence or censoring.

    Attributes
    ----------
    baseline_weights
        The weight of each row of the cohort at the start of follow-up, with a mean of about 1.

    Examples
    --------
    >>> import polars as pl
    >>> design = SampleDesign(pl.DataFrame(height=4), prevalence=0.01)
    >>> weighting = Weighting(design, Observations.from_outcome(np.array([1, 1, 0, 0])))
    >>> round(weighting.observations.observed_risk, 6)
    0.01
    """

    verification: VerificationModel | None = None
    censoring: CensoringModel | None = None
    extrapolation: ExtrapolationModel | None = None

    def __init__(self, design: SampleDesign, observations: Observations) -> None:
        self.design = design
        row_count = observations.row_count
        sample_count = row_count + design.unverified_count
        weights = np.ones(sample_count) if design.weights is None else _normalize(design.weights)
        if design.unverified_count:
            is_verified = np.arange(sample_count) < row_count
            self.verification = fit_verification_model(
                bin_covariates(design.covariates), is_verified, weights
            )
            weights = weights * self.verification.factors
        weights = _normalize(weights[:row_count])
        if design.prevalence is not None:
            weights = _match_prevalence(weights, observations.outcome, design.prevalence)
        self.baseline_weights = weights
        probabilities = None
        if design.follow_up and design.follow_up.is_censored.any():
            covariates = bin_covariates(design.covariates.head(row_count))
            self.censoring = censoring = fit_censoring_model(covariates, design.follow_up, weights)
            if not np.isnan(censoring.cutoff_times).all():
                self.extrapolation = fit_extrapolation_model(
                    covariates, censoring.covariates, design.follow_up, weights, censoring.cutoff_times
                )
                probabilities = observations.outcome.astype(float)
                probabilities[self.extrapolation.rows] = self.extrapolation.probabilities
            weights = weights * censoring.factors
        self._rows = Observations(observations.outcome, observations.patient_ids, weights, probabilities)

    @property
    def observations(self) -> Observations:
        """The observations with their final weights, and with this object as their variance estimator."""
        return replace(self._rows, variance_estimator=self, design_indices=np.arange(self._rows.row_count))

    def refit(self, indices: np.ndarray, unverified_indices: np.ndarray) -> Weighting:
        """Estimate the weights again from the cohort's rows at `indices` and those unverified rows alone."""
        return Weighting(
            self.design.select_rows(indices, unverified_indices), self._rows.select_rows(indices)
        )

    @cached_property
    def unit_ids(self) -> np.ndarray:
        """The independently sampled unit of each row of the sample: its PSU, or else its patient."""
        if self.design.psus is not None:
            return self.design.psus
        patient_ids = self._rows.patient_ids
        return np.concatenate([patient_ids, patient_ids.max() + 1 + np.arange(self.design.unverified_count)])

    @property
    def degrees_of_freedom(self) -> int | None:
        """The number of primary sampling units minus the number of strata, or None without such units."""
        return None if self.design.psus is None else self._units.degrees_of_freedom

    @cached_property
    def _units(self) -> SamplingUnits:
        strata = self.design.strata
        if strata is None and self.design.psus is not None:
            strata = np.zeros_like(self.design.psus)
        return SamplingUnits(self.unit_ids, strata)

    def compute_variance(self, influence: np.ndarray, indices: np.ndarray) -> float:
        """Return the variance of a statistic of the rows at `indices`, which have the given `influence`."""
        observations = self._rows
        non_event_influence, event_influence = np.zeros((2, observations.row_count))
        non_event_influence[indices], event_influence[indices] = np.broadcast_to(influence, (2, len(indices)))
        # A contribution is the derivative with respect to the logarithm of a weight. The chain rule
        # passes it back through the stages, to the sampling weight.
        contributions = (
            observations.event_weights * event_influence
            + observations.non_event_weights * non_event_influence
        )
        if self.censoring:
            contributions += self.censoring.compute_correction(contributions)
        if self.extrapolation:
            sensitivities = observations.row_weights * (event_influence - non_event_influence)
            contributions += self.extrapolation.compute_correction(sensitivities)
        if self.design.prevalence is not None:
            outcome, weights = observations.outcome, observations.row_weights
            class_means = np.bincount(outcome, contributions) / np.bincount(outcome, weights)
            contributions -= weights * class_means[outcome]
        if self.verification:
            contributions = np.pad(contributions, (0, self.design.unverified_count))
            contributions += self.verification.compute_correction(contributions)
        return self._units.compute_variance(contributions)


def get_weighting(observations: Observations) -> Weighting | None:
    """Return the weighting of a whole cohort's `observations`, or None if the cohort has no design."""
    estimator = observations.variance_estimator
    return estimator if isinstance(estimator, Weighting) else None


def _normalize(weights: np.ndarray) -> np.ndarray:
    if not weights.any():
        raise InputError("Every row with an outcome has a weight of 0. Check the --weight column.")
    weights = weights / weights.max()
    return weights / weights.mean()


def _match_prevalence(weights: np.ndarray, outcome: np.ndarray, prevalence: float) -> np.ndarray:
    class_fractions = np.bincount(outcome, weights, minlength=2) / weights.sum()
    if not class_fractions.all():
        raise InputError("--prevalence needs both cases and controls with a positive weight.")
    return weights * (np.array([1 - prevalence, prevalence]) / class_fractions)[outcome]
