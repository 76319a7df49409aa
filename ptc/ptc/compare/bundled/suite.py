"""The bundled tasks, from the smallest to the largest."""

from ptc.compare.bundled.base import BundledTask
from ptc.compare.bundled.file_jobs import Dedupe, Logs, Rename
from ptc.compare.bundled.small_jobs import Capabilities, ChineseFiles, FindFunction, OneEdit, OneRead
from ptc.compare.bundled.tool_jobs import FanOut, Join, Pages, Parcels

TASKS: tuple[type[BundledTask], ...] = (
    Capabilities,
    OneRead,
    OneEdit,
    FindFunction,
    ChineseFiles,
    Logs,
    Dedupe,
    Rename,
    Join,
    Pages,
    Parcels,
    FanOut,
)
