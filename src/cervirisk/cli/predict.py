"""The `predict` command."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import cervirisk
from cervirisk.cli.options import ModelOption, TableOptions, get_keywords
from cervirisk.errors import InputError, format_count, sanitize_text

if TYPE_CHECKING:
    import polars as pl


def predict_risks(
    input_path: Annotated[Path, typer.Argument(metavar="FILE", help="A table of patients.")],
    *,
    model_source: ModelOption = "questionnaire",
    output_path: Annotated[
        Path | None,
        typer.Option(
            "--out", metavar="FILE", help="A .csv, .tsv, .xlsx or .parquet file. By default, print CSV."
        ),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the answers that raise each risk most.")
    ] = False,
    capacity: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Mark the N patients to see first.")
    ] = None,
    table_options: TableOptions,
) -> None:
    """Add each patient's risk and its 95% interval to a table."""
    from cervirisk.tables.writing import write_csv, write_table

    if output_path and output_path.exists() and input_path.exists() and output_path.samefile(input_path):
        raise InputError(
            f"--out would replace {input_path}, with any title, formatting or other sheets. Choose another file."
        )
    model = cervirisk.load_model(model_source)
    row_count = rejected_count = noted_count = 0

    def score_batches() -> Iterator[pl.DataFrame]:
        nonlocal row_count, rejected_count, noted_count
        for batch in model.predict_batches(
            input_path, explain=explain, capacity=capacity, **get_keywords(table_options)
        ):
            row_count += batch.height
            rejected_count += batch["risk"].null_count()
            noted_count += batch["risk_note"].count() - batch["risk"].null_count()
            yield batch

    if output_path:
        write_table(score_batches(), output_path)
    else:
        write_csv(score_batches(), sys.stdout.buffer, sanitize=sys.stdout.isatty())
    summary = (
        f"Scored {row_count - rejected_count:,} of {format_count(row_count, 'row')} with model {model.id}"
    )
    summary += " (fitted on simulated data)." if model.card.simulated else "."
    if rejected_count or noted_count:
        summary += (
            f" See risk_note: {rejected_count:,} not scored, {noted_count:,} with blanks or contradictions."
        )
    if model.card.lacks:
        summary += f" The model lacks {'; '.join(model.card.lacks)}."
    typer.echo(sanitize_text(summary), err=True)
