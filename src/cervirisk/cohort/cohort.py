"""A cohort: the inputs and the observed outcome of each row."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import polars as pl

from cervirisk.cohort.column_names import match_column, require_column
from cervirisk.cohort.columns import ClearedCells
from cervirisk.cohort.design import FollowUpTimes, SampleDesign
from cervirisk.cohort.lexicon import get_grade_ranks
from cervirisk.cohort.observations import Observations
from cervirisk.errors import InputError, format_names, quote_text
from cervirisk.tables.mapping import ColumnMapping, Question, Role
from cervirisk.vocabulary.questionnaire import EXAMINATIONS, TESTS, Stage

SCREEN_POSITIVE = "screen_positive"
EXPORTED_GRADES = (
    "hpv_result",
    "hpv_genotype",
    "via_result",
    "cytology_grade",
    "dual_stain_result",
    "colposcopy_grade",
    "biopsy_grade",
)
EXPORTED_OUTCOMES = ("cin2_plus", "cin3_plus")
"""With `EXPORTED_GRADES`, the results in a clinic's export. They follow the answers, so they are not inputs."""
SCREENED_INPUTS = ("hpv_result", "hpv_genotype", "cytology_grade", "hiv")
"""The columns of an export from which the screened stage predicts one of `EXPORTED_OUTCOMES`."""
SCREENING_RESULTS = (
    *EXAMINATIONS,
    SCREEN_POSITIVE,
    *(name for name in EXPORTED_GRADES if name != "biopsy_grade"),
)
"""The results that precede a biopsy, and on which the decision to take one may depend."""


