import threading

from ptc.toolkit import scratch


def test_a_file_that_another_program_keeps_writing_is_not_blamed_on_a_tool(tmp_path):
    before, stop = scratch.snapshot(tmp_path), threading.Event()

    def log():
        with open(tmp_path / "server.log", "ab", buffering=0) as file:
            while not stop.wait(0.01):
                file.write(b".")

    (tmp_path / "server.log").touch()
    (tmp_path / "cache").touch()
    (other := threading.Thread(target=log)).start()
    try:
        assert scratch.changed_by_calls(tmp_path, before, 0.5) == ["cache"]
    finally:
        stop.set()
        other.join()
