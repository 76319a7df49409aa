import gc

from ptc_guest import link
from ptc_guest.frames import LENGTH


def test_no_finalizer_runs_between_a_turn_and_its_answer(monkeypatch):
    """On a native backend the transport is Python, whose allocations can start the collector."""
    events = []

    class Cycle:
        def __init__(self):
            self.me = self

        def __del__(self):
            events.append("finalized")

    def transfer(data, inbox, start, end):
        Cycle()
        events.append(len([[] for _ in range(100_000)]) and "answered")
        inbox[:4] = LENGTH.pack(0)
        return 4

    monkeypatch.setattr(link, "_transfer", transfer, raising=False)
    monkeypatch.setattr(link, "_inbox", bytearray(4))
    link.take_turn(0)
    assert gc.isenabled()
    gc.collect()
    assert events == ["answered", "finalized"]
