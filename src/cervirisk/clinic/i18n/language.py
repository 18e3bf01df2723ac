"""Language negotiation and translation. Each gettext catalogue in locales/ adds one language."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import date
from functools import cache, lru_cache
from operator import itemgetter
from pathlib import Path

from babel import Locale, UnknownLocaleError
from babel.dates import format_date
from babel.messages.pofile import read_po
from babel.units import format_unit

LOCALES_DIRECTORY = Path(__file__).with_name("locales")
SOURCE_LANGUAGE = "en"
# A catalogue may be named with a BCP 47 tag (pt-BR.po) or as gettext names it (pt_BR.po).
_CATALOGUE_PATHS = {path.stem.replace("_", "-"): path for path in LOCALES_DIRECTORY.glob("*.po")}
LANGUAGES = (SOURCE_LANGUAGE, *sorted(_CATALOGUE_PATHS))
current_language = ContextVar("current_language", default=SOURCE_LANGUAGE)


@cache
def _load_translations(language_code: str) -> dict[str, str]:
    if language_code == SOURCE_LANGUAGE:
        return {}
    with _CATALOGUE_PATHS[language_code].open("rb") as file:
        return {
            str(message.id): str(message.string)
            for message in read_po(file)
            if message.id and message.string and not message.fuzzy
        }


def _(message: str, **values: object) -> str:
    """Translate `message` into the current language, and substitute `values` for its placeholders."""
    text = _load_translations(current_language.get()).get(message, message)
    return text.format(**values) if values else text


def N_(message: str) -> str:
    """Mark `message` for extraction, without translating it yet."""
    return message


@contextmanager
def use_language(language_code: str) -> Iterator[None]:
    """Set the current language for the duration of a `with` block."""
    with current_language.set(language_code):
        yield


def _parse_accept_language(header: str) -> list[str]:
    """Return the language tags of an Accept-Language header by descending quality, omitting q=0."""
    weighted_tags = []
    for entry in header.split(","):
        tag, _separator, quality = entry.replace(" ", "").partition(";q=")
        # Without trailing zeros, quality values sort as strings, so a malformed one cannot raise.
        quality = (quality or "1").rstrip("0.")
        if quality:
            weighted_tags.append((quality, tag))
    weighted_tags.sort(key=itemgetter(0), reverse=True)
    return [tag for _quality, tag in weighted_tags]


@lru_cache(maxsize=256)
def negotiate_language(requested_language: str, accept_language: str) -> str:
    """Return `requested_language` if it is supported, or else the best match for `accept_language`."""
    for tag in (requested_language, *_parse_accept_language(accept_language)):
        subtags = tag.lower().replace("_", "-").split("-")
        # Prefer the tag itself, then a shorter prefix of it, then another variant of its language.
        prefixes = ["-".join(subtags[:length]) for length in range(min(len(subtags), 4), 0, -1)]
        matches = [code for prefix in prefixes for code in LANGUAGES if code.lower() == prefix]
        matches += [code for code in LANGUAGES if code.lower().startswith(f"{subtags[0]}-")]
        if matches:
            return matches[0]
    return SOURCE_LANGUAGE


def _find_locale(language_code: str) -> Locale | None:
    """Return the CLDR locale of `language_code` or of its base language, or None if CLDR has neither."""
    for code in (language_code, language_code.partition("-")[0]):
        with suppress(UnknownLocaleError, ValueError):
            return Locale.parse(code, sep="-")
    return None


def get_native_name(language_code: str) -> str:
    """Return the name of a language in that language, such as "Español"."""
    locale = _find_locale(language_code)
    name = (locale.get_display_name() if locale else None) or language_code
    return name[0].title() + name[1:]


def format_long_date(day: date) -> str:
    """Format `day` in the current language, such as "2 March 2020"."""
    return _format_long_date(day, current_language.get())


def format_months(months: int) -> str:
    """Format an interval in the current language, such as "12 months" or "5 years"."""
    return _format_months(months, current_language.get())


def format_duration(count: float, unit: str) -> str:
    """Format `count` of a `unit`, such as "year", in the current language."""
    return format_unit(
        count, f"duration-{unit}", locale=_find_locale(current_language.get()) or SOURCE_LANGUAGE
    )


@cache
def _format_months(months: int, language_code: str) -> str:
    count, unit = (months // 12, "year") if months > 24 and months % 12 == 0 else (months, "month")
    return format_unit(count, f"duration-{unit}", locale=Locale.parse(language_code, sep="-"))


@lru_cache(maxsize=4096)
def _format_long_date(day: date, language_code: str) -> str:
    locale = _find_locale("en-GB" if language_code == "en" else language_code)
    return format_date(day, "long", locale) if locale else day.isoformat()
