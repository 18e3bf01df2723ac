"""The clinic's public contact details."""

from cervirisk.clinic.domain.fields import Form, SingleLine


class ClinicContact(Form):
    """Where a woman goes for her next step. An omitted field is empty."""

    name: SingleLine = ""
    address: SingleLine = ""
    phone: SingleLine = ""
