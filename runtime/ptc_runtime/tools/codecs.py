"""The hidden tool behind a script's `bz2` and `lzma`. It touches no file."""

from typing import Any, Literal

from ptc_runtime.errors import ToolError
from ptc_runtime.tool import Context, tool

Codec = Literal["BZ2Compressor", "BZ2Decompressor", "LZMACompressor", "LZMADecompressor"]

MAX_PIECE = 4 << 20
MAX_DICTIONARY = 64 << 20
# The work takes the host's memory, so each stream is charged what it may come to need.
MEMORY_BUDGET = 768 << 20
_BZ2_MEMORY = 8 << 20
_DICTIONARY_OF_PRESET = [size << 18 for size in (1, 4, 8, 16, 16, 32, 32, 64, 128, 256)]
_ENCODER_OVERHEAD = 11


class Streams:
    def __init__(self, runtime: object) -> None:
        self.open: dict[str, tuple[Any, int]] = {}

    def start(self, name: str, codec: Codec, options: dict[str, Any]) -> None:
        import bz2
        import lzma

        self.open.pop(name, None)
        memory = _memory(codec, options)
        if memory + sum(charged for _, charged in self.open.values()) > MEMORY_BUDGET:
            raise ToolError("Too many bz2 or lzma streams are open at once. Close some first.", "limit")
        if codec == "LZMADecompressor" and options.get("format") != lzma.FORMAT_RAW:
            options = {**options, "memlimit": memory}
        if codec.startswith("BZ2"):
            self.open[name] = getattr(bz2, codec)(*options.values()), memory
        else:
            self.open[name] = getattr(lzma, codec)(**options), memory


def _memory(codec: Codec, options: dict[str, Any]) -> int:
    if codec.startswith("BZ2"):
        return _BZ2_MEMORY
    sizes = []
    for settings in options.get("filters") or [options]:
        preset = 6 if settings.get("preset") is None else min(settings["preset"] & 0x1F, 9)
        sizes.append(settings.get("dict_size", _DICTIONARY_OF_PRESET[preset]))
    if not all(0 <= size <= MAX_DICTIONARY for size in sizes):
        raise ValueError("dict_size can be at most 64 MiB")
    return int(max(sizes) * _ENCODER_OVERHEAD) if codec == "LZMACompressor" else MAX_DICTIONARY + (2 << 20)


@tool(name="codec.step", route_of="", read_only=True, serial=True, confined=True)
def codec_step(
    ctx: Context,
    stream: str,
    data: bytes,
    finish: bool = False,
    codec: Codec | None = None,
    options: dict[str, Any] | None = None,
    abandoned: list[str] | None = None,
) -> dict[str, Any]:
    """Feeds a stream, which `codec` starts. It returns at most `MAX_PIECE` decompressed bytes."""
    import lzma

    streams = ctx.runtime.state(Streams)
    for name in abandoned or ():
        streams.open.pop(name, None)
    try:
        if len(data) > MAX_PIECE:
            raise ValueError("a piece can be at most 4 MiB")
        if codec:
            streams.start(stream, codec, options or {})
        if stream not in streams.open:
            raise ToolError("This compressed stream is from before a restart. Open it again.")
        answer = _feed(streams.open[stream][0], data, finish)
    except (ValueError, TypeError, OverflowError) as error:
        raise ToolError(str(error), "bad_arguments") from None
    except (OSError, lzma.LZMAError) as error:
        streams.open.pop(stream, None)
        raise ToolError(str(error)) from None
    if finish or answer.get("eof"):
        del streams.open[stream]
    return answer


def _feed(worker: Any, data: bytes, finish: bool) -> dict[str, Any]:
    if hasattr(worker, "compress"):
        return {"data": worker.compress(data) + (worker.flush() if finish else b"")}
    if data and not worker.needs_input:
        raise ValueError("the stream has output waiting")
    output = worker.decompress(data, MAX_PIECE)
    return {"data": output} | {
        name: getattr(worker, name, 0) for name in ("eof", "needs_input", "unused_data", "check")
    }
