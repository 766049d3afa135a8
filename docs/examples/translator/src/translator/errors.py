"""The translator's own exception."""


class TranslatorError(Exception):
    """A mistake that the user can mend. The command shows it as one line."""
