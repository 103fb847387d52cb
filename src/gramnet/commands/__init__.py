"""The subcommands of `gramnet`, one a module, each with `run(arguments)`."""
