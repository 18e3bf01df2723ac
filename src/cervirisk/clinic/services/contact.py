"""The clinic's public name, address and phone."""

from cervirisk.clinic.domain.contact import ClinicContact
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.models import read_settings
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.transaction import Transaction


def read_contact(clinic: Clinic) -> ClinicContact:
    """Return the contact details from the cached settings, so that an anonymous session needs no store."""
    return clinic.models.settings.contact


def save_contact(clinic: Clinic, actor: Actor, contact: ClinicContact) -> None:
    def write_contact(transaction: Transaction) -> None:
        settings = read_settings(transaction)
        settings.contact = contact
        transaction.put(settings)
        transaction.add_audit_entry("contact.set")

    clinic.vault.run_transaction(actor, write_contact)
    clinic.models.refresh()
