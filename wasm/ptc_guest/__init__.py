"""What runs inside the sandbox. Standard library only; runs on CPython 3.11 and newer."""
