"""The error that users are meant to read."""


class InputError(ValueError):
    """A fault in a user's file or setting. It is shown as one short message, with no traceback."""
