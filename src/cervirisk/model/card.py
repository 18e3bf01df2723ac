"""The model card: a model's inputs, target, training cohort and validation results.

The field names of both dataclasses are the JSON keys of the stored card, so they are part of the file format.
"""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from cervirisk._version import __version__
from cervirisk.cohort.cohort import Cohort
from cervirisk.model.explain import UNKNOWN_LEVEL
from cervirisk.tables.levels import MIN_LEVEL_ROWS, encode_levels, get_common_levels
from cervirisk.tables.mapping import MISSING, ColumnMapping, ColumnSpec
from cervirisk.tables.missing_codes import detect_missing_codes
from cervirisk.vocabulary.questionnaire import ITEMS, QuestionnaireItem, get_column_label

FORMAT_VERSION = 3
CARD_METRICS = ("auroc", "brier_skill", "calibration_slope", "calibration_intercept", "top_fifth")
"""The validation metrics that a card stores."""
FLAT_RISK_PREFIX = "risks that tell patients apart"
"""The start of the `lacks` entry of a model with a near-constant risk. It is matched in stored cards."""


@dataclass(frozen=True)
class InputSummary:
    """One model input, with summary statistics of its values in the training cohort."""

    name: str
    missing: float
    """The fraction of missing values."""
    levels: list[str] | None = None
    """The levels of a categorical input. The graph takes a level's index in this list."""
    shares: list[float] | None = None
    """The relative frequency of each level."""
    mean: float | None = None
    sd: float | None = None
    central: list[float] | None = None
    """The 1st and 99th percentiles."""
    yes_no: bool = False
    gap_codes: list[float] = field(default_factory=list)
    """Missing-value codes, such as 999, that cannot be values of this input."""


