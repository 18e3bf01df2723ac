"""An iCalendar (RFC 5545) reminder that does not disclose the purpose of the appointment."""

from datetime import UTC, date, datetime, timedelta
from uuid import uuid4

from cervirisk.clinic.i18n.language import _

_MAX_LINE_OCTETS = 75


def _fold_line(line: str) -> str:
    """Fold `line` as section 3.1 requires, between characters so that no UTF-8 sequence is split."""
    parts = [""]
    for character in line:
        if len((parts[-1] + character).encode()) > _MAX_LINE_OCTETS:
            parts.append(" ")
        parts[-1] += character
    return "\r\n".join(parts)


def build_calendar_file(due_date: date, now: datetime) -> str:
    title = _("Book an appointment")
    for character in "\\;,":
        title = title.replace(character, f"\\{character}")
    title = "\\n".join(title.splitlines())
    lines = [
        "BEGIN:VCALENDAR",
        "VERSION:2.0",
        "PRODID:-//Reminder//EN",
        "BEGIN:VEVENT",
        f"UID:{uuid4()}",
        f"DTSTAMP:{now.astimezone(UTC):%Y%m%dT%H%M%SZ}",
        f"DTSTART;VALUE=DATE:{due_date:%Y%m%d}",
        f"DTEND;VALUE=DATE:{due_date + timedelta(days=1):%Y%m%d}",
        f"SUMMARY:{title}",
        "CLASS:PRIVATE",
        "BEGIN:VALARM",
        "ACTION:DISPLAY",
        f"DESCRIPTION:{title}",
        "TRIGGER:PT9H",
        "END:VALARM",
        "END:VEVENT",
        "END:VCALENDAR",
    ]
    return "\r\n".join(map(_fold_line, lines)) + "\r\n"
