"""The one error that users are meant to see."""


class InputError(ValueError):
    """Bad input or usage. The message names the file, the line and the cause, where there are any.

    The command line prints it without a traceback and exits with status 2.

    Example:
        try:
            gramnet.Automaton.load("missing.dot")
        except gramnet.InputError as error:
            print(error)
    """
