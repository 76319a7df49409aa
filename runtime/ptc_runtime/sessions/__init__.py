"""Session logs: writing them, finding them and reading them back."""
