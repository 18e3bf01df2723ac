"""One open clinic: its vault, its models and its index of patients."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import polars as pl

from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.domain.summary import PatientSummary, summarize_patient
from cervirisk.clinic.services.models import ModelRegistry, load_questionnaire_model, read_settings
from cervirisk.clinic.services.patient_index import PatientIndex
from cervirisk.clinic.stores.actor import OPERATOR, Actor
from cervirisk.clinic.stores.contract import ClinicNotFoundError, Store
from cervirisk.clinic.stores.key_directory import OrphanedKeyError
from cervirisk.clinic.stores.location import ClinicLocation
from cervirisk.clinic.stores.migrations import SCHEMA_VERSION
from cervirisk.clinic.stores.transaction import Transaction
from cervirisk.clinic.stores.vault import Vault
from cervirisk.guidance import Programme
from cervirisk.model.file import Model

IDENTITIES_LOCK = "identities"
"""Claim this lock before matching a woman against the patient index. Touch it when an identity changes."""
_SUMMARY_BATCH_SIZE = 500


class Clinic:
    """A context manager that opens the store at `location`, and migrates it if it is older.

    `model` is the value of `--model`. With `create`, a missing store and key are created.
    """

    def __init__(self, location: ClinicLocation, model: str | None = None, *, create: bool = True) -> None:
        default_model = load_questionnaire_model(model)
        store = _open_store(location, create=create)
        try:
            self.vault = Vault(store, location.key_locator)
            self.models = ModelRegistry(self.vault, default_model)
        except BaseException:
            store.close()
            raise
        self.patient_index = PatientIndex(self.vault)
        self._configured_model_id = default_model.id if model else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.vault.store.close()

    @property
    def model(self) -> Model:
        return self.models.in_service["questionnaire"]

    @property
    def programme(self) -> Programme:
        return self.models.settings.programme

    @property
    def notices(self) -> list[str]:
        """The messages for the operator if opening the clinic migrated its store or moved its key."""
        notices = []
        if self.vault.migrated_from is not None:
            notices.append(
                f"Migrated {self.vault.store.description} from schema {self.vault.migrated_from} to {SCHEMA_VERSION}. "
                "Earlier versions of cervirisk can no longer use it: upgrade and restart every server."
            )
        if self.vault.key_notice:
            notices.append(self.vault.key_notice)
        return notices

    def start_service(self) -> None:
        """Record `--model` and rebuild outdated summaries. Call this once, before the workers start."""
        self.models.record_configured_model(self._configured_model_id)
        self.update_summaries()

    def update_summaries(self) -> None:
        """Rebuild the summaries if another release or programme computed them, or a rebuild was interrupted."""
        if self.models.settings.summarised_under != self.models.settings.summary_version:
            self.set_programme(self.programme)

    def load_scored_summaries(self) -> pl.DataFrame:
        """Return the table of summaries, with the estimates that the model now in service gives today."""
        self.models.refresh()
        return self.patient_index.load_scored_table(self.model, self.vault.get_current_date())

    def refresh(self) -> None:
        """Load the secrets, settings and models that other processes have changed."""
        self.vault.refresh()
        self.models.refresh()

    def delete_expired_records(self) -> None:
        self.vault.store.delete_expired(self.vault.clock())

    def save_patient(self, transaction: Transaction, patient: Patient) -> None:
        """Write `patient` together with the summary that the patient index reads."""
        self.save_patients(transaction, [patient])

    def save_patients(self, transaction: Transaction, patients: Sequence[Patient]) -> None:
        """Write `patients` and their summaries. One loop for each step is faster than one loop over all steps."""
        if not all(map(transaction.has_read, patients)):
            transaction.touch_lock(IDENTITIES_LOCK)
        for patient in patients:
            transaction.put(patient)
        today, programme = self.vault.get_current_date(), self.programme
        summaries = [
            summarize_patient(patient, today, programme, self.models.estimate_precancer_risk)
            for patient in patients
        ]
        for summary in summaries:
            transaction.put(summary, overwrite=True)

    def discard_patient(self, transaction: Transaction, patient_id: str) -> None:
        """Undo `save_patient` in `transaction`."""
        transaction.discard_write(Patient, patient_id)
        transaction.discard_write(PatientSummary, patient_id)

    def set_programme(self, programme: Programme, actor: Actor = OPERATOR) -> None:
        """Store the algorithms and intervals of `programme`, and recompute every patient's summary."""
        version = self._save_programme(programme, actor)
        before = None
        while batch := self.vault.store.list_records(Patient.KIND, before=before, limit=_SUMMARY_BATCH_SIZE):
            patient_ids = [record.id for record in batch]
            self.vault.run_transaction(OPERATOR, partial(self._rebuild_summaries, patient_ids))
            before = patient_ids[-1]
        self._save_programme(programme, actor, version)

    def _rebuild_summaries(self, patient_ids: list[str], transaction: Transaction) -> None:
        self.models.refresh()
        self.save_patients(transaction, transaction.get_many(Patient, patient_ids))

    def _save_programme(self, programme: Programme, actor: Actor, rebuilt_version: str | None = None) -> str:
        """Return the version of the summaries. Without `rebuilt_version`, mark them as outdated."""

        def save_settings(transaction: Transaction) -> str:
            settings = read_settings(transaction)
            if rebuilt_version not in (None, settings.summary_version):
                return settings.summary_version  # a concurrent change rebuilds the summaries itself
            settings.programme = programme
            settings.summarised_under = rebuilt_version
            transaction.put(settings)
            if rebuilt_version:
                transaction.add_audit_entry("rules.adopt")
            return settings.summary_version

        version = self.vault.run_transaction(actor.without_idempotency(), save_settings)
        self.models.refresh()
        return version


def _open_store(location: ClinicLocation, *, create: bool) -> Store:
    """Open the store. An existing key means that records existed, so no empty store is created for it."""
    known_key_path = location.key_locator.get_known_path()
    try:
        return location.open_store(create=create and not known_key_path)
    except ClinicNotFoundError as error:
        if known_key_path:
            raise OrphanedKeyError(known_key_path) from error
        raise
