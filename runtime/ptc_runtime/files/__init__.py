"""The workspace: the only way that host code touches users' files."""
