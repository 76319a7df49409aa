"""Third-party packages for scripts. They come from wheels only, so none of their code runs on the host."""
