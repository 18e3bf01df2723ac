"""The summary of a checked cohort, for a notebook."""

from cervirisk.checks import Review
from cervirisk.report.characteristics import build_characteristics_table
from cervirisk.report.flow import draw_participant_flow
from cervirisk.report.page import Report
from cervirisk.report.tables import build_findings_table


def build_review_report(review: Review) -> Report:
    """Build the findings, the characteristics and the flow chart of a checked cohort."""
    parts = [
        build_findings_table(review),
        build_characteristics_table(review.cohort),
        draw_participant_flow(review),
    ]
    title = f"{review.cohort.name}: {review.size_description}, {review.observations.event_count:,} events"
    return Report(title, parts, ("findings", "characteristics"), simulated=review.cohort.simulated)
