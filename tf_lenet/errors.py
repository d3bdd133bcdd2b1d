"""The one exception that stands for a user's mistake or a damaged file."""


class LenetError(ValueError):
    """Its message names the cause and the remedy; the command line prints it with no traceback."""
