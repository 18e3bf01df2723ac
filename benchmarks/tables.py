"""Generate a benchmark table whose last column is the outcome. Usage: tables.py KIND ROW_COUNT PATH"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import cervirisk
from cervirisk.tables.writing import write_table
from cervirisk.vocabulary.questionnaire import ITEMS


def generate_questionnaire_table(row_count):
    """Return a table in the public cohort's format: its column names, and integers written as floats."""
    table = cervirisk.simulate(row_count, seed=row_count + 2027).select(list(ITEMS)).cast(float)
    return table.rename({item.name: item.aliases[0] for item in ITEMS.values()})


def generate_laboratory_table(row_count):
    """Return a table for another disease: an id, twelve continuous measurements and four categorical columns."""
    rng = np.random.default_rng(row_count)
    latent = (rng.normal(size=(12, row_count)) + rng.normal(size=row_count)) / 2
    level_codes = [rng.integers(level_count, size=row_count) for level_count in (2, 3, 6, 12)]
    logit = -2.5 + latent[0] + np.tanh(2 * latent[1]) + 0.5 * latent[2] * latent[3] + 0.3 * level_codes[1]
    measurements = np.where(rng.random(latent.shape) < 0.05, np.nan, (40 * np.exp(latent / 2)).round(3))
    return pl.DataFrame(
        {"patient_id": "P" + pl.Series(rng.permutation(row_count)).cast(pl.String)}
        | {f"assay_{index}": values for index, values in enumerate(measurements)}
        | {
            f"class_{index}": "Type " + pl.Series(codes).cast(pl.String)
            for index, codes in enumerate(level_codes)
        }
        | {"relapse": (rng.random(row_count) < 1 / (1 + np.exp(-logit))).astype(int)},
        nan_to_null=True,
    )


GENERATORS = {"questionnaire": generate_questionnaire_table, "laboratory": generate_laboratory_table}


def main(kind, row_count, output_path):
    table = GENERATORS[kind](int(row_count))
    if output_path.endswith(".csv"):
        table.write_csv(output_path, null_value="?")
    else:
        write_table([table], Path(output_path))


if __name__ == "__main__":
    main(*sys.argv[1:])
