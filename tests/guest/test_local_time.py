import os
import subprocess
import sys
from importlib.resources import files

import pytest

import ptc
from ptc_runtime.time_zone import local_zone

SCRIPT = """
import datetime as dt, email.utils, time
for t in (1700000000.5, 1720000000, 1729990800, 1729987200, 1711846800):
    local, naive = time.localtime(t), dt.datetime.fromtimestamp(t)
    print(local, local.tm_zone, local.tm_gmtoff, time.mktime(local), time.ctime(t), dt.date.fromtimestamp(t))
    print(time.strftime("%F %T %z %Z %s %%Z", local), repr(naive), naive.timestamp())
    print(repr(naive.astimezone()), naive.strftime("%c|%Z"))
    print(naive.astimezone(dt.UTC), dt.datetime.fromtimestamp(t, dt.UTC).astimezone())
    print(email.utils.formatdate(t, localtime=True))
print(time.mktime((2024, 14, 35, 25, 0, 0, 0, 0, -1)))
import sqlite3
db = sqlite3.connect(":memory:")
times = "VALUES ('2024-01-15 12:00:00.25'), ('2024-07-01 23:30'), ('2024-03-31 00:30'), ('no'), (NULL)"
for row in db.execute(times):
    print(*db.execute("SELECT datetime(?1, 'localtime'), strftime('%H:%M:%f', ?1, 'UTC', '+1 hour')", row))
for query in ("datetime(1720000000, 'unixepoch', ?)", "date('2024-01-31 23:00', ?, 'start of month')"):
    print(sqlite3.connect(":memory:").execute(f"SELECT {query}", ("localtime",)).fetchall())
print(db.execute("SELECT datetime('2024-01-15 12:00+02:00', 'utc')").fetchall())
print(db.execute("SELECT round((julianday('now', 'localtime') - julianday('now')) * 1440)").fetchall())
print(time.timezone, time.altzone, time.daylight, time.tzname)
print(round((dt.datetime.now() - dt.datetime.now(dt.UTC).replace(tzinfo=None)).total_seconds() / 60))
print(round((dt.datetime.today() - dt.datetime.now()).total_seconds() / 60), time.strftime("%z"))
"""
ZONES = files("tzdata") / "zoneinfo"


@pytest.mark.parametrize(
    "zone", ["Europe/Paris", "Australia/Sydney", "Asia/Kolkata", "EST5EDT,M3.2.0,M11.1.0"]
)
def test_local_time_is_the_hosts(zone, backend, monkeypatch):
    monkeypatch.setenv("TZ", zone)
    environment = {**os.environ, "TZDIR": str(ZONES)}
    expected = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True)
    with ptc.Sandbox(backend=backend) as box:
        result = box.run(SCRIPT)
    assert (result.error, result.stdout.splitlines()) == (None, expected.splitlines())


def test_a_script_can_set_its_zone():
    code = "import os, time; os.environ['TZ'] = 'Asia/Tokyo'; time.tzset(); time.localtime(0).tm_hour"
    with ptc.Sandbox() as box:
        assert box.run(code).value == 9


def test_a_zone_file_is_known_by_its_name_or_its_rule(tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(str(ZONES / "Asia/Tokyo"))
    (tmp_path / "copy").write_bytes((ZONES / "Asia/Tokyo").read_bytes())
    for name, expected in (("link", "Asia/Tokyo"), ("copy", "JST-9"), ("missing", "UTC")):
        monkeypatch.setenv("TZ", f":{tmp_path / name}")
        assert local_zone() == expected
