"""The definition of a paper, and its conversion to methods that a study can validate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from imblearn.pipeline import Pipeline

from cervirisk.learners.search import GeneticSearch, GeneticSelector
from cervirisk.methods.method import Method, Training
from cervirisk.papers.pipelines.calibration import CalibratedPipeline, fit_calibrated_pipeline
from cervirisk.papers.pipelines.export import export_pipeline
from cervirisk.papers.pipelines.fitting import Dataset
from cervirisk.papers.pipelines.variant import Variant
from cervirisk.papers.protocol import ValidationProtocol
from cervirisk.papers.results import MULTICLASS_TARGET

# These sentences are stored in model cards.
_LIMITATIONS = (
    "an interval for each risk",
    "constrained directions: a known risk factor may lower a risk",
    "neutral gaps: a skipped question is filled in by the paper's rule, and can move a risk",
)
_SEARCH_LIMITATION = (
    "calibration on patients whom its genetic search had not seen: risks may be too far apart "
    "(on pure noise, the slope was 0.54 where searching again gave 0.30)"
)


@dataclass(frozen=True, kw_only=True)
class Paper:
    """A published method: its variants and baselines, its protocol and its claims."""

    name: str
    title: str
    citation: str
    headline: str
    """The name of the variant that the paper presents as its result."""
    variants: Mapping[str, Variant]
    protocols: Sequence[ValidationProtocol]
    """The published protocol first and the honest protocol last; see `build_protocol_ladder`."""
    get_claim: Callable[[str, str, str], float | None]
    """Return the published value for a variant name, a target and a metric, or None."""
    multiclass_variants: Mapping[str, Variant] = field(default_factory=dict)
    """The variants for `MULTICLASS_TARGET`."""
    presampled_variants: Mapping[str, Variant] = field(default_factory=dict)
    """Replacements for `variants` under protocols that balance the classes before the split."""
    target_settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Settings by target, which `reproduce` applies to every variant."""
    headline_interpretations: Mapping[str, str] = field(default_factory=dict)
    """Variant names by label, if the headline model is ambiguous. The summary shows all of them."""
    reports_mean_over_tests: bool = False
    """Whether some claims are means over the four test outcomes."""
    compute_details: Callable[[Pipeline, Dataset, str, int], Mapping[str, Any]] | None = None
    """Return the JSON data of the paper's own charts from an unfitted headline pipeline, the dataset of
    the published protocol, the target and the seed."""

    @property
    def published_protocol(self) -> ValidationProtocol:
        return self.protocols[0]

    def get_variants(self, target: str) -> Mapping[str, Variant]:
        """Return the variants that apply to `target`, which may be none."""
        return self.multiclass_variants if target == MULTICLASS_TARGET else self.variants

    def method(self, variant: str | None = None, **settings: Any) -> Method:
        """Return the headline method, or the named variant, for `study`.

        Parameters
        ----------
        settings
            Parameters to set in every step that accepts them, such as ``generations`` or ``n_estimators``.

        Examples
        --------
        >>> from cervirisk.methods.papers import PAPERS
        >>> PAPERS["pca-ga-mlp"].method("top10-ga-mlp", generations=20).name
        'pca-ga-mlp-top10-ga-mlp'
        """
        selected = self.variants[variant or self.headline]
        steps = selected.pipeline_factory().steps
        has_search = any(isinstance(step, GeneticSearch | GeneticSelector) for _, step in steps)
        return Method(
            name=f"{self.name}-{variant}" if variant else self.name,
            title=f"{self.title}: {selected.title}" if variant else self.title,
            fit=partial(_fit_variant, selected, settings),
            export=export_pipeline if selected.is_exportable else None,
            lacks=(*_LIMITATIONS, _SEARCH_LIMITATION) if has_search else _LIMITATIONS,
            max_rows=selected.max_rows,
            max_repeats=1 if selected.is_slow else None,
        )


def _fit_variant(variant: Variant, settings: Mapping[str, Any], training: Training) -> CalibratedPipeline:
    observations = training.observations
    pipeline = variant.build_pipeline(
        row_count=observations.row_count, questionnaire=training.questionnaire, seed=training.seed, **settings
    )
    dataset = Dataset(training.table, observations.outcome, observations.patient_ids)
    return fit_calibrated_pipeline(pipeline, dataset, training.seed)
