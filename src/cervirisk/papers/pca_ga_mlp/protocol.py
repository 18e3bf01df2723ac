"""The protocol of PCA-GA-MLP: 5-fold cross-validation of complete rows, after oversampling and search."""

from cervirisk.papers.pca_ga_mlp.pipeline import DROPPED_COLUMNS
from cervirisk.papers.protocol import (
    PREPROCESSING_STEPS,
    PUBLISHED_TITLE,
    ValidationProtocol,
    build_protocol_ladder,
)

PROTOCOLS = build_protocol_ladder(
    ValidationProtocol(
        PUBLISHED_TITLE,
        steps_before_split=(*PREPROCESSING_STEPS, "balance", "select"),
        requires_complete_rows=True,
        optional_columns=DROPPED_COLUMNS,
        searches_before_split=True,
    ),
    {
        "Search after the split": {"searches_before_split": False},
        "Project after the split": {"steps_before_split": (*PREPROCESSING_STEPS, "balance")},
        "Oversample after the split": {"steps_before_split": PREPROCESSING_STEPS},
        "Keep rows with gaps, imputed after the split": {
            "requires_complete_rows": False,
            "steps_before_split": (),
        },
    },
)
