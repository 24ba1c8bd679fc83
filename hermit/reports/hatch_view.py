"""What hatch says about the project."""

from hermit.actions.hatch import Site
from hermit.actions.starter import CODER_FILE
from hermit.actions.suggestions import Suggestion
from hermit.model.text import one_line
from hermit.store.layout import CONFIG


def suggestion_lines(suggestion: Suggestion) -> list[str]:
    settings = {
        "setup": suggestion.setup,
        "copy": ", ".join(suggestion.copy),
        "verify": suggestion.verify,
    }
    kinds = f" ({'; '.join(suggestion.kinds)})" if suggestion.kinds else ""
    rows = (f"  {key + ':':8}{one_line(value or 'none')}" for key, value in settings.items())
    return [f"For its worktrees{kinds}:", *rows]


def project_lines(site: Site, suggestion: Suggestion | None, *, accepted: bool) -> list[str]:
    if site.project is None:
        return [f"It has no project. For work on code, set `project` in {CONFIG}."]
    if suggestion is None and (site.project / ".git").exists():
        return [
            f"Git cannot use {site.project}, so cards run in scratch folders.",
            "`git status` there says why. Then give a profile `workspace: worktree`.",
        ]
    if suggestion is None:
        return [
            f"{site.project} is not a git repository, so cards run in scratch folders.",
            "For worktrees, make it one, commit, and give a profile `workspace: worktree`.",
        ]
    lines = [
        f"Its project is {site.project}",
        "Cards go to the profile coder, which works each on a branch, in its own worktree.",
    ]
    if not suggestion.is_committed:
        lines += ["None of the project's files is committed yet. Commit before coder gets a card."]
    lines += ["", *suggestion_lines(suggestion)] if accepted and not suggestion.is_empty else [""]
    lines += [f"The project uses {each}, which is not on the PATH." for each in suggestion.missing]
    if not accepted:
        lines += ["The suggestions are written as comments, so they have no effect."]
    elif not suggestion.verify:
        lines += ["No test command was recognised. Until you set `verify`, no work is checked."]
    return [
        *lines,
        f"`setup` and `copy` are in {(site.root / CONFIG).relative_to(site.folder)}",
        f"`verify` is in {(site.root / CODER_FILE).relative_to(site.folder)}",
        "`hermit doctor` tries them in a throw-away worktree.",
    ]
