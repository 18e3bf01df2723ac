"""Importing registers through the service, and reading back what is stored."""

from cervirisk.clinic.domain.patient import Patient
from cervirisk.clinic.services.importing.importer import import_register
from cervirisk.clinic.services.importing.register import ReadingOptions
from cervirisk.clinic.stores.actor import OPERATOR


class RegisterImporter:
    def __init__(self, clinic, directory):
        self.clinic = clinic
        self.path = directory / "register.csv"

    def preview_file(self, source, *, save=False, sound_rows=False, **options):
        """`source` is a path, or the lines of a CSV file."""
        if isinstance(source, list):
            self.path.write_text("\n".join(source) + "\n")
        path = self.path if isinstance(source, list) else source
        return import_register(
            self.clinic, OPERATOR, path, ReadingOptions(**options), save=save, sound_rows=sound_rows
        )

    def save_file(self, source, **options):
        return self.preview_file(source, save=True, **options)

    def list_questions(self, source, **options):
        return [issue.id for issue in self.preview_file(source, **options).issues]

    def load_patients(self):
        return {patient.details.name: patient for patient in self.clinic.vault.iterate_records(Patient)}

    def dump_store(self):
        records = {
            patient.id: patient.model_dump(mode="json")
            for patient in self.clinic.vault.iterate_records(Patient)
        }
        return records, self.clinic.patient_index.load_table().sort("id").rows()

    def describe_results(self):
        """Return each patient's active results as text, by her name."""
        return {
            name: [
                " ".join(filter(None, (entry.kind, str(entry.date), entry.result, entry.grade, *entry.types)))
                for entry in patient.get_active_results()
            ]
            for name, patient in self.load_patients().items()
        }
