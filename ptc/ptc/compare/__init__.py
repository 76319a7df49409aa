"""`ptc compare`: the same tasks under several presets and models, judged by checkers."""
