"""The package's exceptions."""

from typing import Any


class Error(Exception):
    """The base of every error that the package raises on purpose."""


class DefinitionError(Error, TypeError, ValueError, RuntimeError):
    """A component or pipeline is written wrongly.

    kfp raises one of the three built-in bases for each such mistake; code that catches it
    keeps working.
    """


class SpecError(Error, ValueError):
    """A compiled pipeline or a component's YAML cannot be read or written."""


class ArgumentError(Error, TypeError, ValueError):
    """A run's arguments do not fit the pipeline's inputs."""


class RunFailed(Error, RuntimeError):
    """A task of the run failed.

    Args:
        message: The task, its traceback and the path of its log.
        run: The `Run` as far as it got; its `failed` has the records.
    """

    def __init__(self, message: str, run: Any = None) -> None:
        super().__init__(message)
        self.run = run


class ClientError(Error):
    """A Kubeflow server refused a request or could not be reached.

    Args:
        message: What went wrong.
        status: The HTTP status, if the server answered.
    """

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class BuildError(Error):
    """A component image's context cannot be written, built or pushed."""


class MissingExtra(Error, ImportError):
    """A feature needs an extra that is not installed.

    The message has the line that installs it.

    Args:
        extra: The extra's name.
        feature: What needs it.
    """

    def __init__(self, extra: str, feature: str) -> None:
        super().__init__(
            f"{feature} needs the extra '{extra}'. "
            f'From the repository, run: pip install "./packages/component-sdk[{extra}]"'
        )
