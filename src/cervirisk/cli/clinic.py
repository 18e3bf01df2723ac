"""The `clinic` commands."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from cervirisk.cli.clinic_import import import_spreadsheet, print_imports, undo_spreadsheet_import
from cervirisk.cli.clinic_options import LocationOptions
from cervirisk.cli.clinic_store import (
    back_up_records,
    copy_encryption_key,
    initiate_replica_set,
    restore_records,
    rotate_encryption_key,
)
from cervirisk.cli.options import expand_option_groups
from cervirisk.errors import InputError, format_count, quote_text

clinic = typer.Typer(
    help="Staff accounts, import, export, backup, restore and key rotation.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
UsernameArgument = Annotated[str, Argument(metavar="NAME", help="The user name.")]


def _register_command(name: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return lambda command: clinic.command(name)(expand_option_groups(command))


def _read_password() -> str:
    """Prompt or read standard input. An option would be visible to the machine's other users."""
    if sys.stdin.isatty():
        return typer.prompt("Password", hide_input=True, confirmation_prompt=True)
    return sys.stdin.readline().rstrip("\r\n")


@_register_command("add-user")
def add_user(
    name: UsernameArgument,
    *,
    role: Annotated[
        Literal["admin", "staff"], Option(help="An admin also manages staff and models.")
    ] = "admin",
    location_options: LocationOptions,
) -> None:
    """Create an admin or a member of staff. Asks for a password, or reads it from standard input."""
    with location_options.open_clinic(create=True) as open_clinic:
        from cervirisk.clinic.services.accounts import users
        from cervirisk.clinic.stores.actor import OPERATOR

        vault = open_clinic.vault
        if vault.is_new:
            typer.echo(f"Started a new clinic. Keep a copy of {vault.keyring.path} somewhere safe.")
        users.add_user(vault, OPERATOR, name, _read_password(), role)
    typer.echo(f"Added {name} as {role}. Sign in to the app now, to set up the second factor.")


@_register_command("reset-user")
def reset_user(name: UsernameArgument, location_options: LocationOptions) -> None:
    """Restore access to an account: set a new password, remove the second factor and enable it."""
    with location_options.open_clinic() as open_clinic:
        from cervirisk.clinic.services.accounts.users import find_user, update_user
        from cervirisk.clinic.stores.actor import OPERATOR

        vault = open_clinic.vault
        user = find_user(vault, name)
        if not user:
            raise InputError(f"There is no user {quote_text(name)}.")
        update_user(
            vault, OPERATOR, user.id, password=_read_password(), disabled=False, reset_second_factor=True
        )
    typer.echo(f"Reset {user.name}, who is now signed out everywhere.")


_register_command("import")(import_spreadsheet)
_register_command("imports")(print_imports)
_register_command("undo-import")(undo_spreadsheet_import)


@_register_command("export")
def export_patients(
    output_path: Annotated[
        Path, Argument(metavar="FILE", help="A .csv, .tsv, .xlsx or .parquet file to write.")
    ],
    location_options: LocationOptions,
) -> None:
    """Write a de-identified cohort for `study` and `validate`."""
    with location_options.open_clinic() as open_clinic:
        from cervirisk.clinic.services.export import export_cohort
        from cervirisk.clinic.stores.actor import OPERATOR

        table = export_cohort(open_clinic.vault, OPERATOR, output_path)
    screening_results = table["screen_positive"]
    typer.echo(
        f"Wrote {format_count(table.height, 'patient')} to {output_path}: "
        f"{screening_results.count():,} screened, {screening_results.sum():,} positive, "
        f"{table['biopsy'].count():,} with a biopsy."
    )


_register_command("backup")(back_up_records)
_register_command("restore")(restore_records)
_register_command("rotate-key")(rotate_encryption_key)
_register_command("copy-key")(copy_encryption_key)
_register_command("init-replica-set")(initiate_replica_set)


def _update_settings(location_options: LocationOptions, **values: int | str | None) -> None:
    """Store the non-null `values`, and print all the settings."""
    with location_options.open_clinic() as open_clinic:
        from pydantic import ValidationError

        from cervirisk.clinic.domain.errors import build_validation_error
        from cervirisk.clinic.i18n.staff_texts import ALGORITHM_NAMES
        from cervirisk.clinic.services.settings import SettingsUpdate, update_settings
        from cervirisk.clinic.stores.actor import OPERATOR

        try:
            update_settings(open_clinic, OPERATOR, SettingsUpdate.model_validate(values))
        except ValidationError as error:
            raise build_validation_error(error.errors()) from None
        programme = open_clinic.programme
        typer.echo(f"Rules: {programme.id}.")
        for label, number in (("Algorithm", programme.algorithm), ("With HIV", programme.algorithm_with_hiv)):
            typer.echo(f"{label}: {number}. {ALGORITHM_NAMES[number]}.")
        time_zone = open_clinic.models.settings.time_zone or "this machine's"
        typer.echo(
            f"Time zone: {time_zone}. It is {open_clinic.vault.get_local_time():%Y-%m-%d %H:%M} there."
        )


@_register_command("set-intervals")
def set_intervals(
    *,
    hpv_years: Annotated[
        int | None, Option(metavar="N", min=5, max=10, help="After a negative HPV test.")
    ] = None,
    hpv_years_with_hiv: Annotated[
        int | None, Option(metavar="N", min=3, max=5, help="The same, with HIV.")
    ] = None,
    location_options: LocationOptions,
) -> None:
    """Set the programme's screening intervals, and recompute every due date. An omitted interval is kept."""
    _update_settings(location_options, hpv_years=hpv_years, hpv_years_with_hiv=hpv_years_with_hiv)


@_register_command("set-algorithm")
def set_algorithm(
    *,
    general: Annotated[
        int | None, Option(metavar="N", min=1, max=7, help="For the general population.")
    ] = None,
    with_hiv: Annotated[int | None, Option(metavar="N", min=1, max=7, help="For women with HIV.")] = None,
    location_options: LocationOptions,
) -> None:
    """Choose WHO's algorithms, and recompute every next step. An omitted one is kept.

    1: VIA, then treat. 2: HPV, then treat. 3: cytology, then colposcopy. 4 to 7: HPV, then triage by
    HPV 16/18 (4), VIA (5), colposcopy (6) or cytology (7).
    """
    _update_settings(location_options, algorithm=general, algorithm_with_hiv=with_hiv)


@_register_command("set-time-zone")
def set_time_zone(
    name: Annotated[str, Argument(metavar="ZONE", help="An IANA name, such as Africa/Nairobi.")],
    location_options: LocationOptions,
) -> None:
    """Set the time zone in which every entry is dated."""
    _update_settings(location_options, time_zone=name)
