"""The agent: what a model is shown, the conversation, and the loop."""
