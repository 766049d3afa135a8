"""Components and pipelines from YAML: compiled by this package or kfp, or written by hand."""

import os
from pathlib import Path

from component_sdk._components.base import BaseComponent
from component_sdk._components.container_component import ContainerComponent
from component_sdk._components.python_component import PythonComponent
from component_sdk._components.yaml_component import YamlComponent
from component_sdk._errors import SpecError

__all__ = [
    "BaseComponent",
    "ContainerComponent",
    "PythonComponent",
    "YamlComponent",
    "load_component_from_file",
    "load_component_from_text",
    "load_component_from_url",
]

_TIMEOUT_SECONDS = 60


def load_component_from_text(text: str) -> YamlComponent:
    """Read a component or a pipeline from YAML or JSON text.

    Args:
        text: Compiled by this package or kfp, or in the hand-written format of kfp 1.

    Returns:
        A component, which a pipeline can call.

    Raises:
        SpecError: It cannot be read, or is no component.
    """
    from component_sdk._files.reading import read_component

    return read_component(text, "the component's text")


def load_component_from_file(file_path: str | os.PathLike[str]) -> YamlComponent:
    """Read a component or a pipeline from a file.

    Args:
        file_path: YAML or JSON, which may be inside gzip, zip or tar.

    Returns:
        A component, which a pipeline can call.

    Raises:
        SpecError: It cannot be read, or is no component.
    """
    from component_sdk._files.documents import read_text
    from component_sdk._files.reading import read_component

    return read_component(read_text(Path(file_path)), os.fspath(file_path))


def load_component_from_url(url: str, auth: tuple[str, str] | None = None) -> YamlComponent:
    """Fetch a component or a pipeline.

    Args:
        url: An `https://` or `http://` address, or a public `gs://` object.
        auth: A user and a password.

    Returns:
        A component, which a pipeline can call.

    Raises:
        SpecError: It cannot be read, or is no component.
    """
    import base64
    import http.client
    import urllib.request

    from component_sdk._files import documents
    from component_sdk._files.reading import read_component

    if url.startswith("gs://"):
        url = "https://storage.googleapis.com/" + url.removeprefix("gs://")
    if not url.lower().startswith(("http://", "https://")):
        raise SpecError(f"cannot fetch {url}: it must start with https://, http:// or gs://")
    request = urllib.request.Request(url)
    if auth:
        credentials = base64.b64encode(":".join(auth).encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {credentials}")
    try:
        with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            data = documents.read_limited(response, url)
    except (OSError, http.client.HTTPException) as error:
        raise SpecError(f"cannot fetch {url}: {error}") from None
    return read_component(documents.decode(data, url), url)