@dataclass(frozen=True)
class ModelCard:
    """The metadata of a model. It contains no patient-level data."""

    method: str
    target: str
    positive: str
    stage: str
    questionnaire: bool
    inputs: list[InputSummary]
    cohort: str
    rows: int
    positives: int
    rows_without_outcome: int
    """The number of rows excluded for a missing outcome. A large number indicates selection bias."""
    simulated: bool
    credit: str | None
    made_by: str
    outcome_of: str
    """Which patients had an outcome: "everyone", "some", or "referred" if it depended on a screening test."""
    validation: dict[str, Any] = field(default_factory=dict)
    """Cross-validated metrics, each with `value`, `low` and `high`."""
    lacks: list[str] = field(default_factory=list)
    """The features of the recommended model that this model does not have."""
    parent: str | None = None
    """The id of the model that this one recalibrates."""
    interactions: list[list[int]] | None = None
    """Sets of input indices with a joint effect; all other effects are additive in log-odds. None if unknown."""
    blank_effects: list[int] = field(default_factory=list)
    """The indices of the inputs for which the graph distinguishes a blank, an unlisted level and the mean."""
    mapping: list[dict[str, Any]] = field(default_factory=list)
    """The `ColumnMapping` records of the columns that gave the inputs and the outcome. From format 3."""
    labelled_columns: list[str] = field(default_factory=list)
    """The columns in `mapping` whose labels the training file itself declared."""
    observed_risk: float | None = None
    """The training cohort's event rate under its design. None if that is `positives` / `rows`."""
    horizon: float | None = None
    """For a time-to-event model, the time within which the event is predicted, in the units of `time_column`."""
    time_column: str | None = None
    competing: list[str] = field(default_factory=list)
    """The outcome labels that were competing events."""
    design: list[str] = field(default_factory=list)
    """Sentences that state the corrections and the assumptions of the training cohort's design."""
    unverified_groups: list[str] = field(default_factory=list)
    """The conditions that define patients who were never verified, and to whom the model does not apply."""
    format: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        ColumnMapping.from_records(self.mapping)
        if self.observed_risk is not None and not 0 < self.observed_risk < 1:
            raise ValueError(
                f"the card's observed_risk is not between 0 and 1; got {self.observed_risk!r:.60}"
            )
        if self.horizon is not None and not (self.horizon > 0 and isinstance(self.time_column, str)):
            raise ValueError(
                f"the card's horizon needs a time_column and a positive value; got {self.horizon!r:.60}"
            )
        if self.interactions is not None and not _are_index_lists(self.interactions, len(self.inputs)):
            raise ValueError(
                f"the card's interactions are not lists of input indices from 0 to {len(self.inputs) - 1}; "
                f"got {self.interactions!r:.60}"
            )
        if not _are_index_lists([self.blank_effects], len(self.inputs)):
            raise ValueError(
                f"the card's blank_effects are not input indices from 0 to {len(self.inputs) - 1}; "
                f"got {self.blank_effects!r:.60}"
            )

    @property
    def event_rate(self) -> float:
        """The event rate of the population that the model was fitted for."""
        return self.observed_risk or self.positives / self.rows

    @property
    def input_names(self) -> list[str]:
        """The names of the inputs, in the order of the graph's columns."""
        return [summary.name for summary in self.inputs]

    @cached_property
    def column_mapping(self) -> ColumnMapping:
        """How the training table was read. Before format 3, a column was a plain number or category."""
        if self.mapping:
            return ColumnMapping.from_records(self.mapping)
        specs = [
            ColumnSpec(
                summary.name, type="number" if summary.levels is None else "text", labels={}, blank=MISSING
            )
            for summary in self.inputs
            if not self.get_item(summary.name)
        ]
        return ColumnMapping(tuple(specs))

    def get_item(self, name: str) -> QuestionnaireItem | None:
        """Return the questionnaire item of the input `name`, or None if it is not an item."""
        return ITEMS.get(name) if self.questionnaire else None

    def get_label(self, name: str) -> str:
        """Return the display label of the input `name`."""
        return get_column_label(name, questionnaire=self.questionnaire)

    def get_unknown_level_code(self, name: str) -> float:
        """Return the value that the graph takes for a level of the input `name` that the card does not list."""
        return UNKNOWN_LEVEL if self.input_names.index(name) in self.blank_effects else np.nan

    def encode_inputs(self, table: pl.DataFrame) -> np.ndarray:
        """Convert a cohort's table to the graph's input matrix."""
        columns = []
        for summary in self.inputs:
            column = table[summary.name]
            if summary.levels is None:
                columns.append(column.to_numpy())
            else:
                unknown_code = self.get_unknown_level_code(summary.name)
                columns.append(encode_levels(column, summary.levels, unknown=unknown_code))
        return np.array(columns, dtype=float).T

    def to_json(self) -> str:
        """Serialize the card."""
        return json.dumps(asdict(self), allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Parse a serialized card of any supported format version."""
        fields = json.loads(text)
        fields["inputs"] = [InputSummary(**input_fields) for input_fields in fields["inputs"]]
        return cls(**fields)


def _are_index_lists(value: object, length: int) -> bool:
    """Return whether `value` is a list of lists of valid indices into a sequence of this `length`."""
    if not isinstance(value, list) or not all(isinstance(indices, list) for indices in value):
        return False
    return all(type(index) is int and 0 <= index < length for indices in value for index in indices)


def summarize_input(
    column: pl.Series, levels: list[str] | None = None, missing_codes: Iterable[float] = ()
) -> InputSummary:
    """Summarize one column of a cohort. `levels` defaults to the common levels of a text column."""
    missing_fraction = column.null_count() / len(column)
    if not column.dtype.is_numeric():
        levels = get_common_levels(column) if levels is None else levels
        level_counts = dict(column.rename("level").value_counts().iter_rows())
        frequencies = [level_counts.get(level, 0) / max(column.count(), 1) for level in levels]
        return InputSummary(column.name, missing_fraction, levels, frequencies)
    values = column.drop_nulls().to_numpy()
    # Statistics of so few values would disclose individual patients' data.
    if len(values) < min(MIN_LEVEL_ROWS, len(column)):
        return InputSummary(column.name, missing_fraction)
    unused_codes = [code for code in detect_missing_codes(values) if code not in values]
    return InputSummary(
        column.name,
        missing_fraction,
        mean=float(values.mean()),
        sd=float(values.std()),
        central=np.quantile(values, [0.01, 0.99]).tolist(),
        yes_no=bool(np.ptp(values) == 1 and np.isin(values, (0, 1)).all()),
        gap_codes=sorted({*missing_codes, *unused_codes}),
    )


def get_provenance(cohort: Cohort) -> dict[str, Any]:
    """Return the `ModelCard` keyword arguments that identify the training cohort and the software version."""
    return {
        "target": cohort.target,
        "positive": cohort.positive,
        "cohort": cohort.name,
        "rows": cohort.observations.row_count,
        "positives": cohort.observations.event_count,
        "rows_without_outcome": len(cohort.rows_without_outcome),
        "outcome_of": cohort.outcome_coverage,
        "observed_risk": cohort.observations.observed_risk if cohort.design else None,
        "horizon": cohort.follow_up.horizon if cohort.follow_up else None,
        "time_column": cohort.time_column,
        "competing": list(cohort.follow_up.competing_labels) if cohort.follow_up else [],
        "design": list(cohort.design_notes),
        "unverified_groups": list(cohort.unverified_groups),
        "simulated": cohort.simulated,
        "made_by": f"cervirisk {__version__}",
    }


def build_card(cohort: Cohort, method: str) -> ModelCard:
    """Return the card of a model that `method` fitted on `cohort`."""
    return ModelCard(
        method=method,
        stage=cohort.stage,
        questionnaire=cohort.questionnaire,
        inputs=[
            summarize_input(column, missing_codes=_get_missing_codes(cohort, column.name))
            for column in cohort.table
        ],
        credit=cohort.credit,
        mapping=_select_stored_mapping(cohort).to_records(),
        labelled_columns=[
            name for name in cohort.labelled_columns if name == cohort.target or cohort.has_input(name)
        ],
        **get_provenance(cohort),
    )


def replace_outcome_spec(card: ModelCard, cohort: Cohort) -> list[dict[str, Any]]:
    """Return the records of the card's mapping, with the outcome of `cohort` in place of the card's."""
    outcome_specs = [spec for spec in cohort.mapping if spec.role == "outcome"]
    outcome_columns = {spec.column for spec in outcome_specs}
    input_specs = [
        spec for spec in card.column_mapping if spec.role != "outcome" and spec.column not in outcome_columns
    ]
    return ColumnMapping((*input_specs, *outcome_specs)).to_records()


def _select_stored_mapping(cohort: Cohort) -> ColumnMapping:
    """Return the specs of the outcome, the inputs, and the dates that give the age."""
    specs = [
        spec if spec.role in ("outcome", "birth_date", "date") else replace(spec, role="input")
        for spec in cohort.mapping
        if spec.role in ("outcome", "birth_date", "date") or any(map(cohort.has_input, spec.output_names))
    ]
    return ColumnMapping(tuple(specs))


def _get_missing_codes(cohort: Cohort, column_name: str) -> list[float]:
    """Return the numeric missing-value codes of a column."""
    spec = cohort.mapping.get_spec(column_name)
    return list(spec.numeric_missing_codes.values()) if spec else []
