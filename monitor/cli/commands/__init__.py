"""One module a command. Each imports its heavy libraries when run, so `--help` stays quick."""
