"""The protocol of CervDetect: ten random 70/15/15 splits, each scored on all rows."""

from cervirisk.papers.protocol import (
    PREPROCESSING_STEPS,
    PUBLISHED_TITLE,
    ValidationProtocol,
    build_protocol_ladder,
)

PUBLISHED_PROTOCOL = ValidationProtocol(
    PUBLISHED_TITLE,
    steps_before_split=(*PREPROCESSING_STEPS, "select"),
    split_count=10,
    test_fraction=0.15,
    scores_training_rows=True,
)
PROTOCOLS = build_protocol_ladder(
    PUBLISHED_PROTOCOL,
    {
        "Score only the test rows": {"scores_training_rows": False},
        "Impute and select after the split": {"steps_before_split": ()},
    },
)
