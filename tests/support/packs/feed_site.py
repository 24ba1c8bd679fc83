"""A stand-in for a site that serves feeds. It answers conditional requests as RFC 9110 says."""

import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread


def rss(*items):
    return f"<rss version='2.0'><channel><title>t</title>{''.join(items)}</channel></rss>".encode()


def item(title, link=None, guid=None, more=""):
    link = link or f"https://news.example/{title}"
    guid = f"<guid isPermaLink='false'>{guid or title}</guid>"
    return f"<item><title>{title}</title><link>{link}</link>{guid}{more}</item>"


class Site(ThreadingHTTPServer):
    """A page is a feed's bytes, or a status with headers and a body, or None, which never comes."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages, self.answered, self.closing = {}, [], Event()
        Thread(target=self.serve_forever, args=(0.01,)).start()

    def url(self, name):
        return f"http://127.0.0.1:{self.server_port}/{name}"

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages[self.path[1:]]
        if page is None:
            self.server.closing.wait()
            return
        if isinstance(page, bytes):
            page = 200, {"ETag": f'"{zlib.crc32(page)}"'}, page
        status, headers, body = page
        for own, asked in (("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")):
            if own in headers and self.headers[asked] == headers[own]:
                status, body = 304, b""
        self.server.answered.append((self.path[1:], status))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
