"""The settings that an admin chooses: the time zone, the algorithms and the intervals."""

from dataclasses import replace
from functools import cache
from zoneinfo import available_timezones

from pydantic import Field, field_validator

from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.domain.fields import Form
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.models import read_settings
from cervirisk.clinic.stores.actor import Actor
from cervirisk.clinic.stores.transaction import Transaction


@cache
def list_time_zones() -> list[str]:
    """Return the IANA names. "localtime" and "Factory" are files in the database, and not zones."""
    return sorted(available_timezones() - {"localtime", "Factory"})


class SettingsUpdate(Form):
    """A change to the clinic's settings. An omitted or null field is kept."""

    time_zone: str | None = Field(default=None, description="An IANA name, such as Africa/Nairobi.")
    algorithm: int | None = Field(default=None, strict=True, description="WHO's algorithm, 1 to 7.")
    algorithm_with_hiv: int | None = Field(default=None, strict=True)
    hpv_years: int | None = Field(
        default=None, strict=True, description="After a negative HPV test, 5 to 10."
    )
    hpv_years_with_hiv: int | None = Field(default=None, strict=True, description="3 to 5.")

    @field_validator("time_zone")
    @classmethod
    def _resolve_time_zone(cls, name: str | None) -> str | None:
        if name is None:
            return None
        for known_name in list_time_zones():
            if known_name.lower() == name.strip().replace(" ", "_").lower():
                return known_name
        raise ValueError(_("That is not a time zone. Give a name such as Africa/Nairobi or America/Lima."))


def update_settings(clinic: Clinic, actor: Actor, update: SettingsUpdate) -> None:
    """Store `update`, or nothing if a value is out of range. A new programme recomputes every summary."""
    clinic.models.refresh()
    try:
        programme = replace(clinic.programme, **update.model_dump(exclude={"time_zone"}, exclude_none=True))
    except ValueError as error:
        raise ApiError(422, "invalid", str(error)) from error

    def save_time_zone(transaction: Transaction) -> None:
        settings = read_settings(transaction)
        if update.time_zone not in (None, settings.time_zone):
            settings.time_zone = update.time_zone
            transaction.put(settings)
            transaction.add_audit_entry("time_zone.set")

    clinic.vault.run_transaction(actor, save_time_zone)
    clinic.models.refresh()
    if programme != clinic.programme:
        clinic.set_programme(programme, actor)
    clinic.update_summaries()
