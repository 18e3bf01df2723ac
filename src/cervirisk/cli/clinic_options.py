"""The options that locate a clinic, shared by `serve` and the `clinic` commands."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, echo

from cervirisk.errors import require_extra

if TYPE_CHECKING:
    from cervirisk.clinic.services.clinic import Clinic
    from cervirisk.clinic.stores.location import ClinicLocation


@dataclass(frozen=True)
class LocationOptions:
    data_dir: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            envvar="CERVIRISK_DATA_DIR",
            help="The directory for the database. By default, your user data directory.",
        ),
    ] = None
    store: Annotated[
        str | None,
        Option(
            metavar="URL",
            envvar="CERVIRISK_STORE",
            help="mongodb://HOST:PORT/DATABASE or sqlite:///FILE. By default, SQLite in the data directory.",
        ),
    ] = None
    key_file: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            envvar="CERVIRISK_KEY_FILE",
            help="The encryption key. By default, a file in your configuration directory.",
        ),
    ] = None

    def resolve_location(self) -> ClinicLocation:
        """Apply the defaults. Call this before importing the clinic: it reports a missing `clinic` extra."""
        from platformdirs import user_data_path

        with require_extra("clinic", "The clinic"):
            import argon2  # noqa: F401
            import fastapi  # noqa: F401

            from cervirisk.clinic.stores.location import ClinicLocation

        data_dir = self.data_dir or user_data_path("cervirisk") / "clinic"
        return ClinicLocation(data_dir, self.store, self.key_file)

    def open_clinic(self, *, create: bool = False) -> Clinic:
        """Open the clinic, and print its notices."""
        location = self.resolve_location()
        from cervirisk.clinic.services.clinic import Clinic

        clinic = Clinic(location, create=create)
        for notice in clinic.notices:
            echo(notice, err=True)
        return clinic

    def format_command(self, *arguments: str) -> str:
        """Return a shell command for the same clinic, without the store's URL, which may contain a password."""
        command = ["cervirisk", *arguments]
        if self.data_dir:
            command += ["--data-dir", str(self.data_dir)]
        if self.store:
            command += ["--store", "URL"]
        if self.key_file:
            command += ["--key-file", str(self.key_file)]
        return shlex.join(command)
