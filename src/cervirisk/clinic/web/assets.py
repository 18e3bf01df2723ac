"""The app's static files, and the translated data that its scripts need."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cervirisk.clinic.domain.forms import ASKED_ITEMS
from cervirisk.clinic.i18n import labels
from cervirisk.clinic.i18n.glossary import GLOSSARY
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.i18n.script_messages import extract_script_messages
from cervirisk.clinic.web.rules_script import STEP_TEXTS
from cervirisk.vocabulary.questionnaire import RISK_FACTORS, QuestionnaireItem

STATIC_DIRECTORY = Path(__file__).with_name("static")
_STAFF_DIRECTORY = STATIC_DIRECTORY / "staff"
_UNCACHED_FILE_NAMES = ("worker.js", "icon-512.png", "LICENSE.txt")


def list_cached_files() -> list[Path]:
    """Return the static files that the service worker caches."""
    paths = STATIC_DIRECTORY.rglob("*")
    return sorted(path for path in paths if path.is_file() and path.name not in _UNCACHED_FILE_NAMES)


def get_static_url(path: Path) -> str:
    return f"/static/{path.relative_to(STATIC_DIRECTORY).as_posix()}"


def _list_files(suffix: str, *, for_staff: bool) -> list[Path]:
    paths = (path for path in list_cached_files() if path.suffix == suffix)
    return [path for path in paths if path.is_relative_to(_STAFF_DIRECTORY) == for_staff]


def _translate_scripts(paths: list[Path]) -> dict[str, str]:
    return {message: _(message) for message in extract_script_messages(paths) if _(message) != message}


def _translate_labels(value: str | Mapping[str, Any]) -> str | dict[str, Any]:
    if isinstance(value, str):
        return _(value)
    return {key: _translate_labels(nested_value) for key, nested_value in value.items()}


def _describe_item(item: QuestionnaireItem) -> dict[str, Any]:
    description: dict[str, Any] = {"label": _(item.label), "kind": item.kind}
    if item in ASKED_ITEMS:
        description["wording"] = _(item.wording)
        description |= {name: getattr(item, name) for name in ("low", "high", "asked_if", "within_age")}
    return description


def build_app_data() -> dict[str, Any]:
    """Return the translations, labels and questionnaire of the public scripts, in the current language."""
    label_groups = {
        name: value
        for name, value in vars(labels).items()
        if name.isupper() and isinstance(value, str | dict)
    }
    return {
        "translations": _translate_scripts(_list_files(".js", for_staff=False)),
        "labels": _translate_labels(label_groups),
        "glossary": {
            key: {"name": _(term.name), "definition": _(term.definition)} for key, term in GLOSSARY.items()
        },
        "items": {item.name: _describe_item(item) for item in RISK_FACTORS},
    }


def build_staff_manifest() -> dict[str, Any]:
    """Return the URLs of the files in static/staff, and their translations in the current language."""
    scripts = _list_files(".js", for_staff=True)
    step_translations = {text: _(text) for texts in STEP_TEXTS.values() for text in texts.values()}
    return {
        "translations": _translate_scripts(scripts) | step_translations,
        "scripts": [get_static_url(path) for path in scripts],
        "stylesheets": [get_static_url(path) for path in _list_files(".css", for_staff=True)],
    }
