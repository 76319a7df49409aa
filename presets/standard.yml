description: Every capability as a native tool call.
presentation: native
tools: [read, write, edit, glob, grep, bash, subagent]
