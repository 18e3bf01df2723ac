"""Update every translation catalogue, or create or update one: ``python -m cervirisk.clinic.catalogue [CODE]``."""

import sys
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po, write_po

from cervirisk.clinic.i18n.language import LANGUAGES, LOCALES_DIRECTORY
from cervirisk.clinic.i18n.script_messages import extract_script_messages
from cervirisk.vocabulary.questionnaire import ITEMS, RISK_FACTORS


def extract_messages() -> list[str]:
    """Return the distinct translatable messages of the code, scripts, templates and questionnaire."""
    extractors = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]
    options = {"**.html": {"silent": "false"}}
    messages = [str(entry[2]) for entry in extract_from_dir(Path(__file__).parent, extractors, options)]
    messages += extract_script_messages(Path(__file__).parent.rglob("*.js"))
    messages += [item.label for item in ITEMS.values()]
    messages += [item.wording for item in RISK_FACTORS]
    return list(dict.fromkeys(messages))


def update_catalogue(language_code: str) -> Path:
    """Add new messages to the catalogue of `language_code`, remove obsolete ones, and return its path."""
    path = LOCALES_DIRECTORY / f"{language_code}.po"
    if path.exists():
        with path.open("rb") as file:
            catalogue = read_po(file)
    else:
        catalogue = Catalog(locale=language_code.replace("-", "_"), project="cervirisk", fuzzy=False)
    template = Catalog()
    for message in extract_messages():
        template.add(message)
    catalogue.update(template, no_fuzzy_matching=True, update_creation_date=False)
    with path.open("wb") as file:
        # Sorted, unwrapped entries with no source locations keep concurrent edits on separate lines.
        write_po(file, catalogue, width=0, sort_output=True, no_location=True, ignore_obsolete=True)
    return path


if __name__ == "__main__":
    for code in sys.argv[1:] or LANGUAGES[1:]:
        print(update_catalogue(code))
