"""What `ptc tools` does."""
