"""Writes that land between an import's reading and its commit."""

from collections import Counter
from dataclasses import replace

import pytest

from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.domain.forms import Amendment, NewPatient, NewResult
from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.services import patients
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.erasure import erase_patient
from cervirisk.clinic.services.importing.importer import import_register
from cervirisk.clinic.services.importing.merging import RowMerger
from cervirisk.clinic.stores.actor import OPERATOR
from cervirisk.clinic.stores.records import AuditEntry

NAMES = ["Ana Sol", "Bea Luna", "Cora Mar", "Dina Rio", "Eva Paz"]
BIRTH_DATE = "1985-04-12"


class ConcurrentImport:
    """Imports one HPV result for each of `NAMES`, while `other_clinic` stands for another process."""

    def __init__(self, clinic, other_clinic, directory, monkeypatch):
        self.clinic = clinic
        self.other_clinic = other_clinic
        self._monkeypatch = monkeypatch
        self.path = directory / "register.csv"
        rows = [f"{name},{BIRTH_DATE},2024-03-01,negative\n" for name in NAMES]
        self.path.write_text("".join(["Name,Date of birth,Date,HPV\n", *rows]))
        self.merged_counts = []

    def register(self, name, **fields):
        form = NewPatient(name=name, birth_date=BIRTH_DATE, **fields)
        return patients.register_patient(self.other_clinic, OPERATOR, form).id

    def run(self, concurrent_write, actor=OPERATOR):
        """Call `concurrent_write` just before the import's first commit."""
        commit, merge_rows = self.clinic.vault.store.commit, RowMerger.merge_rows
        pending_writes = [concurrent_write]

        def write_and_commit(*arguments, **options):
            if pending_writes:
                pending_writes.pop()()
            commit(*arguments, **options)

        merged_counts = Counter()

        def count_and_merge(merger, *arguments):
            merged_counts[merger] += 1
            self.merged_counts = list(merged_counts.values())
            return merge_rows(merger, *arguments)

        self._monkeypatch.setattr(self.clinic.vault.store, "commit", write_and_commit)
        self._monkeypatch.setattr(RowMerger, "merge_rows", count_and_merge)
        return import_register(self.clinic, actor, self.path, save=True)

    def read_result_kinds(self):
        """Return each patient's name and result kinds, after checking that the index lists the same patients."""
        stored = list(self.clinic.vault.iterate_records(Patient))
        assert sorted(self.clinic.patient_index.load_table()["id"]) == sorted(
            patient.id for patient in stored
        )
        return sorted((patient.details.name, [entry.kind for entry in patient.results]) for patient in stored)


@pytest.fixture
def scenario(any_location, tmp_path, monkeypatch):
    with Clinic(any_location) as clinic, Clinic(any_location) as other_clinic:
        clinic.update_summaries()  # so that the import's first commit is its own
        yield ConcurrentImport(clinic, other_clinic, tmp_path, monkeypatch)


def test_only_the_patient_who_got_a_result_is_merged_again(scenario):
    patient_ids = [scenario.register(name, not_a_duplicate=True) for name in NAMES]
    result = NewResult(kind="via", result="negative", date="2024-02-01")
    report = scenario.run(
        lambda: patients.save_result(scenario.other_clinic, OPERATOR, patient_ids[0], result)
    )
    assert scenario.merged_counts == [5, 1]
    assert (report.known_patients, report.results) == (5, 5)
    assert scenario.read_result_kinds() == [
        ("Ana Sol", ["via", "hpv"]),
        *((name, ["hpv"]) for name in NAMES[1:]),
    ]


@pytest.mark.parametrize("not_a_duplicate", [False, True])
def test_a_woman_who_registers_during_an_import_gets_its_rows(scenario, not_a_duplicate):
    actor = replace(OPERATOR, idempotency_id="request")
    report = scenario.run(lambda: scenario.register("Bea Luna", not_a_duplicate=not_a_duplicate), actor)
    assert scenario.merged_counts == [5, 1]
    assert (report.new_patients, report.known_patients) == (4, 1)
    assert scenario.read_result_kinds() == [(name, ["hpv"]) for name in NAMES]
    assert import_register(scenario.clinic, actor, scenario.path, save=True) == report
    (entry,) = (
        entry
        for entry in scenario.clinic.vault.iterate_records(AuditEntry)
        if entry.action == "patient.import"
    )
    assert sorted(entry.records) == sorted(scenario.clinic.patient_index.load_table()["id"])


def test_a_registration_that_an_import_overtakes_is_warned(scenario, monkeypatch):
    commit = scenario.other_clinic.vault.store.commit

    def import_and_commit(*arguments, **options):
        import_register(scenario.clinic, OPERATOR, scenario.path, save=True)
        commit(*arguments, **options)

    monkeypatch.setattr(scenario.other_clinic.vault.store, "commit", import_and_commit)
    with pytest.raises(ApiError, match="may already be registered"):
        scenario.register("Bea Luna")
    assert scenario.read_result_kinds() == [(name, ["hpv"]) for name in NAMES]


def test_a_name_that_is_corrected_during_an_import_is_matched(scenario):
    patient_id = scenario.register("Mistyped Name")
    amendment = Amendment(was={"name": "Mistyped Name"}, now={"name": "Eva Paz"})
    scenario.run(lambda: patients.correct_details(scenario.other_clinic, OPERATOR, patient_id, amendment))
    assert scenario.read_result_kinds() == [(name, ["hpv"]) for name in NAMES]


def test_an_erasure_during_an_import_does_not_revive_her_results(scenario):
    patient_id = scenario.register("Ana Sol")
    patients.save_result(
        scenario.clinic, OPERATOR, patient_id, NewResult(kind="via", result="negative", date="2024-02-01")
    )
    with pytest.raises(ApiError, match="Nothing was imported"):
        scenario.run(lambda: erase_patient(scenario.other_clinic, OPERATOR, patient_id))
    assert scenario.read_result_kinds() == []


def test_two_imports_of_one_file_add_it_once(scenario):
    report = scenario.run(lambda: import_register(scenario.other_clinic, OPERATOR, scenario.path, save=True))
    assert (report.new_patients, report.results) == (0, 0)
    assert scenario.read_result_kinds() == [(name, ["hpv"]) for name in NAMES]


def test_a_result_that_contradicts_a_row_stops_the_whole_import(scenario):
    patient_id = scenario.register("Ana Sol")
    result = NewResult(kind="hpv", result="positive", date="2024-03-01")
    with pytest.raises(ApiError, match="Nothing was imported"):
        scenario.run(lambda: patients.save_result(scenario.other_clinic, OPERATOR, patient_id, result))
    assert scenario.read_result_kinds() == [("Ana Sol", ["hpv"])]
