"""The wasmtime settings, which must be the same for compiling and for running."""

from wasmtime import Config, Engine
from wasmtime import _ffi as ffi

ADDRESS_SPACE = 1 << 32
STACK_BYTES = 6 << 20


def make_engine() -> Engine:
    config = Config()
    config.cranelift_opt_level = "speed"
    # The worker keeps a view of guest memory, which relies on its never moving.
    config.memory_reservation = ADDRESS_SPACE
    config.memory_may_move = False
    config.native_unwind_info = False
    ffi.wasmtime_config_async_stack_size_set(config.ptr(), 2 * STACK_BYTES)  # must exceed the next
    config.max_wasm_stack = STACK_BYTES
    # The guest has no component-level tasks, and keeping track of them slows every host call.
    ffi.wasmtime_config_wasm_component_model_async_set(config.ptr(), False)
    ffi.wasmtime_config_concurrency_support_set(config.ptr(), False)
    return Engine(config)
