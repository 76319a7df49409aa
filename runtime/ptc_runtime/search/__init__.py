"""The search engine behind skill search and tool search."""
