"""Selection and validation of the experiments that `reproduce` runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from cervirisk.errors import InputError, format_names
from cervirisk.execution.tasks import TaskKey, TaskPlan
from cervirisk.papers.catalogue import load_papers
from cervirisk.papers.paper import Paper
from cervirisk.papers.reproduce.experiment import (
    DetailsResult,
    Experiment,
    ExperimentInputs,
    ExperimentResult,
)
from cervirisk.papers.results import MULTICLASS_TARGET


@dataclass(frozen=True)
class ExperimentKey(TaskKey[ExperimentResult]):
    """The task that evaluates the family of variants whose first member is `variant_name`."""

    paper_name: str
    target: str
    variant_name: str
    protocol_index: int


@dataclass(frozen=True)
class DetailsKey(TaskKey[DetailsResult]):
    """The task that computes the data of a paper's own charts."""

    paper_name: str


class ExperimentPlan:
    """The experiments of a reproduction.

    Every variant runs on each target under the published and the honest protocol. Each headline variant
    also runs on `main_target` under the intermediate protocols.
    """

    def __init__(self, papers: Sequence[Paper], inputs: ExperimentInputs) -> None:
        self.inputs = inputs
        self.targets = [
            target for target in inputs.targets if any(paper.get_variants(target) for paper in papers)
        ]
        self.papers = [
            paper for paper in papers if any(paper.get_variants(target) for target in self.targets)
        ]
        if not self.papers:
            supported = ", ".join(paper.name for paper in load_papers() if paper.multiclass_variants)
            raise InputError(
                f"Only {supported} supports the three classes of {MULTICLASS_TARGET}. Add another target."
            )
        binary_targets = [target for target in self.targets if target != MULTICLASS_TARGET]
        self.main_target = "biopsy" if "biopsy" in binary_targets else next(iter(binary_targets), None)
        self.cohort = inputs.targets[self.main_target or MULTICLASS_TARGET].cohort
        self.is_public = all(data.is_published_experiment for data in inputs.targets.values())
        _validate_row_count(self.papers, max(len(inputs.targets[target].labels) for target in self.targets))
        _validate_settings(inputs.settings)
        self.families = {
            (paper.name, target): _group_variants(paper, target)
            for paper in self.papers
            for target in self.targets
        }

    def iter_experiments(self, paper: Paper) -> Iterator[tuple[ExperimentKey, list[str]]]:
        """Yield the key and the variant names of each experiment of `paper`, honest protocol first."""
        last_index = len(paper.protocols) - 1
        for protocol_index in range(last_index, -1, -1):
            if protocol_index in (0, last_index):
                for target in self.targets:
                    for family in self.families[paper.name, target]:
                        yield ExperimentKey(paper.name, target, family[0], protocol_index), family
            elif self.main_target:
                key = ExperimentKey(paper.name, self.main_target, paper.headline, protocol_index)
                yield key, [paper.headline]

    def build_tasks(self) -> TaskPlan[ExperimentInputs]:
        """Return the tasks, longest first, so that no worker starts a long one while the others are idle."""
        tasks: TaskPlan[ExperimentInputs] = {}
        for paper in reversed(self.papers):
            for key, family in self.iter_experiments(paper):
                experiment = Experiment(paper.name, key.target, paper.protocols[key.protocol_index])
                experiment.build_dataset(self.inputs)  # raises for unusable data before any task starts
                tasks[key] = partial(experiment.evaluate_variants, family)
            if paper.compute_details and self.main_target:
                experiment = Experiment(paper.name, self.main_target, paper.published_protocol)
                tasks[DetailsKey(paper.name)] = experiment.compute_details
        return tasks


def _validate_row_count(papers: Sequence[Paper], row_count: int) -> None:
    for paper in papers:
        max_rows, variant_name = min(
            (variant.max_rows or row_count, name) for name, variant in paper.variants.items()
        )
        if row_count > max_rows:
            raise InputError(
                f"{paper.name}-{variant_name} cannot fit more than {max_rows:,} rows in reasonable time, "
                f"and this cohort has {row_count:,}. {_describe_unlimited_commands()}"
            )


def _describe_unlimited_commands() -> str:
    papers = [paper for paper in load_papers() if paper.variants[paper.headline].max_rows is None]
    study_names = ",".join(paper.name for paper in papers)
    reproduce_names = " ".join(
        paper.name for paper in papers if all(variant.max_rows is None for variant in paper.variants.values())
    )
    return f"`reproduce {reproduce_names}` and `study --methods {study_names}` accept any size."


def _validate_settings(settings: Mapping[str, Any]) -> None:
    unknown_names = set(settings)
    if not unknown_names:
        return
    for paper in load_papers():
        for variant in paper.variants.values():
            unknown_names -= {path.rpartition("__")[2] for path in variant.pipeline_factory().get_params()}
            if not unknown_names:
                return
    raise InputError(f"No step of any paper accepts the setting {format_names(sorted(unknown_names))}.")


def _group_variants(paper: Paper, target: str) -> list[list[str]]:
    """Return the variant names in families whose pipelines differ only in the last step."""
    families = defaultdict(list)
    for name, variant in paper.get_variants(target).items():
        families[repr(variant.pipeline_factory().steps[:-1])].append(name)
    return list(families.values())
