"""ISO times, with or without a zone."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from experience_loader.errors import ExperienceError


def parse_time(text: str, zone: tzinfo) -> datetime:
    """A time that names no zone is taken to be in `zone`, never in the machine's."""
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ExperienceError(f"{text[:60]!r} is not an ISO time such as 2024-05-15T15:00:00.") from None
    return time if time.tzinfo else time.replace(tzinfo=zone)


def zone_named(name: str | None) -> tzinfo:
    """An IANA zone or an offset such as `-05:00`; UTC when none is named."""
    if name is None or name == "UTC":
        return UTC
    if offset := re.fullmatch(r"([+-]?)([01]\d|2[0-3]):([0-5]\d)", name):
        shift = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return timezone(-shift if offset[1] == "-" else shift)
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ExperienceError(f"{name[:60]!r} is not a time zone such as America/New_York.") from None
