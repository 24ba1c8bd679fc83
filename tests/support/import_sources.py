"""Builders of made-up boards in the formats of Hermes Kanban, Backlog.md and claude-hermit."""

import json
import sqlite3
import time
from contextlib import closing

NOW = int(time.time())
HOUR, DAY = 3600, 86400

_TABLES = {
    "tasks": """id title body assignee status priority created_by created_at completed_at
        workspace_kind workspace_path tenant result idempotency_key worker_pid last_failure_error
        max_runtime_seconds skills model_override max_retries goal_mode""",
    "task_links": "parent_id child_id",
    "task_comments": "id task_id author body created_at",
    "task_events": "id task_id run_id kind payload created_at",
    "task_runs": "id task_id profile status started_at ended_at outcome summary metadata error",
    "task_attachments": "id task_id filename stored_path created_at",
}


class Hermes:
    """It stays open in WAL mode, as a board in use does."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.path, self._rows = folder / "kanban.db", 0
        self.db = sqlite3.connect(self.path, isolation_level=None)
        self.db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF")
        for table, columns in _TABLES.items():
            self.db.execute(f"CREATE TABLE {table} ({', '.join(columns.split())})")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.db.close()

    def insert(self, table, **row):
        self._rows += 1
        row = row if table in ("tasks", "task_links") else {"id": self._rows} | row
        marks = ", ".join("?" * len(row))
        query = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})"
        with closing(self.db.execute(query, [*row.values()])):
            return self._rows

    def card(self, id, status="ready", parents=(), **row):
        usual = {"title": f"Card {id}", "created_at": NOW - DAY, "workspace_kind": "scratch"}
        self.insert("tasks", id=id, status=status, **usual | row)
        for parent in parents:
            self.link(parent, id)

    def link(self, parent, child):
        self.insert("task_links", parent_id=parent, child_id=child)

    def comment(self, id, body, author="lead"):
        self.insert("task_comments", task_id=id, author=author, body=body, created_at=NOW - HOUR)

    def run(self, id, outcome, **row):
        start = NOW - 5 * HOUR + self._rows
        usual = {"profile": "coder", "started_at": start, "ended_at": outcome and start + 60}
        return self.insert("task_runs", task_id=id, outcome=outcome, **usual | row)

    def event(self, id, kind, run=None, **payload):
        self.insert("task_events", task_id=id, run_id=run, kind=kind, payload=json.dumps(payload))


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return file


def backlog(project, config='project_name: "Kiln"\n'):
    (project / "backlog/tasks").mkdir(parents=True)
    return write(project / "backlog/config.yml", config).parent


def backlog_task(root, id, title, status="To Do", more="", body="", folder="tasks"):
    front = f"id: {id}\ntitle: {title}\nstatus: {status}\ncreated_date: '2026-03-02 09:15'\n{more}"
    name = f"{id.lower()} - {title.replace(' ', '-')}.md"
    return write(root / folder / name, f"---\n{front}---\n\n{body}")


def claude_hermit(project, **config):
    settings = {"_hermit_versions": {"claude-code-hermit": "1.2.0"}} | config
    return write(project / ".claude-code-hermit/config.json", json.dumps(settings)).parent


def hermitd(project, **config):
    settings = {"_hermit_versions": {"hermitd": "1.4.44"}} | config
    write(project / ".hermit/state/runtime.json", "{}")
    return write(project / ".hermit/config.json", json.dumps(settings)).parent


def hermitd_task(root, number, title, body="## Progress\n\n## Outcome\n", **keys):
    id, at = f"T-20260302-{number:06}", "2026-03-02T10:00:00.000Z"
    usual = {"id": id, "type": "task", "title": title, "summary": title, "created": at}
    usual |= {"status": "closed" if "closed_by" in keys else "open", "owner": "resident"}
    usual |= {"waiting_on": None, "result": None, "muted": False, "claims": []}
    front = "".join(f"{name}: {json.dumps(value)}\n" for name, value in (usual | keys).items())
    write(root / f"tasks/{id}.md", f"---\n{front}---\n{body}")
    return id


def proposal(root, stem, status="proposed", more="", body="## Problem\nThe glaze cracks.\n"):
    front = f'id: {stem}\ntitle: "About {stem[9:]}"\nstatus: {status}\n{more}'
    created = "" if "created:" in more else "created: 2026-03-02T10:00:00+01:00\n"
    return write(root / f"proposals/{stem}.md", f"---\n{front}{created}---\n{body}")


def report(root, id, date, more="", body="## Overview\nFired the kiln.\n"):
    front = f"id: {id}\nstatus: completed  # completed | partial\ndate: {date}\n{more}"
    return write(root / f"sessions/{id}-REPORT.md", f"---\n{front}---\n{body}")


def spend(project, timestamp, usd, **row):
    usual = {"timestamp": timestamp, "model": "sonnet", "input_tokens": 10, "output_tokens": 5}
    log = project / ".claude/cost-log.jsonl"
    earlier = log.read_text() if log.exists() else ""
    write(log, earlier + json.dumps(usual | {"estimated_cost_usd": usd} | row) + "\n")


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
