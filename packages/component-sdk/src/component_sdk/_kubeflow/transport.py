"""Requests to the REST API: TLS, time-outs, retries, and errors that hold no secret."""

import ssl
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from component_sdk._errors import ArgumentError, ClientError, MissingExtra
from component_sdk._version import __version__

_API = "/apis/v2beta1"
_PAUSES = (0.25, 0.5, 1.0)
_LONGEST_PAUSE = 30.0
_BUSY = (429, 500, 502, 503, 504)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

Token = str | Callable[[], str] | None


def base_url(host: str) -> str:
    url = (host if "://" in host else f"https://{host}").strip().rstrip("/")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in parts.netloc:
        # Not echoed: it may hold a password.
        raise ArgumentError("the host must be a URL like https://kubeflow.example/pipeline")
    return url.partition("/#")[0].removesuffix(_API)


def _header(secret: str, what: str) -> str:
    """Checked here, because the HTTP library's own complaint would quote the value."""
    secret = secret.strip()
    if not (secret.isascii() and secret.isprintable()):
        raise ArgumentError(f"the {what} holds a line break or a character that is not ASCII")
    return secret


class Transport:
    def __init__(
        self,
        url: str,
        *,
        token: Token,
        cookies: str | None,
        proxy: str | None,
        ca_file: str | None,
        verify: bool,
        timeout: float,
    ) -> None:
        try:
            import httpx
        except ImportError:
            raise MissingExtra("kubeflow", "The Kubeflow client") from None
        try:
            trust = ssl.create_default_context(cafile=ca_file) if ca_file and verify else verify
        except OSError as error:
            raise ArgumentError(f"cannot read the certificates in {ca_file}: {error}") from None
        self.url = url
        self._token = token
        self._cookies = _header(cookies or "", "cookie")
        self._timeout = timeout
        self._http = httpx.Client(
            headers={"Accept": "application/json", "User-Agent": f"component-sdk/{__version__}"},
            verify=trust,
            proxy=proxy,
            timeout=timeout,
            # A forwarded port is not behind the environment's proxy.
            trust_env=urlsplit(url).hostname not in _LOOPBACK,
        )

    def close(self) -> None:
        self._http.close()

    def request(
        self, method: str, path: str, query: dict[str, Any] | None = None, **content: Any
    ) -> dict[str, Any]:
        """Send one request, and again only if it reads or if it never left."""
        import httpx

        given = self._token() if callable(self._token) else self._token
        token = _header(given or "", "token").removeprefix("Bearer ")
        headers = {"Authorization": token and f"Bearer {token}", "Cookie": self._cookies}
        url = self.url + _API + path
        pauses = list(_PAUSES)
        while True:
            status, asked_pause = None, 0.0
            try:
                response = self._http.request(
                    method,
                    url,
                    params={
                        key: value for key, value in (query or {}).items() if value is not None
                    },
                    headers={key: value for key, value in headers.items() if value},
                    **content,
                )
            except httpx.HTTPError as error:
                unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                problem = str(error) or type(error).__name__
                again = (unsent or method == "GET") and "[SSL" not in problem
                if isinstance(error, httpx.TimeoutException):
                    problem = f"timed out after {self._timeout:g} s"
                if "CERTIFICATE_VERIFY_FAILED" in problem:
                    problem += "; give the cluster's certificate as ssl_ca_cert (--ca-cert)"
                if not unsent and method != "GET":
                    problem += "; the server may have acted on it, so look before you repeat it"
            else:
                body = _json_object(response)
                if response.is_success and body is not None:
                    return body
                status, problem = response.status_code, _refusal(response, body)
                again = method == "GET" and status in _BUSY
                asked = response.headers.get("Retry-After", "")
                asked_pause = min(float(asked), _LONGEST_PAUSE) if asked.isdecimal() else 0.0
            if not (again and pauses):
                for secret in filter(None, (token, self._cookies)):
                    problem = problem.replace(secret, "[hidden]")
                raise ClientError(f"{method} {url}: {problem[:2000]}", status)
            time.sleep(max(pauses.pop(0), asked_pause))


def _json_object(response: Any) -> dict[str, Any] | None:
    try:
        body = response.json() if response.content else {}
    except ValueError:
        return None
    return body if isinstance(body, dict) else None


def _refusal(response: Any, body: dict[str, Any] | None) -> str:
    status = f"{response.status_code} {response.reason_phrase}"
    if response.is_redirect:
        target = response.headers.get("Location", "").partition("?")[0]
        return f"{status} to {target}; if that is a login page, give a token or a cookie"
    if response.is_success:
        return "the answer is not JSON; is this the Pipelines API, and are you logged in?"
    fields = body or {}
    message = fields.get("message") or fields.get("error_message") or fields.get("error")
    return f"{status}: {message or ' '.join(response.text.split())}"
