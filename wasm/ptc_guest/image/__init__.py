"""The recipe of the WASM image: its entry point, its interface and what it preloads."""
