"""A patient record's pure functions, without a store or a model."""

from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from cervirisk.clinic.domain.corrections import apply_amendment
from cervirisk.clinic.domain.entries import ResultEntry, Visit
from cervirisk.clinic.domain.estimates import RiskEstimate
from cervirisk.clinic.domain.forms import Amendment, CheckForm
from cervirisk.clinic.domain.history import build_check_history, build_patient_history
from cervirisk.clinic.domain.patient import Patient, PatientDetails
from cervirisk.clinic.domain.recording import add_result, add_visit
from cervirisk.guidance import Programme
from cervirisk.vocabulary.dates import PartialDate
from cervirisk.vocabulary.results import ScreeningResult

NOW = datetime(2025, 6, 15, 12, tzinfo=UTC)
TODAY = date(2025, 6, 15)


class StubEstimator:
    def estimate_risk(self, answers, history, step):
        return RiskEstimate(model="stub", outcome="biopsy", source="simulated", risk=0.1)


@pytest.fixture
def patient():
    return Patient(details=PatientDetails(name="Ana Sol"), registered=TODAY)


@pytest.mark.parametrize("text", ["2024", "2024-02", "2024-02-29", None])
def test_a_result_entry_round_trips_with_its_date_as_text(text):
    result = ScreeningResult("hpv", "positive", PartialDate.parse(text) if text else None, TODAY)
    entry = ResultEntry.from_result(result, recorded=NOW, by="nurse")
    assert entry.model_dump(mode="json")["date"] == text
    assert entry.compute_fingerprint() == f"hpv {text} positive"
    assert ResultEntry.model_validate_json(entry.model_dump_json()).screening_result == replace(
        result, entry_order=entry.entry_order
    )


@pytest.mark.parametrize("answers", [{}, {"hiv": False, "dx_cin": True}, {"aids": True, "dx_cancer": True}])
def test_a_check_has_the_same_history_standalone_and_as_a_first_visit(patient, answers):
    check = CheckForm(
        answers={"age": 40} | answers,
        symptoms=["pelvic_pain"],
        pregnant=True,
        history=[{"kind": "hpv", "date": 2023, "result": "positive"}, {"kind": "treatment"}],
    )
    add_visit(
        patient, Visit.from_check(check, TODAY, recorded=NOW), StubEstimator(), Programme(), today=TODAY
    )
    history = build_patient_history(patient, TODAY)
    results = tuple(replace(result, entry_order=0) for result in history.results)
    assert replace(history, results=results) == build_check_history(check, TODAY)


def test_a_corrected_date_is_logged_as_text(patient):
    entry = add_result(patient, ResultEntry(kind="via", date="2024-03-01", result="negative", recorded=NOW))
    amendment = Amendment(was={"date": "2024-03-01"}, now={"date": "2024-02"})
    apply_amendment(patient, entry, amendment, author="nurse", now=NOW)
    assert entry.date == PartialDate(2024, 2)
    (correction,) = patient.corrections
    assert (correction.was, correction.now) == (amendment.was, amendment.now)


def test_a_stored_patient_omits_defaults_and_round_trips(patient, monkeypatch):
    monkeypatch.setattr("secrets.token_hex", lambda byte_count: "ab" * byte_count)
    result = ScreeningResult("hpv", "positive", None, TODAY)
    add_result(patient, ResultEntry.from_result(result, recorded=NOW, by=None))
    visit = Visit(recorded=NOW, date=TODAY, answers={"age": 40, "hiv": 0}, has_cervix=False)
    add_visit(patient, visit, StubEstimator(), Programme(), today=TODAY)
    plaintext = patient.encode_json()
    assert b"withdrawn" not in plaintext
    monkeypatch.undo()  # an id must be stored even if its factory would repeat it
    assert Patient.model_validate_json(plaintext) == patient
