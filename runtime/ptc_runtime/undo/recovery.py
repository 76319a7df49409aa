"""Puts a session's undo data in order after its process was killed."""

import mmap
from contextlib import suppress

from ptc_runtime.files.digest import digest
from ptc_runtime.files.disk import child_of, parent_of
from ptc_runtime.undo.journal import History, Intent
from ptc_runtime.undo.recorder import Recorder
from ptc_runtime.undo.states import absolute, current_state, same, same_content


def recover(recorder: Recorder) -> History:
    """Settle the interrupted operation, remove its temp file, and record what programs had changed."""
    recorder.journal.lines.open()  # Fails if the session is still running.
    history = History(recorder.journal.folder)
    recorder.baseline.load_abandoned()
    if (intent := history.interrupted) is not None:
        for change in intent.changes[:1]:
            folder = parent_of(absolute(recorder.root, change.path))
            with suppress(OSError):
                recorder.disk.unlink(child_of(folder, history.scratch_name))
        _settle(recorder, history, intent)
    recorder.baseline.close()
    history.catch_up()
    return history


def _settle(recorder: Recorder, history: History, intent: Intent) -> None:
    pairs = [(current_state(recorder.disk, absolute(recorder.root, c.path)), c) for c in intent.changes]
    if all(same(now, change.before) for now, change in pairs):
        recorder.journal.add(("failed",))  # Or it changed nothing, and may as well be done again.
    elif all(same_content(now, change.after) for now, change in pairs):
        recorder.finish(intent.changes)
    elif intent.operation == "write_at" and _roll_back_torn_write(recorder, history, intent):
        recorder.journal.add(("failed",))
    else:
        recorder.journal.add(("unsure",))


def _roll_back_torn_write(recorder: Recorder, history: History, intent: Intent) -> bool:
    """A kill can end a write between two pages. Any other difference is somebody's later edit."""
    (path, before, after), patch = intent.changes[0], history.last_patch
    real, disk = absolute(recorder.root, path), recorder.disk
    if patch is None or before is None or after is None:
        return False
    try:
        data = bytearray(disk.read(real))
    except OSError:
        return False
    grown_in_part = before.size < len(data) < after.size and len(data) % mmap.PAGESIZE == 0
    if not (grown_in_part or (patch.length and len(data) == after.size)):
        return False
    history.revert(data, patch)
    if digest(bytes(data)) != before.content:
        return False
    disk.write_at(real, patch.offset, history.overwritten(patch))
    disk.truncate(real, before.size)
    recorder.baseline.note(path, current_state(disk, real))
    return True
