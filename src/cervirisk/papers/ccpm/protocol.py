"""The protocol of CCPM: ten random 70/30 splits after selection, outlier removal and balancing."""

from cervirisk.papers.protocol import (
    PREPROCESSING_STEPS,
    PUBLISHED_TITLE,
    ValidationProtocol,
    build_protocol_ladder,
)

PROTOCOLS = build_protocol_ladder(
    ValidationProtocol(
        PUBLISHED_TITLE,
        steps_before_split=(*PREPROCESSING_STEPS, "select", "outliers", "balance"),
        split_count=10,
        test_fraction=0.3,
        uses_other_tests=True,
    ),
    {
        "The other tests are not inputs": {"uses_other_tests": False},
        "Balance after the split": {"steps_before_split": (*PREPROCESSING_STEPS, "select", "outliers")},
        "Remove outliers after the split": {"steps_before_split": (*PREPROCESSING_STEPS, "select")},
        "Impute and select after the split": {"steps_before_split": ()},
    },
)
