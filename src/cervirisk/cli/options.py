"""Options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from cervirisk.errors import InputError

CohortArgument = Annotated[
    str,
    Argument(
        metavar="COHORT",
        help="A table, uci (the public cohort) or example (simulated; example:N has N rows).",
    ),
]
TargetOption = Annotated[
    str | None,
    Option(metavar="COL", help="The outcome column. By default the model's, screen_positive or biopsy."),
]
SheetOption = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")]
GroupOption = Annotated[str | None, Option(metavar="COL", help="The column that identifies patients.")]
SubgroupOption = Annotated[
    list[str] | None, Option("--by", metavar="COL", help="Show performance by this column. May be repeated.")
]
OutputDirectoryOption = Annotated[Path, Option("--out", metavar="DIR", help="The output directory.")]
ModelOption = Annotated[
    str,
    Option(
        "--model", metavar="FILE", help="A model file, or a bundled model: questionnaire, examined or hpv."
    ),
]
SeedOption = Annotated[
    int, Option(metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same results.")
]

CHECKPOINT_DIRECTORY = ".resume"
_OUTPUT_FILENAMES = ("predictions.csv", "model.onnx", "results.json", "report.html", "unsuppressed.csv")


def parse_proportion(text: str) -> float:
    """Parse a fraction or a percentage.

    >>> parse_proportion("0.04"), parse_proportion("4%")
    (0.04, 0.04)
    """
    try:
        return float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
    except ValueError:
        raise BadParameter(f"expected a proportion such as 0.04 or 4%; got {text!r}.") from None


ThresholdOption = Annotated[
    list[float] | None,
    Option(
        "--threshold",
        metavar="P",
        parser=parse_proportion,
        help="Figures at this risk, as in 4%. May be repeated.",
    ),
]
TitleOption = Annotated[str | None, Option(metavar="TEXT", help="The report's title.")]


def _create_design_option(metavar: str, help_text: str, **settings: Any) -> Any:
    return Option(metavar=metavar, help=help_text, rich_help_panel="Design", **settings)


@dataclass(frozen=True)
class TableOptions:
    """How a file is read. The fields are keywords of `read_cohort` and `Model.predict`."""

    sheet: SheetOption = None
    mapping: Annotated[
        Path | None,
        Option(metavar="FILE", help="How columns are read: an edited file from check --write-mapping."),
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="A text file's encoding, such as mac-roman or cp1251.")
    ] = None


@dataclass(frozen=True)
class CohortOptions(TableOptions):
    """How a table becomes a cohort. The fields are keywords of `read_cohort`."""

    positive: Annotated[
        list[str] | None, Option(metavar="LABEL", help="The outcome's label for an event. May be repeated.")
    ] = None
    drop: Annotated[list[str] | None, Option(metavar="COL", help="Exclude a column. May be repeated.")] = None
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Use a column that the checks would exclude.")
    ] = None
    weight: Annotated[str | None, _create_design_option("COL", "Sampling weights.")] = None
    stratum: Annotated[str | None, _create_design_option("COL", "A survey's strata.")] = None
    psu: Annotated[str | None, _create_design_option("COL", "A survey's primary sampling units.")] = None
    count: Annotated[str | None, _create_design_option("COL", "The number of patients in each row.")] = None
    prevalence: Annotated[
        float | None,
        _create_design_option(
            "P", "The population's event rate, for a case-control sample.", parser=parse_proportion
        ),
    ] = None
    time: Annotated[str | None, _create_design_option("COL", "Follow-up time. Needs --horizon.")] = None
    horizon: Annotated[
        float | None, _create_design_option("N", "Predict the risk within N, in the units of --time.")
    ] = None
    competing: Annotated[
        list[str] | None,
        _create_design_option("LABEL", "An outcome that prevents the event. May be repeated."),
    ] = None


@dataclass(frozen=True)
class ExecutionOptions:
    """Where tasks run. The fields are keywords of `study` and `reproduce`."""

    jobs: Annotated[int | None, Option(metavar="N", help="Processes to use. By default, one per core.")] = (
        None
    )
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at tcp://... or tls://...")
    ] = None


def get_keywords(options: object) -> dict[str, Any]:
    """Return the fields of an option group that were given, so that the callee's defaults apply to the rest."""
    return {name: value for name, value in vars(options).items() if value is not None}


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Present each dataclass parameter of `command` to Typer as one option per field."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def call_command(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(
                **{field: values.pop(field) for field in inspect.signature(group).parameters}
            )
        command(**values)

    call_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    call_command.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    )
    return call_command


def validate_output_directory(output_directory: Path, *input_paths: str) -> None:
    """Raise InputError, before any work is done, if results cannot be written without replacing an input."""
    nearest = next(path for path in (output_directory, *output_directory.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"--out must be a directory; {nearest} is a file.")
    outputs = [output_directory / name for name in _OUTPUT_FILENAMES if (output_directory / name).exists()]
    for path in map(Path, input_paths):
        if path.is_file() and any(map(path.samefile, outputs)):
            raise InputError(
                f"Writing to {output_directory} would replace {path} or its report. Choose another --out."
            )
