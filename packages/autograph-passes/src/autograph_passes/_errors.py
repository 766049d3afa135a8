"""The package's exceptions and its warning."""


class AutographError(Exception):
    """The base of every exception that this package raises."""


class ConversionError(AutographError):
    """A function's source cannot be found or rewritten."""


class StagingError(AutographError):
    """Code under a traced test cannot become part of the graph."""


class UnsteadyState(StagingError):
    """An iteration changes the form of the carried state, which the next one might not do."""

    @staticmethod
    def mark(error: BaseException) -> None:
        """Note that another error may have this cause too."""
        vars(error)["_may_be_unsteady"] = True

    @staticmethod
    def may_explain(error: BaseException) -> bool:
        """Whether `error` is one of these, or has been marked."""
        return isinstance(error, UnsteadyState) or "_may_be_unsteady" in vars(error)


class BackendError(AutographError):
    """An installed library is missing, or lacks something that this package relies on."""


class AutographWarning(UserWarning):
    """The conversion goes on, but with a weaker guarantee than usual.

    It is given for an untested torch, an `assert` that cannot be checked, a long loop that is
    unrolled, and a function that runs unconverted because its source is missing, was edited, or is
    hidden by a decorator.
    """
