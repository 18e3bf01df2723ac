"""Elapsed time that setting the system clock back cannot shorten."""

import math
import secrets
import sys
import time
from functools import cache
from pathlib import Path
from typing import Self

from pydantic import BaseModel

CLOCK_SKEW_SECONDS = 60
"""The tolerated difference between the clocks of two hosts."""
_BOOT_ID_PATH = Path("/proc/sys/kernel/random/boot_id")


@cache
def _get_clock_id() -> str:
    """Identify the monotonic clock: by the boot on Linux, so that processes share it, and else by the process."""
    return _BOOT_ID_PATH.read_text().strip() if _BOOT_ID_PATH.exists() else secrets.token_hex(16)


def _read_monotonic_seconds() -> float:
    """Read a clock that includes system sleep, which `time.monotonic` excludes on Linux and macOS."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    if sys.platform == "darwin":
        return time.clock_gettime(time.CLOCK_MONOTONIC_RAW)
    return time.monotonic()


class Uptime(BaseModel):
    """A reading of a monotonic clock, stored beside a wall-clock time."""

    clock_id: str
    seconds: float

    @classmethod
    def read_clock(cls) -> Self:
        return cls(clock_id=_get_clock_id(), seconds=_read_monotonic_seconds())


def compute_elapsed_seconds(start: float, start_uptime: Uptime | None, now: float) -> float:
    """Return the longer of the wall-clock and the monotonic interval since `start`.

    Return infinity if `start` is in the future and `start_uptime` is of another clock: the interval is unknown.
    """
    uptime = Uptime.read_clock()
    if start_uptime and start_uptime.clock_id == uptime.clock_id and start_uptime.seconds <= uptime.seconds:
        return max(now - start, uptime.seconds - start_uptime.seconds)
    return max(now - start, 0) if start <= now + CLOCK_SKEW_SECONDS else math.inf
