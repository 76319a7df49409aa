"""Records the changes to a workspace, shows them, and takes them back."""
