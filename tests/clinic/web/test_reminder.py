"""The calendar file for the next appointment."""

import re
from datetime import UTC, date, datetime

import icalendar
import pytest

from cervirisk.clinic.web import reminder


@pytest.fixture(scope="module")
def client(shared_server):
    return shared_server.create_client()


def test_the_calendar_file_does_not_disclose_the_purpose(client):
    for language in ("en", "es"):
        response = client.post("/reminder", params={"lang": language}, json={"due": "2031-12-31"})
        assert "DTSTART;VALUE=DATE:20311231\r\nDTEND;VALUE=DATE:20320101\r\n" in response.text
        visible_text = response.text + response.headers["content-disposition"]
        assert not re.search("(?i)cervi|screen|tamiz|cancer|hpv|clinic|test|prueba", visible_text)


@pytest.mark.parametrize(
    "title", ["a" * 67, "a" * 68, "ቀጠሮ ይያዙ, " * 20 + "x", "📅; \\ " * 40 + "\nx"], ids=len
)
def test_long_lines_are_folded_and_read_back_by_an_independent_parser(monkeypatch, title):
    monkeypatch.setattr(reminder, "_", lambda _message: title)
    content = reminder.build_calendar_file(date(2031, 12, 31), datetime(2027, 1, 1, tzinfo=UTC)).encode()
    assert all(len(line) <= 75 and line.decode().isprintable() for line in content.split(b"\r\n"))
    (event,) = icalendar.Calendar.from_ical(content).events
    assert (event["SUMMARY"], event.start, event.errors) == (title, date(2031, 12, 31), [])
