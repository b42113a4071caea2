"""The errors that get a message and no traceback."""


class UserError(Exception):
    """The message names the argument or the setting, and the cause."""


class BuildError(Exception):
    """A commit did not build or install. The message is the cause, from the build's output."""
