"""What runs inside the sandbox. Standard library only; runs on CPython 3.14 and 3.15."""
