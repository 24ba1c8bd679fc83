"""A stand-in for GitHub's REST API, with the issues, comments and pull requests of acme/shop."""

import re

from tests.support.packs.json_service import JsonService, Reply

TOKEN = "made-up-token-of-the-bot"
BOT = "shop-bot"
_SITE = "https://github.localhost/acme/shop"


class GitHub(JsonService):
    def __init__(self, *place):
        super().__init__(*place)
        self.issues, self.comments, self.pulls = [], [], []

    def answer(self, call):
        if call.token != TOKEN:
            return Reply(401, {"message": "Bad credentials"})
        path = call.path.removeprefix("/repos/acme/shop")
        comments = re.fullmatch(r"/issues/(\d+)/comments", path)
        match call.method, path:
            case "GET", "/user":
                return Reply(200, {"login": BOT})
            case "GET", "":
                return Reply(200, {"has_issues": True, "permissions": {"push": True}})
            case "GET", "/pulls":
                head = call.query["head"].removeprefix("acme:")
                return self._page(call, [p for p in self.pulls if p["head"]["ref"] == head])
            case "POST", "/pulls":
                return self._open_pull(call.body)
            case "GET", "/issues":
                own = [i for i in self.issues if i["user"]["login"] == call.query["creator"]]
                return self._page(call, own[::-1])
            case "POST", "/issues":
                return Reply(201, self.add_issue(**call.body))
            case method, _ if comments and int(comments[1]) <= len(self.issues):
                return self._comments(call, method, comments[1])
        return Reply(404, {"message": "Not Found"})

    def add_issue(self, title, body, by=BOT):
        url = f"{_SITE}/issues/{len(self.issues) + 1}"
        made = {"title": title, "body": body, "state": "open", "html_url": url}
        self.issues.append(made | {"user": {"login": by}})
        return self.issues[-1]

    def _comments(self, call, method, number):
        if method == "GET":
            return self._page(call, [each for each in self.comments if each["issue"] == number])
        url = f"{_SITE}/issues/{number}#issuecomment-{len(self.comments) + 1}"
        self.comments.append(call.body | {"issue": number, "html_url": url, "user": {"login": BOT}})
        return Reply(201, self.comments[-1])

    def _open_pull(self, fields):
        branches = {name: {"ref": fields[name]} for name in ("head", "base")}
        url = f"{_SITE}/pull/{len(self.pulls) + 1}"
        self.pulls.append(fields | branches | {"state": "open", "html_url": url})
        return Reply(201, self.pulls[-1])

    def _page(self, call, rows):
        state = call.query.get("state", "open")
        rows = [each for each in rows if state in ("all", each.get("state", state))]
        size, page = min(int(call.query.get("per_page", 30)), 100), int(call.query.get("page", 1))
        more = [("Link", f'<{call.path}?page={page + 1}>; rel="next"')] * (len(rows) > page * size)
        return Reply(200, rows[(page - 1) * size : page * size], tuple(more))
