description: A one-line persona and a persistent shell, with nothing else in the model's context.
presentation: native
persona: You are a helpful software engineer.
tools: [shell]
context:
  runtime: false
  compaction: false
instructions:
  enabled: false
