"""A stand-in for Strava's API on loopback.

Every renewal replaces the refresh token, as Strava says that it may.
"""

import json
import time
from contextlib import suppress
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

CLIENT_SECRET, CODE = "made-up-client-secret", "made-up-code"


def run_on(day, id, **more):
    started = f"{day}T07:00:00Z"
    figures = {"distance": 10_000.0, "moving_time": 3600, "average_heartrate": 151.0}
    named = {"id": id, "name": f"Run {id}", "sport_type": "Run"}
    return named | {"start_date": started, "start_date_local": started} | figures | more


def _fault(status, resource, field):
    errors = [{"resource": resource, "field": field, "code": "invalid"}]
    return status, {"message": "Error", "errors": errors}


class StravaApi(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.activities, self.asked, self.issued = [], [], 0
        self.usage, self.instead = "1,1", None  # `instead` answers all but renewals
        self.on_request = lambda path: None
        Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    @property
    def refresh_token(self):
        return f"made-up-refresh-{self.issued}"

    def answer(self, path, given, bearer):
        self.asked.append(path)
        self.on_request(path)
        if path == "/oauth/token":
            return self._tokens(given)
        if bearer != f"Bearer made-up-access-{self.issued}":
            return _fault(401, "Athlete", "access_token")
        if self.instead:
            return self.instead
        if path == "/api/v3/athlete/activities":
            after = int(given["after"])
            began = {a["id"]: datetime.fromisoformat(a["start_date"]) for a in self.activities}
            found = [each for each in self.activities if began[each["id"]].timestamp() > after]
            size, page = min(int(given["per_page"]), 200), int(given["page"])
            return 200, found[size * (page - 1) : size * page]
        for each in self.activities:
            if path == f"/api/v3/activities/{each['id']}":
                split = {"distance": 1000.0, "moving_time": 355, "average_heartrate": 140.2}
                return 200, each | {"splits_metric": [split]}
        return _fault(404, "Activity", "id")

    def _tokens(self, given):
        if given["client_secret"] != CLIENT_SECRET:
            return _fault(401, "Application", "")
        if given.get("code") != CODE and given.get("refresh_token") != self.refresh_token:
            return _fault(400, "RefreshToken", "refresh_token")
        self.issued += 1
        access = {"access_token": f"made-up-access-{self.issued}"}
        expiry = {"expires_at": int(time.time()) + 21_600}
        return 200, access | expiry | {"refresh_token": self.refresh_token}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        form = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        given = dict(parse_qsl(f"{url.query}&{form}"))
        status, body = self.server.answer(url.path, given, self.headers["Authorization"])
        self.send_response(status)
        self.send_header("X-ReadRateLimit-Limit", "100,1000")
        self.send_header("X-ReadRateLimit-Usage", self.server.usage)
        if status == 302:
            self.send_header("Location", f"{self.server.address}/elsewhere")
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass
