"""Delays and sessions keep their length when the system clock is set back."""

import sys
import time

import pytest
from clinic.harness import PASSWORD, assert_error, assert_success

from cervirisk.clinic.services.accounts import uptime
from cervirisk.clinic.services.accounts.throttle import SOURCE_ATTEMPT_LIMIT

DAY_SECONDS = 86_400


@pytest.fixture
def advance_time(server, monkeypatch):
    """Return a function that advances both the server's wall clock and its monotonic clock."""
    reading = uptime.Uptime(clock_id="first boot", seconds=1000)
    monkeypatch.setattr(uptime.Uptime, "read_clock", reading.model_copy)

    def advance_clocks(seconds, *, reboot=False):
        server.clock_offset += seconds
        reading.seconds += seconds
        if reboot:
            reading.clock_id = "second boot"

    return advance_clocks


def is_signed_in(client):
    return assert_success(client.get("/session"))["user"] is not None


@pytest.mark.parametrize("reboot", [False, True])
def test_delay_keeps_its_length(server, advance_time, reboot):
    name, client = server.create_user("woman").name, server.create_client()
    for _ in range(SOURCE_ATTEMPT_LIMIT):
        assert_error(client.post("/session", json={"username": name, "password": "wrong"}), 401)
    server.clock_offset -= DAY_SECONDS
    advance_time(0, reboot=reboot)
    response = client.post("/session", json={"username": name, "password": PASSWORD})
    assert response.status_code == 429 and 0 < int(response.headers["retry-after"]) <= 30
    advance_time(31)
    assert is_signed_in(client.sign_in(name))


def test_session_that_lapsed_unobserved_stays_lapsed(server, advance_time):
    woman = server.create_user("woman")
    advance_time(3600)
    server.clock_offset -= 3500
    assert not is_signed_in(woman)


@pytest.mark.skipif(sys.platform != "linux", reason="CLOCK_BOOTTIME is specific to Linux")
def test_session_that_lapsed_during_system_sleep_stays_lapsed(server, monkeypatch):
    woman = server.create_user("woman")
    read_clock = time.clock_gettime
    # The wall clock has been set back by the length of the sleep, so only CLOCK_BOOTTIME has advanced.
    monkeypatch.setattr(
        time,
        "clock_gettime",
        lambda clock_id: read_clock(clock_id) + 3600 * (clock_id == time.CLOCK_BOOTTIME),
    )
    assert not is_signed_in(woman)


def test_session_that_was_rejected_stays_lapsed(server):
    woman = server.create_user("woman")
    for server.clock_offset in (3600, 0):
        assert not is_signed_in(woman)


def test_active_session_continues_and_still_ends_after_twelve_hours(server, advance_time):
    woman = server.create_user("woman")
    server.clock_offset -= DAY_SECONDS
    for _ in range(12 * 3600 // 840):
        advance_time(840)
        assert is_signed_in(woman)
    advance_time(840)
    assert not is_signed_in(woman)


def test_session_from_the_future_of_an_earlier_boot_has_lapsed(server, advance_time):
    woman = server.create_user("woman")
    server.clock_offset -= DAY_SECONDS
    advance_time(1, reboot=True)
    assert not is_signed_in(woman)


def test_second_factor_works_after_the_clock_is_set_back(server):
    nurse = server.create_user("staff")
    server.clock_offset -= DAY_SECONDS
    code = nurse.totp.at(int(server.clinic.vault.clock()))
    assert is_signed_in(server.create_client().sign_in(nurse.name, code=code))