@dataclass(frozen=True, eq=False)
class Cohort:
    """Patients with a known outcome, as `read_cohort` returns them."""

    name: str
    table: pl.DataFrame
    """The candidate inputs: Float64 for numbers and for yes (1) or no (0), lower-case text for levels,
    and an Enum for ordered levels. A several-values column is one 0/1 column for each value."""
    observations: Observations
    """Each row's outcome and patient id. Every row is a separate patient until `check` assigns the ids."""
    target: str
    positive: str
    row_numbers: np.ndarray
    """Each row's number in the source file."""
    excluded_table: pl.DataFrame
    """The columns that are not inputs: the other tests, identifiers and dropped columns."""
    questionnaire: bool
    """Whether the questionnaire's names, ranges, skip logic and directions apply."""
    stage: Stage = "questionnaire"
    simulated: bool = False
    credit: str | None = None
    notes: tuple[str, ...] = ()
    """Descriptions of the detected format and layout."""
    cleared_cells: tuple[ClearedCells, ...] = ()
    rows_without_outcome: tuple[int, ...] = ()
    """The numbers of the rows that are not in `table` because their outcome is missing."""
    keep: tuple[str, ...] = ()
    item_by_column: Mapping[str, str] = field(default_factory=dict)
    """The questionnaire item name for each source column that was recognized as an item."""
    spellings: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each categorical column, the most frequent original spelling of each level."""
    mapping: ColumnMapping = field(default_factory=ColumnMapping)
    """How each source column was read."""
    stated_mapping: ColumnMapping = field(default_factory=ColumnMapping)
    """The fields of `mapping` that the user or a model's card stated."""
    questions: tuple[Question, ...] = ()
    """The columns whose cells have two plausible readings. `check` reports them as errors."""
    outcome_labels: pl.Series | None = None
    """Each row's normalized outcome label."""
    design: SampleDesign | None = None
    """The sampling, follow-up and unverified rows. `check` estimates the observations' weights from it."""
    design_notes: tuple[str, ...] = ()
    """Set by `check`: sentences that state the design's corrections and assumptions."""
    verification_covariates: tuple[str, ...] = ()
    """Set by `check`: the columns on which verification depended."""
    unverified_groups: tuple[str, ...] = ()
    """Set by `check`: the condition that defines each group of patients who were never verified."""
    labelled_columns: tuple[str, ...] = ()
    """The columns whose labels the file itself declares."""
    accented_words: tuple[str, ...] = ()
    """A sample of a text file's words outside ASCII. They may be names, so they are only for the terminal."""
    read_again: Callable[..., Cohort] | None = field(default=None, repr=False)
    """`read_cohort` with this cohort's source and options. None if a model's card has already been applied."""

    @property
    def directions(self) -> dict[str, int]:
        """The direction that the mapping states for each input."""
        return {
            name: spec.direction
            for spec in self.mapping
            for name in spec.output_names
            if spec.direction is not None and self.has_input(name)
        }

    def get_role_column(self, role: Role) -> pl.Series | None:
        """Return the column that has `role` in the mapping, or None."""
        names = self.mapping.get_columns(role)
        return self.get_column(names[0]) if names else None

    @property
    def outcome(self) -> np.ndarray:
        """1 for an event and 0 for a non-event."""
        return self.observations.outcome

    @property
    def follow_up(self) -> FollowUpTimes | None:
        """The follow-up times and the horizon, if the outcome is a time to an event."""
        return self.design.follow_up if self.design else None

    @property
    def time_column(self) -> str | None:
        """The name of the column of follow-up times."""
        return self.design.column_by_role.get("time") if self.design else None

    @property
    def inputs(self) -> list[str]:
        """The names of the input columns."""
        return self.table.columns

    @property
    def missing_cell_count(self) -> int:
        """The number of input cells that are missing in the source, excluding cells cleared as invalid."""
        invalid_cells = {
            (name, row_number)
            for cleared in self.cleared_cells
            if cleared.code != "gap-code"
            for name in cleared.columns
            if self.has_input(name)
            for row_number in cleared.row_numbers.tolist()
        }
        return sum(cells.null_count() for cells in self.table) - len(invalid_cells)

    @property
    def outcome_coverage(self) -> Literal["everyone", "some", "referred"]:
        """Which patients have an outcome. A model of referred patients only has verification bias."""
        missing_count = len(self.rows_without_outcome)
        missing_fraction = missing_count / (missing_count + self.observations.row_count)
        is_corrected = any(name in SCREENING_RESULTS for name in self.verification_covariates)
        if is_corrected and not self.unverified_groups:
            return "some"
        if self.is_test(self.target) and missing_fraction > 0.5:
            return "referred"
        if self.is_test(self.target) and self.target == "biopsy" and self._is_mostly_screen_positive():
            return "referred"
        return "some" if missing_fraction > 0.05 else "everyone"

    def _is_mostly_screen_positive(self) -> bool:
        screening_results = [test for test in self.other_tests if test.name != "biopsy"]
        if self.has_column(SCREEN_POSITIVE) and self.get_column(SCREEN_POSITIVE).dtype == pl.Float64:
            screening_results.append(self.get_column(SCREEN_POSITIVE))
        if not screening_results:
            return False
        is_positive = np.any([results.to_numpy() == 1 for results in screening_results], axis=0)
        return self.observations.compute_mean(is_positive) > 0.5

    @property
    def other_tests(self) -> pl.DataFrame:
        """The results of the questionnaire's four tests, excluding the target."""
        tests = [
            self._get_abnormal_flags(name) for name in TESTS if self.questionnaire and self.has_column(name)
        ]
        return pl.DataFrame([test for test in tests if test.dtype == pl.Float64])

    def _get_abnormal_flags(self, name: str) -> pl.Series:
        """Return the column `name`, with the grades of a graded test converted to 1 (abnormal) and 0."""
        cells, spec = self.get_column(name), self.mapping.get_spec(name)
        if not isinstance(cells.dtype, pl.Enum) or spec is None:
            return cells
        abnormal_levels = spec.positive or [
            level for level, rank in get_grade_ranks(spec.levels or ()).items() if rank
        ]
        return (
            cells.cast(pl.String).is_in(list(abnormal_levels)).cast(pl.Float64) if abnormal_levels else cells
        )

    def get_level_spelling(self, name: str, level: str) -> str:
        """Return the original spelling of `level` in column `name`."""
        return self.spellings.get(name, {}).get(level, level)

    def has_column(self, name: str) -> bool:
        """Return whether `name` is an input or an excluded column."""
        return self.has_input(name) or name in self.excluded_table.columns

    def has_input(self, name: str) -> bool:
        """Return whether `name` is an input column."""
        return name in self.table.columns

    def is_test(self, name: str) -> bool:
        """Return whether `name` is one of the questionnaire's test results."""
        return self.questionnaire and name in TESTS

    def resolve_column(self, name: str, option_name: str) -> str:
        """Return the cohort's name for the column that the option `option_name` gives in any spelling."""
        if not self.has_column(name) and match_column(name, [self.target]):
            raise InputError(
                f"{option_name} names {quote_text(name)}, which is the outcome. Choose another column."
            )
        source_column = match_column(name, list(self.item_by_column))
        if source_column and self.has_column(self.item_by_column[source_column]):
            return self.item_by_column[source_column]
        return require_column(name, self.table.columns + self.excluded_table.columns, option_name)

    def get_column(self, name: str) -> pl.Series:
        """Return the input or excluded column `name`."""
        return self.table[name] if self.has_input(name) else self.excluded_table[name]

    def exclude_inputs(self, names: Iterable[str]) -> Cohort:
        """Return a cohort in which the inputs `names` are moved to `excluded_table`."""
        names = set(names)
        excluded = [cells for cells in self.table if cells.name in names]
        retained = [cells for cells in self.table if cells.name not in names]
        return replace(
            self, table=pl.DataFrame(retained), excluded_table=pl.DataFrame([*self.excluded_table, *excluded])
        )

    def select_stage(self, stage: Stage) -> Cohort:
        """Return a cohort whose inputs are the columns that are known at `stage`."""
        if stage == self.stage:
            return self
        if stage == "questionnaire":
            return replace(self.exclude_inputs(EXAMINATIONS), stage=stage)
        if stage == "screened":
            return self._select_screening_inputs()
        if stage != "examined":
            raise InputError(f"stage must be questionnaire, examined or screened; got {quote_text(stage)}.")
        examinations = {
            name: self.get_column(name) for name in self.other_tests.columns if name in EXAMINATIONS
        }
        if examinations and all(map(self.has_input, examinations)):
            return replace(self, stage=stage)
        if self.target != "biopsy" or not examinations:
            raise InputError(
                f"--stage examined predicts the biopsy from {format_names(EXAMINATIONS)}, "
                "so it needs --target biopsy and at least one of those columns. "
                "For CIN2+ or CIN3+ in a clinic's export, give --stage screened."
            )
        table = pl.DataFrame([*self.table, *examinations.values()])
        excluded = [cells for cells in self.excluded_table if cells.name not in examinations]
        return replace(self, table=table, excluded_table=pl.DataFrame(excluded), stage=stage)

    def _select_screening_inputs(self) -> Cohort:
        specs = [spec for spec in self.mapping if spec.name in SCREENED_INPUTS]
        dropped_names = self.stated_mapping.get_columns("ignored")
        specs = [spec for spec in specs if spec.name not in dropped_names]
        if self.target not in EXPORTED_OUTCOMES or all(spec.name == "hiv" for spec in specs):
            raise InputError(
                f"--stage screened needs a clinic's export with any of {format_names(SCREENED_INPUTS[:-1])}, "
                f"and --target {' or '.join(EXPORTED_OUTCOMES)}; the target is {quote_text(self.target)}."
            )
        names = [name for spec in specs for name in spec.output_names]
        excluded = [cells for cells in (*self.table, *self.excluded_table) if cells.name not in names]
        return replace(
            self,
            table=pl.DataFrame([self.get_column(name) for name in names]),
            excluded_table=pl.DataFrame(excluded),
            stage="screened",
        )
