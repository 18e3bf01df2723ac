import re
from datetime import date

import pytest
from babel.messages.pofile import read_po
from clinic.harness import assert_success

from cervirisk.clinic.catalogue import extract_messages
from cervirisk.clinic.i18n import language
from cervirisk.clinic.i18n.language import LANGUAGES, LOCALES_DIRECTORY, negotiate_language


@pytest.mark.parametrize("language_code", LANGUAGES[1:])
def test_catalogue_is_complete_and_preserves_placeholders(language_code):
    with (LOCALES_DIRECTORY / f"{language_code}.po").open("rb") as file:
        translations = {
            message.id: message.string
            for message in read_po(file)
            if message.id and message.string and not message.fuzzy
        }
    assert set(translations) == set(extract_messages()), (
        f"run: python -m cervirisk.clinic.catalogue {language_code}"
    )
    for source_text, translation in translations.items():
        assert sorted(re.findall("{.*?}", source_text)) == sorted(re.findall("{.*?}", translation))


@pytest.mark.parametrize(
    ("requested_language", "accept_language", "expected"),
    [
        ("", "", "en"),
        ("", "es-VE,es;q=0.9,en;q=0.8", "es"),
        ("", "en-GB,es;q=0.9", "en"),
        ("", "de, en;q=0.3, ES;q=0.7", "es"),
        ("", "fr-SN,en;q=0.5", "fr"),
        ("", "pt-MZ", "pt"),
        ("", "es;q=0,de", "en"),
        ("en", "es", "en"),
        ("../xx", "es", "es"),
    ],
)
def test_language_negotiation(requested_language, accept_language, expected):
    assert negotiate_language(requested_language, accept_language) == expected


def test_advice_and_errors_are_translated(server):
    client = server.create_client()
    check = {"answers": {"age": 44}, "history": [{"kind": "hpv", "result": "negative", "date": "2015-03-02"}]}
    step = assert_success(client.post("/risk?lang=es", json=check))["next_step"]
    assert (step["code"], step["when"]) == ("screen_now", "Ahora. Le toca desde el 2 de marzo de 2020")
    error = client.get("/worklist", headers={"Accept-Language": "es-MX"}).json()["error"]
    assert error["message"] == "Inicie sesión para continuar."


@pytest.mark.parametrize(
    ("tag", "expected"),
    [("pt-BR", "pt-BR"), ("PT_br", "pt-BR"), ("pt", "pt-BR"), ("zh-Hant-TW", "zh-Hant"), ("qaa", "qaa")],
)
def test_regional_and_unlisted_catalogues_are_served(tmp_path, monkeypatch, tag, expected):
    path = tmp_path / "catalogue.po"
    path.write_text('msgid "Date"\nmsgstr "Data"\n')
    monkeypatch.setattr(language, "LANGUAGES", ("en", "pt-BR", "qaa", "zh", "zh-Hant"))
    monkeypatch.setitem(language._CATALOGUE_PATHS, expected, path)
    assert negotiate_language.__wrapped__(tag, "") == expected
    with language.use_language(expected):
        assert language._("Date") == "Data" and "2020" in language.format_long_date(date(2020, 3, 2))
    assert language.get_native_name("pt-BR") == "Português (Brasil)"
