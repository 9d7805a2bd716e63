"""The one exception that users are meant to read."""


class InputError(ValueError):
    """Something a user supplied cannot be used. The message names it and says why."""
