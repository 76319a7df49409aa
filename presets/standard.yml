description: Every capability as a native tool call.
presentation: native
tools:
  - read
  - write
  - edit
  - glob
  - grep
  - bash
  - job_start
  - job_output
  - job_kill
  - subagent
  - skill
  - web_fetch
  - web_search
  - todo
  - goal
  - exit_plan_mode
  - ask_user
  - present
