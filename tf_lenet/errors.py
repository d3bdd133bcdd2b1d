"""The exception that stands for a user's mistake or a damaged file."""


class LenetError(ValueError):
    """Its message names the cause and the remedy; the command line prints it with no traceback."""


class OtherDataError(LenetError):
    """The data may be sound, but it is not what this model or run is of."""
