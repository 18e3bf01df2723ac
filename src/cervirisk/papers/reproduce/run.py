"""The `reproduce` function. It imports the papers extra only when it is called."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from cervirisk.errors import InputError, format_names, quote_text, require_extra
from cervirisk.execution.runner import Runner
from cervirisk.papers.catalogue import PAPER_NAMES, load_paper
from cervirisk.papers.reproduce.targets import read_targets
from cervirisk.papers.results import Reproduction

_MAX_SEED = 2**32 - 1


def reproduce(
    papers: Iterable[str] | str = (),
    *,
    cohort: Any = "uci",
    targets: Iterable[str] | str = (),
    positive: str | None = None,
    drop: Iterable[str] | str = (),
    keep: Iterable[str] | str = (),
    sheet: str | None = None,
    mapping: Mapping[str, str] | str | PathLike[str] | None = None,
    group: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    cluster: str | None = None,
    resume: Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Reproduction:
    """Run the experiments of `papers` under their own and the honest protocol, and compare with their claims.

    Parameters
    ----------
    papers
        Any of ``"ccpm"``, ``"cervdetect"``, ``"boosted"`` and ``"pca-ga-mlp"``; by default all.
    cohort, positive, drop, keep, sheet, mapping
        The source and the options of `read_cohort`. Claims are included only for the public cohort, with
        all its inputs and with positive test results as the outcomes.
    targets
        Outcome columns. By default the four tests, and for ``"boosted"`` also ``"tests_positive"``.
    settings
        Parameters to set in every step that accepts them, such as ``{"generations": 20}``. The report
        lists them.
    group, seed, jobs, cluster, resume, progress
        As in `study`.

    Examples
    --------
    >>> result = reproduce("cervdetect", cohort="example:600", targets="biopsy", settings={"n_estimators": 5}, jobs=1)
    >>> accuracy = result.get_comparisons("cervdetect", "network", "biopsy")["accuracy"]
    >>> accuracy.claimed, 0 < accuracy.honest_low < accuracy.honest < accuracy.honest_high
    (None, True)
    """
    runner = Runner(jobs=jobs, cluster=cluster, resume=resume, progress=progress)
    paper_names = _resolve_paper_names(papers)
    if not 0 <= seed <= _MAX_SEED:
        raise InputError(f"seed must be between 0 and {_MAX_SEED}; got {seed}.")
    with require_extra("papers", "reproduce"):
        from cervirisk.papers.reproduce.aggregation import aggregate_results
        from cervirisk.papers.reproduce.experiment import ExperimentInputs
        from cervirisk.papers.reproduce.plan import ExperimentPlan

        selected_papers = [load_paper(name) for name in paper_names]

    target_data = read_targets(
        cohort,
        _split_names(targets),
        group=group,
        drop=[drop] if isinstance(drop, str) else list(drop),
        positive=positive,
        keep=keep,
        sheet=sheet,
        mapping=mapping,
    )
    inputs = ExperimentInputs(target_data, seed, dict(settings or {}))
    plan = ExperimentPlan(selected_papers, inputs)
    results = runner.run_tasks(plan.build_tasks(), inputs, fingerprint=inputs.compute_fingerprint())
    return aggregate_results(plan, results)


def _resolve_paper_names(papers: Iterable[str] | str) -> list[str]:
    """Return the requested names in the order of `PAPER_NAMES`. No name, or ``all``, selects every paper."""
    requested = [name.lower() for name in _split_names(papers)]
    for name in requested:
        if name not in (*PAPER_NAMES, "all"):
            raise InputError(f"There is no paper {quote_text(name)}. Papers: {format_names(PAPER_NAMES)}.")
    if not requested or "all" in requested:
        return list(PAPER_NAMES)
    return [name for name in PAPER_NAMES if name in requested]


def _split_names(values: Iterable[str] | str) -> list[str]:
    """Split each of `values` at commas, and return the unique non-empty names in order."""
    if isinstance(values, str):
        values = [values]
    names = (name.strip() for value in values for name in value.split(","))
    return list(dict.fromkeys(name for name in names if name))
