"""The `clinic` commands that maintain the store and its key."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from cervirisk.cli.clinic_options import LocationOptions
from cervirisk.errors import format_count


def back_up_records(
    output_path: Annotated[Path, Argument(metavar="FILE", help="The backup to write.")],
    location_options: LocationOptions,
) -> None:
    """Write an encrypted backup. The server may keep running."""
    from cervirisk.cli.terminal import track_phases

    with location_options.open_clinic() as clinic, track_phases() as on_progress:
        from cervirisk.clinic.stores.backup import write_backup

        record_count = write_backup(clinic.vault, output_path, on_progress)
    key_path = clinic.vault.keyring.path
    typer.echo(
        f"Wrote {format_count(record_count, 'record')} to {output_path}. Restoring it needs {key_path}."
    )


def restore_records(
    file: Annotated[Path, Argument(metavar="FILE", help="A backup of either kind of store.")],
    location_options: LocationOptions,
) -> None:
    """Restore a backup into an empty store. An older backup is migrated, and its file is not changed."""
    location = location_options.resolve_location()
    from cervirisk.cli.terminal import track_phases
    from cervirisk.clinic.services.rotation import replace_secrets
    from cervirisk.clinic.stores.backup import read_backup, restore_backup
    from cervirisk.clinic.stores.vault import Vault

    with track_phases() as on_progress:
        backup = read_backup(file, location.key_locator.find_keyring, on_progress=on_progress)
        with closing(location.open_store()) as store:
            restore_backup(backup, store, on_progress)
            vault = Vault(store, location.key_locator)
            if backup.has_retired_secrets:  # they may have leaked with the key that was rotated
                replace_secrets(vault)
    if vault.key_notice:
        typer.echo(vault.key_notice, err=True)
    typer.echo(f"Restored {format_count(len(backup.records), 'record')}. Everyone must sign in again.")
    typer.echo(f"Serve it with: {location_options.format_command('serve')}")


def rotate_encryption_key(location_options: LocationOptions) -> None:
    """Replace the key, and the offline and look-up secrets. The old key then opens only earlier backups."""
    from cervirisk.cli.terminal import track_phases

    with location_options.open_clinic() as clinic, track_phases() as on_progress:
        from cervirisk.clinic.services.rotation import rotate_key

        record_count = rotate_key(clinic.vault, on_progress)
    typer.echo(
        f"Encrypted {format_count(record_count, 'record')} afresh. Replace your copies of {clinic.vault.keyring.path} "
        f"now, with: {location_options.format_command('clinic', 'copy-key', 'FILE')}"
    )


def copy_encryption_key(
    output_path: Annotated[Path, Argument(metavar="FILE", help="The copy to write, on another device.")],
    location_options: LocationOptions,
) -> None:
    """Write and verify a copy of the key file. This ends the reminder to make one."""
    with location_options.open_clinic() as clinic:
        from cervirisk.clinic.services.key_copy import copy_key
        from cervirisk.clinic.stores.actor import OPERATOR

        copy_key(clinic.vault, OPERATOR, output_path)
    typer.echo(
        f"Copied {clinic.vault.keyring.path} to {output_path}. Keep it away from this machine and from the backups."
    )


def initiate_replica_set(location_options: LocationOptions) -> None:
    """Make the MongoDB server in --store, started with --replSet, a replica set of one node. It keeps its data."""
    set_name = location_options.resolve_location().initiate_replica_set()
    typer.echo(f"The replica set {set_name} is ready.")
