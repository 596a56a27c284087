"""The commands: flags, files and exit codes."""
