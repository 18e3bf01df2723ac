"""The clinic's name, address and phone."""

from cervirisk.clinic.domain.contact import ClinicContact
from cervirisk.clinic.services import contact
from cervirisk.clinic.web.access import AdminWriter
from cervirisk.clinic.web.routing import CurrentClinic, create_api_router

router = create_api_router("Clinic")


@router.get("/contact")
def read_contact(clinic: CurrentClinic) -> ClinicContact:
    """Needs no account."""
    return contact.read_contact(clinic)


@router.put("/contact")
def replace_contact(form: ClinicContact, clinic: CurrentClinic, actor: AdminWriter) -> ClinicContact:
    contact.save_contact(clinic, actor, form)
    return form
