"""The translator's exception and warning."""


class TranslatorError(Exception):
    """A mistake that the user can mend. The command shows it as one line."""


class TranslatorWarning(UserWarning):
    """Part of a line may be missing from its translation.

    Args:
        line: The line's number among those given, from 1.
        cause: What happened to it.
    """

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line, self.cause = line, cause

    def __str__(self) -> str:
        return f"line {self.line}: {self.cause}"


def one_line(error: BaseException) -> str:
    """Another library's message, fit for the end of one of ours."""
    return " ".join(str(error).split())
