"""The built-in tools. Each module is a plugin, imported only when a preset names one of its tools."""

_TOOLS_OF_MODULE = {
    "files": ("read", "write", "edit"),
    "search": ("glob", "grep"),
    "bash": ("bash",),
    "jobs": ("job_start", "job_output", "job_kill"),
    "shell": ("shell",),
    "subagent": ("subagent",),
    "skills": ("skill",),
    "planning": ("todo", "exit_plan_mode", "goal"),
    "user": ("ask_user", "present"),
    "web": ("web_fetch", "web_search"),
    "creator": ("inspect_runtime", "define_tool", "remove_tool", "save_tool"),
}

BUILT_IN = {name: f"{__name__}.{module}" for module, names in _TOOLS_OF_MODULE.items() for name in names}
