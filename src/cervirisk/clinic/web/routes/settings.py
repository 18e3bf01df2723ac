"""The clinic's time zone, algorithms and intervals."""

from dataclasses import asdict
from datetime import datetime

from pydantic import BaseModel, Field

from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.i18n.staff_texts import ALGORITHM_NAMES
from cervirisk.clinic.services.clinic import Clinic
from cervirisk.clinic.services.settings import SettingsUpdate, list_time_zones, update_settings
from cervirisk.clinic.web.access import AdminActor, AdminWriter
from cervirisk.clinic.web.routing import CurrentClinic, create_api_router

router = create_api_router("Admin")


class SettingsView(BaseModel):
    time_zone: str | None = Field(description="Null until it is set: the server's time zone applies.")
    clinic_time: datetime
    algorithm: int
    algorithm_with_hiv: int
    hpv_years: int
    hpv_years_with_hiv: int
    rules: str
    algorithms: dict[int, str] = Field(description="The name of each algorithm, by its number.")
    time_zones: list[str] = Field(description="The valid values of `time_zone`.")


def _build_settings_view(clinic: Clinic) -> SettingsView:
    return SettingsView(
        **asdict(clinic.programme),
        time_zone=clinic.models.settings.time_zone,
        clinic_time=clinic.vault.get_local_time(),
        rules=clinic.programme.id,
        algorithms={number: _(name) for number, name in ALGORITHM_NAMES.items()},
        time_zones=list_time_zones(),
    )


@router.get("/settings")
def read_settings(clinic: CurrentClinic, _actor: AdminActor) -> SettingsView:
    clinic.models.refresh()
    return _build_settings_view(clinic)


@router.patch("/settings")
def change_settings(form: SettingsUpdate, clinic: CurrentClinic, actor: AdminWriter) -> SettingsView:
    """A new algorithm or interval recomputes every patient's next step before the response is sent."""
    update_settings(clinic, actor, form)
    return _build_settings_view(clinic)
