"""Tools, the gate, presentations, the agent loop, models, context, sessions and settings."""
