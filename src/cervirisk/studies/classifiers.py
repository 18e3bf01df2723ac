"""Scoring a cohort with a fitted scikit-learn classifier."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from cervirisk.cohort.cohort import Cohort
from cervirisk.cohort.lexicon import SCREENING_LEXICON
from cervirisk.errors import InputError, format_names, quote_text
from cervirisk.tables.applying import parse_column
from cervirisk.tables.numbers import parse_numbers
from cervirisk.tables.text import normalize_text


def locate_features(classifier: Any, cohort: Cohort) -> dict[str, str]:
    """Return the cohort's column for each of the classifier's features, in the classifier's order."""
    name = type(classifier).__name__
    if not (hasattr(classifier, "predict_proba") or hasattr(classifier, "decision_function")):
        raise InputError(
            f"model must be a Model, or a classifier with predict_proba or decision_function; got {name}."
        )
    if not hasattr(classifier, "classes_"):
        raise InputError(f"The {name} is not fitted. Call its fit, or cross-validate it with study.")
    if hasattr(classifier, "feature_names_in_"):
        return {
            feature: cohort.resolve_column(feature, f"The {name}") for feature in classifier.feature_names_in_
        }
    source_order = [
        column for spec in cohort.mapping for column in spec.output_names if cohort.has_input(column)
    ]
    if (
        getattr(classifier, "n_features_in_", len(source_order)) != len(source_order)
        or source_order != cohort.inputs
    ):
        raise InputError(
            f"The {name} was fitted without column names, so its features cannot be matched with the cohort's "
            f"inputs ({format_names(cohort.inputs)}). Fit it on a pandas or polars frame."
        )
    return {column: column for column in cohort.inputs}


def score_cohort(classifier: Any, cohort: Cohort, column_by_feature: dict[str, str]) -> np.ndarray:
    """Return the probability of the event or, without `predict_proba`, a score that rises with it."""
    event_index = _find_event_class(classifier, cohort)
    categories = dict(_iterate_categories(classifier, list(column_by_feature), set()))
    columns = {
        feature: _restore_values(cohort, name, categories.get(feature))
        for feature, name in column_by_feature.items()
    }
    features: Any
    if not hasattr(classifier, "feature_names_in_"):
        features = np.column_stack(list(columns.values()))
    elif pandas := sys.modules.get("pandas"):  # A pipeline that was fitted on pandas may need its methods.
        features = pandas.DataFrame(columns)
    else:
        features = pl.DataFrame(
            {
                name: [None if value != value else value for value in values.tolist()]
                for name, values in columns.items()
            }
        )
    try:
        if hasattr(classifier, "predict_proba"):
            return np.asarray(classifier.predict_proba(features), dtype=float)[:, event_index]
        return np.asarray(classifier.decision_function(features), dtype=float) * (1 if event_index else -1)
    except (ValueError, TypeError, KeyError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"The {type(classifier).__name__} cannot score {cohort.name}: {reason}") from error


def _find_event_class(classifier: Any, cohort: Cohort) -> int:
    labels = normalize_text(pl.Series([str(label).removesuffix(".0") for label in classifier.classes_]))
    if len(labels) == 2:
        is_event = labels.is_in(cohort.positive.split(" or ")).to_list()
        if sum(is_event) == 1:
            return is_event.index(True)
        flags = parse_numbers(labels, ".").values.tolist()
        if set(flags) == {0, 1}:
            return flags.index(1)
    raise InputError(
        f"The classifier must have two classes, either 0 and 1 or one named {quote_text(cohort.positive)}; "
        f"got {format_names(classifier.classes_)}."
    )


def _iterate_categories(node: Any, names: list[str], visited: set[int]) -> Iterator[tuple[str, list[Any]]]:
    """Yield each feature that an encoder inside `node` treats as a category, with the values that it knows."""
    if id(node) in visited:
        return
    visited.add(id(node))
    if hasattr(node, "get_params"):
        names = list(getattr(node, "feature_names_in_", names))
        if len(getattr(node, "categories_", ())) == len(names):
            yield from zip(names, (values.tolist() for values in node.categories_), strict=True)
        for index, levels in getattr(node, "levels_", {}).items():
            yield names[index], levels
        node = list(vars(node).values())
    if isinstance(node, list | tuple):
        for child in node:
            if isinstance(child, list | tuple) or hasattr(child, "get_params"):
                yield from _iterate_categories(child, names, visited)


def _restore_values(cohort: Cohort, name: str, categories: list[Any] | None) -> np.ndarray:
    """Return a column as the classifier spells it. The cohort has lower-case levels, and 1 and 0 for yes and no."""
    cells, spec = cohort.get_column(name), cohort.mapping.get_spec(name)
    known = [value for value in categories or () if value is not None and value == value]
    if cells.dtype.is_numeric() and not any(isinstance(value, str) for value in known):
        return cells.to_numpy()
    values = cells.drop_nulls().unique().to_list()
    restored: dict[Any, Any] = {value: cohort.get_level_spelling(name, value) for value in values}
    if known and spec and spec.type != "several":
        parsed = parse_column(pl.Series([str(value) for value in known]), spec, ".", SCREENING_LEXICON)
        restored |= dict(zip(parsed.columns[0].to_list(), known, strict=True))
    restored[None] = None if None in (categories or ()) else np.nan
    return np.array([restored[value] for value in cells.to_list()], dtype=object)
