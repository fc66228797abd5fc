"""The one exception that blames the input rather than the program."""


class InputError(ValueError):
    """A cloud, file or setting that cannot be used. The message names the cause."""
