"""A model as one ONNX file. Loading it parses a graph and a JSON card, and executes no code."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cervirisk.cohort.column_names import build_column_matcher
from cervirisk.errors import InputError
from cervirisk.files import write_file
from cervirisk.model.file_format import check_format_version, verify_checksum
from cervirisk.model.predicting import resolve_name_conflicts, score_batches
from cervirisk.model.runtime import ModelRuntime
from cervirisk.tables.mapping_file import MappingSource, read_mapping
from cervirisk.tables.reading import open_table

BUNDLED_MODELS = {
    name: Path(__file__).with_name("bundled") / f"{name}.onnx"
    for name in ("questionnaire", "examined", "hpv")
}
MAX_FILE_BYTES = 500_000_000
_ID_LENGTH = 12


class Model:
    """A fitted model. Get one from `load_model` or from a study.

    Attributes
    ----------
    card
        The model's inputs, target, training cohort and validation results.
    id
        The first 12 hex digits of the file's checksum.
    content
        The bytes of the ONNX file.
    """

    def __init__(self, content: bytes, name: str = "The model") -> None:
        # Both checks run before any parser reads the content.
        check_format_version(content, name)
        self.id = verify_checksum(content, name)[:_ID_LENGTH]
        if not _is_bundled(content):
            from cervirisk.model.graph_validation import validate_graph  # importing onnx is slow

            validate_graph(content, name)
        self.content = content
        self._runtime = ModelRuntime(content, name)
        self.card = self._runtime.card
        self.rules = self._runtime.rules

    def __repr__(self) -> str:
        return f"<Model {self.id}: {self.card.method}, for {self.card.target}, fitted on {self.card.cohort}>"

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file to `path`."""
        write_file(Path(path), self.content)

    def compute_risks(self, answers: np.ndarray) -> np.ndarray:
        """Score validated `answers`. Return shape (3, rows): the risk and its interval bounds, NaN if absent."""
        return self._runtime.compute_risks(answers)

    def compute_contributions(self, answers: np.ndarray) -> np.ndarray:
        """Return the change in log-odds due to each validated answer, relative to a missing value."""
        return self._runtime.compute_contributions(answers)

    def predict(
        self,
        table: Any,
        *,
        explain: bool = False,
        capacity: int | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        mapping: MappingSource = None,
    ) -> Any:
        """Score patients.

        Parameters
        ----------
        table
            A file, a pandas or polars frame, a dict of one patient's answers, or a list of such dicts.
        explain
            Add ``reasons``: the answers that raise each risk most.
        capacity
            Add ``see_first``, true for this many rows with the highest risks. Ties are broken by input order.
        sheet, encoding, mapping
            As in `read_cohort`. What `mapping` does not state is read as in the model's training table.

        Returns
        -------
        The input's rows and columns, with ``risk``, ``risk_low``, ``risk_high`` and ``risk_note``: a
        pandas frame for a pandas frame, and a polars frame otherwise. A row with an invalid value has a
        null risk, and its note gives the reason.

        Examples
        --------
        >>> scored = load_model().predict([{"age": 34, "smokes": "no"}, {"age": 340}])
        >>> scored["risk"].is_null().to_list()
        [False, True]
        """
        scored = pl.concat(
            self.predict_batches(
                table, explain=explain, capacity=capacity, sheet=sheet, encoding=encoding, mapping=mapping
            )
        )
        is_pandas = hasattr(table, "iloc")
        if not is_pandas:
            return scored
        if scored.height != len(table):
            return type(table)(scored.to_dict(as_series=False))  # The rows of REDCap records were joined.
        outputs = {name: scored[name].to_numpy() for name in scored.columns[table.shape[1] :]}
        return table.rename(columns=resolve_name_conflicts(table.columns, outputs)).assign(**outputs)

    def predict_batches(
        self,
        table: Any,
        *,
        explain: bool = False,
        capacity: int | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        mapping: MappingSource = None,
    ) -> Iterator[pl.DataFrame]:
        """Yield the result of `predict` in batches, for files that do not fit in memory."""
        expected_names = [*self.card.input_names, *(spec.column for spec in self.card.column_mapping)]
        read_batches = open_table(
            table, sheet=sheet, encoding=encoding, is_expected_column=build_column_matcher(expected_names)
        )
        return score_batches(
            self._runtime, read_batches, read_mapping(mapping), explain=explain, capacity=capacity
        )


def _is_bundled(content: bytes) -> bool:
    return any(
        path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
        for path in BUNDLED_MODELS.values()
    )


def load_model(path: str | PathLike[str] = "questionnaire") -> Model:
    """Load a model file, or a bundled model: ``"questionnaire"`` or ``"examined"`` for the biopsy, or ``"hpv"``.

    Examples
    --------
    >>> card = load_model().card
    >>> card.target, card.rows
    ('biopsy', 858)
    """
    model_path = BUNDLED_MODELS.get(path, Path(path)) if isinstance(path, str) else Path(path)
    if not model_path.is_file():
        raise InputError(
            f"There is no model file {path}. Give an .onnx file, questionnaire, examined or hpv."
        )
    file_size = model_path.stat().st_size
    if file_size > MAX_FILE_BYTES:
        raise InputError(
            f"{model_path.name} has {file_size:,} bytes; a model file may have at most {MAX_FILE_BYTES:,}."
        )
    return Model(model_path.read_bytes(), model_path.name)
