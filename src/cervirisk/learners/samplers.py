"""The base class of the project's imbalanced-learn samplers."""

from typing import Any, ClassVar

from imblearn.base import BaseSampler


class Sampler(BaseSampler):
    """A sampler that determines its own class counts, and so has no `sampling_strategy` parameter."""

    # imbalanced-learn requires every subclass of BaseSampler to define these three.
    sampling_strategy = "auto"
    _sampling_type = "bypass"
    _parameter_constraints: ClassVar[dict[str, Any]] = {}

    def _has_sample_indices(self) -> bool:
        """Return whether every output row is an input row, in which case `sample_indices_` is set."""
        return True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.sampler_tags.sample_indices = self._has_sample_indices()
        return tags
