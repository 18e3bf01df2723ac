"""The protocol of the boosted models: 7-fold cross-validation after oversampling and selection."""

from cervirisk.papers.protocol import (
    PREPROCESSING_STEPS,
    PUBLISHED_TITLE,
    ValidationProtocol,
    build_protocol_ladder,
)

PROTOCOLS = build_protocol_ladder(
    ValidationProtocol(
        PUBLISHED_TITLE, steps_before_split=(*PREPROCESSING_STEPS, "balance", "select"), split_count=7
    ),
    {
        "Select after the split": {"steps_before_split": (*PREPROCESSING_STEPS, "balance")},
        "Oversample after the split": {"steps_before_split": PREPROCESSING_STEPS},
        "Impute and scale after the split": {"steps_before_split": ()},
    },
)
