"""Which results the exported cohort counts as screening."""

import pytest
from clinic.charts import build_result, create_nurse
from clinic.harness import assert_success

from cervirisk.clinic.services.export import build_cohort_table


@pytest.mark.parametrize(
    ("history", "results", "screen_positive", "biopsy"),
    [
        ([build_result("hpv", "positive", 70)], [("via", "negative", 50)], None, None),
        ([build_result("hpv", "positive", 700)], [("colposcopy", "negative", 50)], None, None),
        ([], [("hpv", "positive", 70), ("via", "negative", 50)], None, None),
        ([build_result("treatment", None, None)], [("hpv", "negative", 50)], None, None),
        ([], [("via", "negative", 50), ("hpv", "positive", 48)], 1, None),
        ([], [("via", "negative", 50), ("hpv", "positive", 2)], 0, None),
        ([], [("biopsy", "positive", 50)], None, 1),
    ],
)
def test_the_export_excludes_follow_up_tests_from_screening(
    server, history, results, screen_positive, biopsy
):
    nurse = create_nurse(server, days_ago=60)
    patient_id = nurse.create_assessment(history=history)
    assert_success(nurse.post("/assessments", json={"answers": {"age": 34}, "patient_id": patient_id}))
    nurse = create_nurse(server, days_ago=0)
    for result in results:
        nurse.record_result(patient_id, *result)
    table = build_cohort_table(server.clinic.vault)
    assert table.select("partners", "screen_positive", "biopsy").rows() == [(3, screen_positive, biopsy)]
