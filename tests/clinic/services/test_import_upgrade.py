"""A file that version 0.1.0 imported adds nothing after the upgrade."""

from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.stores.actor import OPERATOR

HEADER = "Name,Age,Date,HIV,Pap,Village"


def test_rows_that_left_no_trace_add_nothing(importer):
    # 0.1.0 joined rows by name and age, ignored the village, and stored no grade, order or trace.
    rows = ["Ana Sol,31,2024-01-01,no,{},{}", "Ana Sol,32,2024-09-01,,normal,{1}"]
    importer.save_file(
        [HEADER, *(row.replace("{1}", "").format("positive", "") for row in rows)],
        decisions={"*.patient": "same"},
    )

    def remove_traces(transaction):
        patient = transaction.require(Patient, importer.load_patients()["Ana Sol"].id)
        patient.imports = []
        for entry in (*patient.results, *patient.assessments):
            entry.order = entry.import_id = None
        importer.clinic.save_patient(transaction, patient)

    importer.clinic.vault.run_transaction(OPERATOR, remove_traces)
    before = importer.dump_store()
    report = importer.save_file([HEADER, *(row.format("HSIL", "Ahero") for row in rows)])
    assert report.rows_by_status["known"] == [2, 3]
    assert importer.dump_store() == before
