"""`RiskModel`, the scikit-learn interface of the recommended model."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from cervirisk.cohort.column_names import map_columns_to_items
from cervirisk.cohort.observations import Observations
from cervirisk.learners.frames import encode_features, get_feature_names
from cervirisk.learners.risk_model.basis import Basis
from cervirisk.learners.risk_model.calibration import fit_calibration
from cervirisk.learners.risk_model.directions import find_contradicted_columns, resolve_directions
from cervirisk.learners.risk_model.knots import InputSpec
from cervirisk.learners.risk_model.sample import build_sample
from cervirisk.learners.risk_model.shrinkage import fit_score
from cervirisk.learners.risk_model.terms import TermKind
from cervirisk.learners.validation import validate_weights
from cervirisk.metrics.intervals import Z_95
from cervirisk.model.explain import UNKNOWN_LEVEL, compute_contributions
from cervirisk.vocabulary.aliases import is_questionnaire
from cervirisk.vocabulary.answers import AnswerRules
from cervirisk.vocabulary.outcomes import is_cervical_outcome
from cervirisk.vocabulary.questionnaire import EXAMINATIONS, ITEMS

_THREADPOOL_CONTROLLER = ThreadpoolController()
_INTERVAL_BLOCK_ROWS = 16384


class RiskModel(ClassifierMixin, BaseEstimator):
    """A calibrated risk model that is additive on the logit scale, with an interval for every risk.

    Each input has a piecewise-linear effect, shrunk by an amount that `fit` selects. Text and categorical
    columns are categories; a polars Enum and an ordered pandas category are ordered. A missing value has its
    own effect, except that a skipped questionnaire item never lowers a risk. Unordered levels with fewer
    than five rows are pooled, and a level not seen in training joins them.

    Parameters
    ----------
    directions
        Monotonicity constraints, by column name or index: 1 if a larger value never lowers the risk, -1 if
        it never raises it, and 0 for no constraint. These extend and override the questionnaire's.
    questionnaire
        Whether the questionnaire's directions and skip logic apply to the columns that it recognizes.
        By default they apply if the column names identify a cervical screening cohort.
    cervical_outcome
        Whether the outcome is cervical precancer or cancer. For any other, the questionnaire's directions do
        not apply. By default this is inferred from the name of `y`, and is true if `y` has no name.

    Attributes
    ----------
    levels_
        The levels of each categorical column, by column index.
    items_
        The name of the questionnaire item in each column, or an empty string.
    examinations_
        The indices of the examination columns, which enter the calibration instead of the additive score.
    interactions_
        The sets of column indices that have a joint, non-additive effect.
    contradicted_directions_
        The direction of each input, by name, that was enforced although the data clearly contradict it.

    Examples
    --------
    >>> import cervirisk
    >>> cohort = cervirisk.read_cohort("example")
    >>> model = RiskModel().fit(cohort.table, cohort.outcome)
    >>> risk = model.predict_proba(cohort.table)[:, 1]
    >>> low, high = model.predict_interval(cohort.table).T
    >>> bool(((low < risk) & (risk < high)).all())
    True
    """

    levels_: dict[int, list[str]]
    ordered_columns_: list[int]

    def __init__(
        self,
        *,
        directions: Mapping[Any, int] | None = None,
        questionnaire: bool | None = None,
        cervical_outcome: bool | None = None,
    ) -> None:
        self.directions = directions
        self.questionnaire = questionnaire
        self.cervical_outcome = cervical_outcome

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        patient_counts: Any = None,
        other_tests: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X, y
            The inputs, with missing values as NaN or null, and a binary outcome.
        sample_weight
            The weight of each row. Integer weights give the model that repeated rows give. Other weights are
            sampling weights, whose scale has no effect.
        patient_counts
            The number of patients in each row. Pass ones if integer `sample_weight` are sampling weights.
        other_tests
            Results (0, 1 or NaN) of other tests for the same disease, one column per test. They are auxiliary
            training labels, weighted by how well they help to predict `y`, and are never inputs.
        groups
            Patient ids. A patient's rows, like duplicate rows, are left out together to select the shrinkage.
        """
        is_cervical = self._is_cervical_outcome(y)
        outcome = self._encode_outcome(y)
        check_consistent_length(X, outcome, other_tests, groups)
        weights, counts = validate_weights(sample_weight, patient_counts, outcome)
        answers = encode_features(self, X, reset=True, unknown_level=UNKNOWN_LEVEL, row_counts=counts)
        feature_names = get_feature_names(self)
        self.items_ = self._match_items(feature_names)
        self.examinations_ = [
            index for index, item in enumerate(self.items_) if is_cervical and item in EXAMINATIONS
        ]
        specs = self._list_input_specs(feature_names, is_cervical=is_cervical)
        AnswerRules(self.items_).fill_implied_answers(answers)
        rows = slice(None) if weights.all() else weights > 0
        pooled_labels = None
        if other_tests is not None and np.size(other_tests):
            labels = np.column_stack([outcome, np.asarray(other_tests, dtype=float)])
            pooled_labels = np.nanmean(labels[rows], axis=1)
        sample = build_sample(
            answers[rows],
            outcome[rows],
            pooled_labels=pooled_labels,
            weights=weights[rows],
            counts=counts[rows],
            groups=None if groups is None else np.asarray(groups)[rows],
        )
        del answers  # `sample` has its own copy if rows were merged.
        # The matrices are small, so NumPy's and SciPy's BLAS thread pools would only contend for cores.
        with _THREADPOOL_CONTROLLER.limit(limits=1, user_api="blas"):
            self.basis_ = Basis(specs, sample)
            score_fit = fit_score(self.basis_, sample)
            contradicted_columns = find_contradicted_columns(self.basis_, sample, score_fit.leave_out_scores)
        column_count = self.basis_.column_count
        self.coefficients_ = score_fit.coefficients[:column_count]
        # The intercept's variance is counted once, in the calibration.
        self.covariance_ = np.pad(score_fit.covariance[1:column_count, 1:column_count], (1, 0))
        self.calibration_ = fit_calibration(
            score_fit.leave_out_scores,
            sample.answers[:, self.examinations_],
            Observations.from_outcome(sample.outcome),
            sample.weights,
        )
        self.interactions_ = self._list_interactions()
        self.contradicted_directions_ = {
            feature_names[spec.column]: spec.direction
            for spec in specs
            if spec.column in contradicted_columns
        }
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds of the second class."""
        return self._compute_logit(self._encode_answers(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class; the second column is the risk."""
        risk = expit(self.decision_function(X))
        return np.column_stack([1 - risk, risk])

    def predict(self, X: Any) -> np.ndarray:
        """Return the more probable class. For a rare outcome this is nearly constant: use `predict_proba`."""
        is_event = self.decision_function(X) > 0
        return self.classes_[is_event.astype(int)]

    def predict_interval(self, X: Any) -> np.ndarray:
        """Return the lower and upper bounds of each risk's 95% interval, with shape (rows, 2)."""
        answers = self._encode_answers(X)
        score = self._compute_score(answers)
        findings = answers[:, self.examinations_]
        variance = self.calibration_.compute_variance(score, self._compute_score_variance(answers), findings)
        margin = Z_95 * np.sqrt(variance)
        return expit(self.calibration_.compute_logit(score, findings)[:, None] + margin[:, None] * [-1, 1])

    def contributions(self, X: Any) -> np.ndarray:
        """Return the change in log-odds due to each value, relative to the average; one column per input."""
        answers = self._encode_answers(X)
        return compute_contributions(
            self._compute_logit,
            answers,
            AnswerRules(self.items_),
            self.interactions_,
            self.basis_.get_blank_effect_columns(),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_class = False
        return tags

    def _encode_outcome(self, y: Any) -> np.ndarray:
        """Set `classes_`, and return `y` as 0.0 and 1.0."""
        y = validate_data(self, y=y)
        check_classification_targets(y)
        target_type = type_of_target(y, input_name="y")
        if target_type != "binary":
            raise ValueError(
                f"Only binary classification is supported. The type of the target is {target_type}."
            )
        self.classes_, outcome = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(
                f"y has only one class or is empty; expected two classes, got {self.classes_.tolist()}."
            )
        return outcome.astype(float)

    def _match_items(self, feature_names: list[str]) -> list[str]:
        use_questionnaire = (
            is_questionnaire(feature_names) if self.questionnaire is None else self.questionnaire
        )
        item_by_column = map_columns_to_items(feature_names) if use_questionnaire else {}
        return [
            "" if index in self.levels_ else item_by_column.get(name, "")
            for index, name in enumerate(feature_names)
        ]

    def _is_cervical_outcome(self, y: Any) -> bool:
        if self.cervical_outcome is not None:
            return self.cervical_outcome
        name = getattr(y, "name", None)
        return is_cervical_outcome(name) if name and isinstance(name, str) else True

    def _list_input_specs(self, feature_names: list[str], *, is_cervical: bool) -> list[InputSpec]:
        """Describe each column of the additive score."""
        kinds = {
            index: TermKind.ORDERED_CATEGORY if index in self.ordered_columns_ else TermKind.CATEGORY
            for index in self.levels_
        }
        directions: dict[int, int] = {
            index: ITEMS[item].direction for index, item in enumerate(self.items_) if item and is_cervical
        }
        directions |= resolve_directions(
            self.directions or {},
            feature_names,
            unordered_columns=[index for index, kind in kinds.items() if kind is TermKind.CATEGORY],
            examination_columns=self.examinations_,
        )
        follow_up_columns = {follow_up for _, follow_up in AnswerRules(self.items_).follow_ups}
        return [
            InputSpec(
                index,
                kinds.get(index, TermKind.NUMBER),
                directions.get(index, 0),
                level_count=len(self.levels_.get(index, ())),
                is_item=bool(item),
                is_follow_up=index in follow_up_columns,
            )
            for index, item in enumerate(self.items_)
            if index not in self.examinations_
        ]

    def _list_interactions(self) -> list[list[int]]:
        pair_columns = self.basis_.get_pair_columns()
        if not self.examinations_:
            return pair_columns
        # The set of available examinations selects the calibration slope, which scales every other effect.
        single_columns = [[column] for column in sorted({term.column for term in self.basis_.terms})]
        return [columns + self.examinations_ for columns in (*pair_columns, *single_columns, [])]

    def _encode_answers(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return encode_features(self, X, reset=False, unknown_level=UNKNOWN_LEVEL)

    def _compute_score(self, answers: np.ndarray) -> np.ndarray:
        """Return the uncalibrated score. Values implied by skip logic are written into `answers` in place."""
        AnswerRules(self.items_).fill_implied_answers(answers)
        return self.basis_.compute_score(answers, self.coefficients_)

    def _compute_score_variance(self, answers: np.ndarray) -> np.ndarray:
        variances = []
        for block in np.array_split(answers, len(answers) // _INTERVAL_BLOCK_ROWS + 1):
            design = self.basis_.build_design(block)
            variances.append(np.einsum("ij,ij->i", design @ self.covariance_, design))
        return np.concatenate(variances)

    def _compute_logit(self, answers: np.ndarray) -> np.ndarray:
        return self.calibration_.compute_logit(self._compute_score(answers), answers[:, self.examinations_])
