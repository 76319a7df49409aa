import os
import stat
from itertools import count

import pytest

from ptc_runtime.files.workspace import Workspace
from ptc_runtime.settings import Undo
from ptc_runtime.undo.finished import carry_out, plan_apply, plan_undo


class Bench:
    """Sessions without a runtime: each is a folder, and a workspace that records in it."""

    def __init__(self, folder):
        self.folder = folder
        self.notices = []
        self._numbers = count()

    def new_folder(self):
        folder = self.folder / f"folder{next(self._numbers)}"
        folder.mkdir()
        return folder

    def recording(self, root, session=None, **settings):
        session = session or self.new_folder()
        workspace = Workspace(root)
        workspace.keep_undo(session, Undo(**settings), self.notices.append)
        return workspace, session

    def previewing(self, root, session=None):
        workspace, session = self.recording(root, session)
        workspace.begin_preview(session)
        return workspace, session

    def undo(self, session, force=False):
        plan, _ = plan_undo(session, force)
        carry_out(plan, undoing := self.new_folder())
        return plan.conflicts, undoing

    def apply(self, session):
        with plan_apply(session) as plan:
            assert plan.conflicts == {}
            carry_out(plan, applying := self.new_folder())
        return applying

    @staticmethod
    def tree(root, times=False):
        found = {}
        for parent, folders, files in os.walk(root):
            for name in folders + files:
                info = os.lstat(path := os.path.join(parent, name))
                if stat.S_ISLNK(info.st_mode):
                    content = os.readlink(path)
                elif stat.S_ISREG(info.st_mode):
                    with open(path, "rb") as file:
                        content = file.read(), times and info.st_mtime_ns
                else:
                    content = None
                found[os.path.relpath(path, root)] = info.st_mode, content
        return found


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
