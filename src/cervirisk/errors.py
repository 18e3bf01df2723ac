"""The exception for invalid input, and formatting helpers for error messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file or an option is invalid. The message gives the location, the value found and the remedy."""


def sanitize_text(text: object) -> str:
    """Return `text` on one line, with each non-printable character replaced by a space."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def quote_text(text: object, *, max_length: int = 60) -> str:
    """Sanitize `text`, truncate it to `max_length` characters and enclose it in double quotes."""
    sanitized = sanitize_text(str(text)[: max_length + 1])
    if len(sanitized) > max_length:
        return f'"{sanitized[:max_length]}..."'
    return f'"{sanitized}"'


def format_names(names: Iterable[object], *, max_count: int = 8) -> str:
    """Quote and join the first `max_count` names, and append the count of the remainder."""
    names = list(names)
    joined = ", ".join(quote_text(name) for name in names[:max_count])
    if len(names) > max_count:
        return f"{joined} and {len(names) - max_count:,} more"
    return joined


def format_count(count: int, noun: str) -> str:
    """Format `count` with the singular or plural of `noun`, as in "1 row" or "1,200 rows"."""
    suffix = "" if count == 1 else "s"
    return f"{count:,} {noun}{suffix}"


@contextmanager
def require_extra(extra: str, feature: str) -> Iterator[None]:
    """Convert a `ModuleNotFoundError` into an `InputError` that gives the command to install `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{feature} needs the {extra} extra ({error.name} is not installed). "
            f'In your copy of cervirisk, run: pip install ".[{extra}]"'
        ) from error
