"""Reads a commit's checks on GitHub, which has two kinds: commit statuses and check runs."""

from datetime import UTC, datetime

from hermit.forges.base import Check, CheckState
from hermit.forges.http_api import ForgeApi, segment
from hermit.model.fields.field_types import Json

_ACTIONS_JOB = "job-"  # starts the id of a check that is a job of GitHub Actions
_MOST_ANNOTATIONS = 50
_STATUSES = {"pending": CheckState.PENDING, "success": CheckState.PASSED}
# Any other conclusion, such as `cancelled`, `stale` or `action_required`, counts as stopped.
_CONCLUSIONS = {
    "success": CheckState.PASSED,
    "neutral": CheckState.PASSED,
    "skipped": CheckState.PASSED,
    "failure": CheckState.FAILED,
    "timed_out": CheckState.FAILED,
    "startup_failure": CheckState.FAILED,
}
_BEST_FIRST = [CheckState.PASSED, CheckState.PENDING, CheckState.STOPPED, CheckState.FAILED]


def checks_of(api: ForgeApi, repository_path: str, commit: str) -> list[Check]:
    """Return the latest check of each name, oldest first."""
    path = f"{repository_path}/commits/{segment(commit)}"
    statuses = api.all(f"{path}/status", key="statuses")
    runs = api.all(f"{path}/check-runs", {"filter": "latest"}, key="check_runs")
    # `filter` keeps the latest in each check suite, and a workflow that runs again has a new suite.
    latest_runs = {each["name"]: each for each in sorted(runs, key=lambda each: each["id"])}
    checks = [_from_status(each) for each in statuses]
    checks += [_from_run(api, repository_path, each) for each in latest_runs.values()]
    # If a status and a check run share a name, GitHub requires both, so the worse one counts.
    checks.sort(key=lambda each: _BEST_FIRST.index(each.state))
    worst, now = {each.name: each for each in checks}.values(), datetime.now(UTC)
    return sorted(worst, key=lambda each: (each.at or now, each.name))


def log_of(api: ForgeApi, repository_path: str, check: Check) -> str:
    """Return the end of a check's log. Only the jobs of GitHub Actions have one on GitHub."""
    if not check.id.startswith(_ACTIONS_JOB):
        return ""
    job = segment(check.id.removeprefix(_ACTIONS_JOB))
    return api.log(f"{repository_path}/actions/jobs/{job}/logs")


def _from_status(status: Json) -> Check:
    return Check(
        id=f"status-{status['id']}",
        name=status["context"],
        state=_STATUSES.get(status["state"], CheckState.FAILED),
        text=status["description"] or "",
        url=status["target_url"] or "",
        at=datetime.fromisoformat(status["updated_at"]),
    )


def _from_run(api: ForgeApi, repository_path: str, run: Json) -> Check:
    state, output = _state_of(run), run["output"]
    parts = [output["title"], output["summary"], output["text"]]
    if state is CheckState.FAILED and output["annotations_count"]:
        path = f"{repository_path}/check-runs/{int(run['id'])}/annotations"
        annotations = api.get(path, {"per_page": _MOST_ANNOTATIONS})
        parts += [f"{each['path']}:{each['start_line']}: {each['message']}" for each in annotations]
    is_job = (run["app"] or {}).get("slug") == "github-actions"  # then the two have one id
    at = run["completed_at"] or run["started_at"]
    return Check(
        id=f"{_ACTIONS_JOB if is_job else 'run-'}{run['id']}",
        name=run["name"],
        state=state,
        text="\n".join(filter(None, parts)),
        url=run["html_url"] or run["details_url"] or "",
        at=datetime.fromisoformat(at) if at else None,
    )


def _state_of(run: Json) -> CheckState:
    if run["status"] == "completed":
        return _CONCLUSIONS.get(run["conclusion"], CheckState.STOPPED)
    # A job is `waiting` until someone approves its deployment.
    return CheckState.STOPPED if run["status"] == "waiting" else CheckState.PENDING
