"""Skills: instructions for one kind of task, which a model loads when it needs them."""
