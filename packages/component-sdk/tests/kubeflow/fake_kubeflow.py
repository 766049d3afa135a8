"""A small Kubeflow Pipelines API on loopback, which notes every request."""

import email.parser
import email.policy
import http.server
import json
import threading
from collections import defaultdict
from urllib.parse import parse_qsl, unquote_plus, urlsplit

_IDS = {"runs": "run_id", "experiments": "experiment_id", "pipelines": "pipeline_id"}


class Server(http.server.ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reset(self):
        self.requests = []
        self.stored = defaultdict(list)
        self.states = ["RUNNING", "SUCCEEDED"]  # what a run shows, look after look
        self.faults = []  # for the next requests: (status, body, headers), "drop" or "stall"

    def handle_error(self, request, client_address):
        """A client that hung up is part of some tests."""

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def answer(self, method, path, query, body):
        kind, _, rest = path.removeprefix("/apis/v2beta1/").partition("/")
        items = self.stored[kind]
        if kind == "healthz":
            return 200, {"multi_user": False}
        if rest == "upload_version":
            return 200, {"pipeline_id": query["pipelineid"], "pipeline_version_id": "version-1"}
        if method == "POST" and rest in ("", "upload"):
            fields = {"display_name": query["name"]} if rest else body
            created = {"created_at": "2026-01-02T03:04:05Z", _IDS[kind]: f"{kind}-{len(items)}"}
            items.append(fields | created)
            return 200, items[-1]
        if not rest or rest.endswith("/versions"):
            return 200, self._page("pipeline_versions" if rest else kind, query)
        item = next((item for item in items if item[_IDS[kind]] == rest.partition(":")[0]), None)
        if item is None:
            return 404, {"code": 5, "message": f"{rest} was not found"}
        if kind == "runs" and method == "GET":
            return 200, item | {"state": self.states.pop(0) if self.states[1:] else self.states[0]}
        return 200, item if method == "GET" else {}

    def _page(self, kind, query):
        items = self.stored[kind]
        if "filter" in query:  # the backend decodes it again, and its MySQL ignores case
            name = json.loads(unquote_plus(query["filter"]))["predicates"][0]["stringValue"]
            items = [item for item in items if item["display_name"].lower() == name.lower()]
        start = int(query.get("page_token") or 0)
        end = start + min(int(query.get("page_size", 20)), 20)
        page = {kind: items[start:end], "total_size": len(items)} if items else {}
        return page | ({"next_page_token": str(end)} if end < len(items) else {})


class _Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def _body(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind = self.headers.get("Content-Type", "")
        if not kind.startswith("multipart/"):
            return json.loads(data) if data else None
        parser = email.parser.BytesParser(policy=email.policy.HTTP)
        (part,) = parser.parsebytes(f"Content-Type: {kind}\r\n\r\n".encode() + data).iter_parts()
        field = part.get_param("name", header="Content-Disposition")
        return [field, part.get_filename(), part.get_content_type(), part.get_payload(decode=True)]

    def _serve(self):
        url, body = urlsplit(self.path), self._body()
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        request = {"method": self.command, "path": url.path, "query": query, "body": body}
        headers = {name: self.headers[name] for name in ("Authorization", "Cookie", "Accept")}
        self.server.requests.append(request | headers)
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault in ("drop", "stall"):
            if fault == "stall":
                self.rfile.read(1)  # until the client hangs up
            return
        status, answer, headers = fault or (*self.server.answer(*request.values()), {})
        data = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_DELETE = _serve
