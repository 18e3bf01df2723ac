"""Download, caching and lookup of the public cohort."""

import hashlib
import io
import os
import zipfile
import zlib
from pathlib import Path

import platformdirs

from cervirisk.errors import InputError
from cervirisk.files import write_file

URL = "https://archive.ics.uci.edu/static/public/383/cervical+cancer+risk+factors.zip"
SHA256 = "8df193ad5c9ff4288fb4c401eef70dcd2cbda404ce7f82ac74c68cfc960ab063"
FILE_NAME = "risk_factors_cervical_cancer.csv"
CREDIT = (
    "Fernandes, Cardoso and Fernandes (2017), Cervical Cancer (Risk Factors), UCI Machine Learning "
    "Repository, doi:10.24432/C5Z310, CC BY 4.0. Patients of the Hospital Universitario de Caracas."
)
NHANES_CREDIT = (
    "National Health and Nutrition Examination Survey (NHANES), 2003 to 2014, US National Center for Health "
    "Statistics. Women aged 18 to 59, tested for 14 high-risk HPV types on a vaginal swab."
)
_NHANES_SHA256 = "4996f1b404b3fc5be679c1e604b0422fde2df98344d7e8a6ddd05baec244cbdc"
_MAX_BYTES = 1_000_000
_TIMEOUT_SECONDS = 30


def _get_cache_path() -> Path:
    return platformdirs.user_cache_path("cervirisk") / FILE_NAME


def find_credit(path: str | os.PathLike[str]) -> str | None:
    """Return the attribution of the file at `path`, if its SHA-256 checksum is that of a known public table."""
    path = Path(path)
    is_small_file = path.is_file() and path.stat().st_size < _MAX_BYTES
    checksum = hashlib.sha256(path.read_bytes()).hexdigest() if is_small_file else ""
    return {SHA256: CREDIT, _NHANES_SHA256: NHANES_CREDIT}.get(checksum)


def is_public_cohort(path: str | os.PathLike[str]) -> bool:
    """Return whether the file at `path` has the public cohort's SHA-256 checksum."""
    return find_credit(path) == CREDIT


def locate_public_cohort() -> Path:
    """Return the path in CERVIRISK_UCI if it is set, otherwise the path of the copy that `fetch` cached."""
    if configured_path := os.environ.get("CERVIRISK_UCI"):
        if not Path(configured_path).is_file():
            raise InputError(
                f"CERVIRISK_UCI is {configured_path}, which is not a file. Correct it or unset it."
            )
        return Path(configured_path)
    if not is_public_cohort(_get_cache_path()):
        raise InputError(
            "The public cohort has not been downloaded. Run `cervirisk fetch`, or set CERVIRISK_UCI."
        )
    return _get_cache_path()


def fetch(url: str = URL) -> Path:
    """Download the public cohort, verify its SHA-256 checksum, cache it, and return its path.

    Parameters
    ----------
    url
        The URL of the zip archive or of the CSV file. Nothing is downloaded if the cached copy is valid.
    """
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import urlopen

    if is_public_cohort(_get_cache_path()):
        return _get_cache_path()
    if not url.startswith(("https://", "http://")):
        raise InputError(
            f"url must start with https:// or http://; got {url}. For a local file, set CERVIRISK_UCI."
        )
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read(_MAX_BYTES)
            if response.length and len(content) < _MAX_BYTES:
                raise ConnectionError("the response was truncated")
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(FILE_NAME) as member:
                content = member.read(_MAX_BYTES)
    except (OSError, HTTPException, zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
        if isinstance(error, HTTPError):
            error.close()  # The exception owns the open response.
        raise InputError(
            f"Could not download {url}: {error}. Try again, or get the file another way and set CERVIRISK_UCI."
        ) from error
    checksum = hashlib.sha256(content).hexdigest()
    if checksum != SHA256:
        raise InputError(
            f"The download has the SHA-256 checksum {checksum}; expected {SHA256}. Nothing was saved."
        )
    write_file(_get_cache_path(), content)
    return _get_cache_path()
