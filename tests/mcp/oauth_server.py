"""An MCP server behind OAuth, and on another port an authorization server that refuses all that it may.

It checks PKCE, the resource, the redirect address and the client. A code works once. So does a refresh
token, and a second use revokes every token, as RFC 9700 advises.
"""

import base64
import hashlib
import json
import secrets
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.mcp.scripted_server import answer

TOOLS = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("token", "admin")]}


@contextmanager
def http_server(respond, tls=None):
    """Serve `respond(method, path, headers, body)`, which returns a status, a body and perhaps headers."""

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
            status, content, *more = respond(self.command, self.path, self.headers, body)
            data = (content if isinstance(content, str) else json.dumps(content)).encode()
            self.send_response(status)
            for name, value in ({"Content-Type": "application/json"} | (more[0] if more else {})).items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = do_DELETE = serve

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class OAuthServers:
    def __init__(self):
        self.url = self.issuer = ""
        self.metadata = {}  # what the authorization server says of itself in place of the truth
        self.registers = True
        self.consents = True
        self.is_down = False
        self.before_refresh = lambda: None
        self.clients = {}
        self.codes = {}
        self.access = {}  # each valid token's scope
        self.refresh = {}
        self.issued = []
        self.refreshes = 0
        self.rejections = 0
        self.bearers = []  # the path and the Authorization header of each MCP request

    def resource(self, method, path, headers, body):
        if path.startswith("/.well-known/"):
            return 200, {
                "resource": self.url,
                "authorization_servers": [self.issuer],
                "scopes_supported": ["read"],
            }
        self.bearers.append((path, headers["authorization"]))
        token = headers.get("authorization", "").removeprefix("Bearer ")
        if token not in self.access:
            self.rejections += 1
            metadata = self.url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp")
            return 401, "", {"WWW-Authenticate": f'Bearer resource_metadata="{metadata}"'}
        if method != "POST":
            return 405, ""
        if "id" not in (request := json.loads(body)):
            return 202, ""
        if request.get("params", {}).get("name") == "admin" and "admin" not in self.access[token].split():
            return 403, "", {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="admin"'}
        result = {"content": [{"type": "text", "text": f"{token} may: {self.access[token]}"}]}
        return 200, answer({"tools/list": TOOLS, "tools/call": result}, request)

    def authorization(self, _method, path, _headers, body):
        address, form = urlsplit(path), dict(parse_qsl(body))
        match address.path:
            case "/.well-known/oauth-authorization-server":
                paths = {"authorization": "authorize", "token": "token", "revocation": "revoke"}
                paths |= {"registration": "register"} if self.registers else {}
                endpoints = {f"{name}_endpoint": f"{self.issuer}/{path}" for name, path in paths.items()}
                about = {"issuer": self.issuer, "code_challenge_methods_supported": ["S256"]}
                return 200, about | endpoints | self.metadata
            case "/register" if self.registers:
                client = json.loads(body) | {"client_id": secrets.token_hex(4)}
                self.clients[client["client_id"]] = client
                return 201, client
            case "/authorize":
                return self._authorize(dict(parse_qsl(address.query)))
            case "/token":
                return (503, "") if self.is_down else self._token(form)
            case "/revoke":
                self.access.pop(form["token"], None)
                self.refresh.pop(form["token"], None)
                return 200, ""
        return 404, ""

    def _authorize(self, query):
        redirects = self.clients.get(query["client_id"], {}).get("redirect_uris", ())
        is_whole = query["code_challenge_method"] == "S256" and query["resource"] == self.url
        if query["redirect_uri"] not in redirects or not is_whole:
            return 400, {"error": "invalid_request"}
        self.codes[code := secrets.token_hex(8)] = query
        outcome = {"code": code} if self.consents else {"error": "access_denied"}
        return (
            302,
            "",
            {"Location": f"{query['redirect_uri']}?{urlencode(outcome | {'state': query['state']})}"},
        )

    def _token(self, form):
        client = self.clients.get(form.get("client_id"))
        if not client or client.get("client_secret") != form.get("client_secret"):
            return 401, {"error": "invalid_client"}
        if form["grant_type"] == "refresh_token":
            self.refreshes += 1
            self.before_refresh()
            if not (scope := self.refresh.pop(form["refresh_token"], None)):
                self.access.clear()
                self.refresh.clear()
        else:
            asked = self.codes.pop(form["code"], {})
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            proof = {"code_challenge": base64.urlsafe_b64encode(digest).decode().rstrip("=")}
            proof |= {name: form[name] for name in ("redirect_uri", "client_id")}
            scope = proof.items() <= asked.items() and asked["scope"]
        if not scope or form["resource"] != self.url:
            return 400, {"error": "invalid_grant"}
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.access[access] = self.refresh[refresh] = scope
        self.issued += [access, refresh]
        return 200, {
            "access_token": access,
            "refresh_token": refresh,
            "token_type": "bearer",
            "expires_in": 3600,
        }


@contextmanager
def oauth_servers(issuer_tls=None):
    servers = OAuthServers()
    with (
        http_server(servers.resource) as resource,
        http_server(servers.authorization, issuer_tls) as servers.issuer,
    ):
        servers.url = f"{resource}/mcp"
        yield servers
