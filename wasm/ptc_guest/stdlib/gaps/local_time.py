"""Local time in the host's zone. The guest's C library knows only UTC, so `zoneinfo` does the work."""

import calendar
import datetime as dt
import gc
import io
import math
import os
import re
import struct
import sys
import time
from typing import Any
from zoneinfo import ZoneInfo

_UTC_NAMES = ("", "UTC", "UTC0", "UCT", "Universal", "Zulu")
# A zone file with no history, to which a POSIX rule can be added.
_EMPTY_ZONE = (b"TZif2" + bytes(15) + struct.pack(">6l", 0, 0, 0, 0, 1, 4) + bytes(6) + b"UTC\0") * 2
_ZONE_DIRECTIVE = re.compile("%[%Zzs]")
_from_timestamp: Any = vars(dt.datetime)["fromtimestamp"]
_timestamp, _astimezone = dt.datetime.timestamp, dt.datetime.astimezone

_host_zone = _name = "UTC"
_zone: dt.tzinfo = dt.UTC
_time_in_c: dict[str, Any] = {}
_is_patched = False


def install() -> None:
    # Replaced from the start, since modules bind these names as they are imported.
    function: Any
    for function in (localtime, mktime, ctime, strftime, tzset):
        _time_in_c[function.__name__] = getattr(time, function.__name__, None)
        function.__module__ = "time"
        setattr(time, function.__name__, staticmethod(function))


def begin_run(host_zone: str) -> None:
    global _host_zone
    if host_zone != _host_zone:
        _host_zone = host_zone
        tzset()


def tzset() -> None:
    global _name, _zone
    name = os.environ.get("TZ", _host_zone).removeprefix(":")
    if name == _name:
        return
    _name, _zone = name, _find(name)
    if _zone is not dt.UTC:
        _patch_datetime()
    # A fixed year, since a look at the clock would have to be replayed.
    winter, summer = sorted((dt.datetime(2026, month, 1, tzinfo=_zone) for month in (1, 7)), key=_offset)
    vars(time).update(timezone=-_offset(winter), altzone=-_offset(summer))
    vars(time).update(daylight=int(time.timezone != time.altzone), tzname=(winter.tzname(), summer.tzname()))


def _find(name: str) -> dt.tzinfo:
    if name.removeprefix("Etc/") in _UTC_NAMES:
        return dt.UTC
    try:
        return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        try:
            return ZoneInfo.from_file(io.BytesIO(_EMPTY_ZONE + f"\n{name}\n".encode()))
        except ValueError:
            return dt.UTC  # as in glibc


def _offset(moment: dt.datetime) -> int:
    return int((moment.utcoffset() or dt.timedelta()).total_seconds())


def localtime(seconds: float | None = None, /) -> Any:
    if _zone is dt.UTC:
        return _time_in_c["localtime"](seconds)
    moment = _from_timestamp(dt.datetime, math.floor(time.time() if seconds is None else seconds), _zone)
    return time.struct_time((*moment.timetuple(), moment.tzname(), _offset(moment)))


def mktime(fields: Any, /) -> Any:
    if _zone is dt.UTC:
        return _time_in_c["mktime"](fields)
    years, month = divmod(fields[1] - 1, 12)
    wall = calendar.timegm((fields[0] + years, month + 1, 1, 0, 0, 0)) + (fields[2] - 1) * 86_400
    wall += fields[3] * 3600 + fields[4] * 60 + fields[5]
    moment = (dt.datetime(1970, 1, 1) + dt.timedelta(seconds=wall)).replace(tzinfo=_zone)
    offset = _offset(moment)
    if fields[8] >= 0 and bool(fields[8]) != bool(moment.dst()):
        offset += (time.timezone - time.altzone) * (1 if fields[8] else -1)
    return float(wall - offset)


def ctime(seconds: float | None = None, /) -> str:
    return time.asctime(localtime(seconds))


def strftime(format: str, fields: Any = None, /) -> Any:
    if _zone is dt.UTC:
        return _time_in_c["strftime"](format, fields)
    fields = localtime() if fields is None else fields

    def expand(directive: re.Match[str]) -> str:
        if directive[0] in ("%%", "%s"):
            return "%%" if directive[0] == "%%" else str(int(mktime(fields)))
        if directive[0] == "%Z":
            return getattr(fields, "tm_zone", None) or ("" if fields[8] < 0 else time.tzname[fields[8] > 0])
        offset = getattr(fields, "tm_gmtoff", None) or 0
        hours, minutes = divmod(abs(offset) // 60, 60)
        return "" if fields[8] < 0 else f"{'-' if offset < 0 else '+'}{hours:02}{minutes:02}"

    return _time_in_c["strftime"](_ZONE_DIRECTIVE.sub(expand, format), tuple(fields))


def _patch_datetime() -> None:
    """Only once there is a zone, so that in UTC these stay as quick as C."""
    global _is_patched
    if _is_patched:
        return
    _is_patched = True

    def fromtimestamp(cls: Any, timestamp: float, tz: dt.tzinfo | None = None) -> Any:
        moment = _from_timestamp(cls, timestamp, _zone if tz is None else tz)
        return moment.replace(tzinfo=None) if tz is None else moment

    def date_fromtimestamp(cls: Any, timestamp: float, /) -> Any:
        return cls(*localtime(timestamp)[:3])

    def timestamp(self: dt.datetime) -> float:
        return _timestamp(self.replace(tzinfo=_zone) if self.tzinfo is None else self)

    def astimezone(self: dt.datetime, tz: dt.tzinfo | None = None) -> dt.datetime:
        if self.utcoffset() is None:
            self = _astimezone(self.replace(tzinfo=_zone), dt.UTC)
        if tz is None:
            local = _astimezone(_astimezone(self, dt.UTC), _zone)
            tz = dt.timezone(dt.timedelta(seconds=_offset(local)), local.tzname() or "")
        return _astimezone(self, tz)

    gc.get_referents(vars(dt.date))[0]["fromtimestamp"] = classmethod(date_fromtimestamp)
    gc.get_referents(vars(dt.datetime))[0].update(
        fromtimestamp=classmethod(fromtimestamp), timestamp=timestamp, astimezone=astimezone
    )
    sys._clear_internal_caches()
