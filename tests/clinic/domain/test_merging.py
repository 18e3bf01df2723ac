"""Undoing merges, in any order, restores every record."""

from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from cervirisk.clinic.domain.corrections import apply_amendment, update_details
from cervirisk.clinic.domain.details import PatientDetails, Phone
from cervirisk.clinic.domain.entries import ResultEntry, Visit
from cervirisk.clinic.domain.estimates import RiskEstimate
from cervirisk.clinic.domain.forms import Amendment, EarlierTest
from cervirisk.clinic.domain.merging import merge_records, separate_record
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.recording import add_result, add_visit
from cervirisk.guidance import Programme

START = datetime(2025, 1, 6, tzinfo=UTC)
MERGE_TIME = START + timedelta(days=400)
phone_numbers = st.sampled_from(["555 010 0001", "555 010 0002", "555 010 0003"])
outcomes = st.sampled_from(["positive", "negative"])


class NoEstimator:
    def estimate_risk(self, answers, history, step):
        return RiskEstimate(model="none", outcome="biopsy", source="simulated", withheld="too_few_answers")


@st.composite
def build_patients(draw):
    details = PatientDetails(
        name=draw(st.sampled_from(["Yesenia López", "Jesenia Lopez"])),
        birth_date=draw(st.sampled_from([None, "1985", "1985-01-01", "1985-03-04"])),
        number=draw(st.sampled_from(["", "7", "8"])),
        phone=draw(phone_numbers | st.just("")),
        other_phones=draw(
            st.lists(st.builds(Phone, number=phone_numbers, note=st.just("sister")), max_size=2)
        ),
        address=draw(st.sampled_from(["", "Ahero", "Kisumu"])),
    )
    patient = Patient(details=details, registered=START.date())
    actions = [
        "visit",
        *draw(st.lists(st.sampled_from(["visit", "result", "withdraw", "close"]), max_size=6)),
    ]
    now = START
    for action in actions:
        now += timedelta(days=draw(st.integers(0, 40)))
        if action == "visit":
            history = [EarlierTest(kind="via", result=draw(outcomes), date="2023")][: draw(st.integers(0, 1))]
            visit = Visit(recorded=now, date=now.date(), answers={"age": 40}, history=history)
            add_visit(patient, visit, NoEstimator(), Programme(), today=now.date())
        elif action == "result":
            add_result(
                patient, ResultEntry(kind="hpv", result=draw(outcomes), date=str(now.date()), recorded=now)
            )
        elif action == "withdraw":
            entry = draw(st.sampled_from([*patient.assessments, *patient.results]))
            amendment = Amendment(was={"withdrawn": False}, now={"withdrawn": True})
            apply_amendment(patient, entry, amendment, author="nurse", now=now)
        else:
            reason = draw(st.sampled_from(["moved", "died"]))
            update_details(patient, {"closed_reason": reason}, author="nurse", now=now)
    return patient


def store_and_load(patient):
    return Patient.model_validate_json(patient.model_dump_json(), extra="forbid")


def list_entry_ids(*patients):
    return sorted(entry.id for patient in patients for entry in (*patient.assessments, *patient.results))


@settings(max_examples=120, deadline=None, derandomize=True)
@given(st.lists(build_patients(), min_size=2, max_size=4), st.data())
def test_merge_then_undo_restores_every_record(patients, data):
    expected = {patient.id: store_and_load(patient) for patient in patients}
    records = list(map(store_and_load, patients))
    while len(records) > 1:
        source = records.pop()
        index = data.draw(st.integers(0, len(records) - 1))
        merge_records(records[index], source, author="nurse", now=MERGE_TIME)
        records[index] = store_and_load(records[index])
    assert list_entry_ids(*records) == list_entry_ids(*patients)
    assert records[0].details.closed == (
        all(patient.details.closed for patient in patients)
        or any(patient.details.closed_reason == "died" for patient in patients)
    )
    while merges := [(record, merge.source.id) for record in records for merge in record.merges]:
        records.append(separate_record(*merges[data.draw(st.integers(0, len(merges) - 1))]))
        records = list(map(store_and_load, records))
    assert {record.id: record for record in records} == expected
