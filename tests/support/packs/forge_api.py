"""A stand-in for Laravel Forge's API, with one organization, acme.

The last of its servers has the site.
"""

from tests.support.packs.json_service import JsonService, Reply

TOKEN = "made-up-token-for-forge"
TRIGGER = "made-up-trigger"
_PAGE = 30


def _resource(id, **attributes):
    return {"id": str(id), "attributes": attributes}


class Forge(JsonService):
    def __init__(self):
        super().__init__()
        self.servers = [_resource(n, name=f"web-{n}", is_ready=True) for n in range(1, 32)]
        self.site = {
            "name": "shop.example.com",
            "status": "installed",
            "repository": {"url": "acme/shop", "branch": "main"},
            "deployment_script": "git pull",
            "deployment_url": f"/deploy/http?token={TRIGGER}",
        }
        self.deployments, self.log = [], ""
        self.coming = ["finished"]  # the statuses that a deployment is found in, one after another

    def answer(self, call):
        if call.token != TOKEN:
            return Reply(401, {"message": "Unauthenticated."})
        match call.method, *call.path.removeprefix("/api/orgs/acme/").split("/"):
            case "GET", "servers":
                return self._page(call, self.servers)
            case "GET", "servers", "31", "sites":
                return self._page(call, [_resource(7, **self.site)])
            case "GET", "servers", "31", "logs", "nginx-error":
                return Reply(200, {"data": _resource(1, content="of the server")})
            case method, "servers", "31", "sites", "7", *rest:
                return self._of_site(call, method, rest)
        return Reply(404, {"message": "Not found."})

    def _of_site(self, call, method, rest):
        match method, *rest:
            case "GET", "logs", "application" | "nginx-access" | "nginx-error":
                return Reply(200, {"data": _resource(1, content=self.log)})
            case "GET", "deployments":
                step = -1 if call.query.get("sort") == "-created_at" else 1
                return self._page(call, self.deployments[::step])
            case "POST", "deployments":
                commit = dict.fromkeys(["hash", "author", "message", "branch"])
                id = len(self.deployments) + 1
                self.deployments.append(_resource(id, status="queued", commit=commit))
                return Reply(202, {"data": self.deployments[-1]})
            case "GET", "deployments", id:
                found = self.deployments[int(id) - 1]
                found["attributes"]["status"] = self.coming.pop(0)
                return Reply(200, {"data": found})
            case "GET", "deployments", id, "log":
                return Reply(200, {"data": _resource(id, output=f"output of {id}")})
        return Reply(404, {"message": "Not found."})

    def _page(self, call, rows):
        start = int(call.query.get("page[cursor]", 0))
        cursor = str(start + _PAGE) if len(rows) > start + _PAGE else None
        return Reply(200, {"data": rows[start : start + _PAGE], "meta": {"next_cursor": cursor}})
