"""A session in a card's worktree: from its parents' branches to its own last commit."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from hermit.model.branches import WorktreeOrders
from hermit.model.changes import Changes
from hermit.model.errors import Refusal
from hermit.model.events import Kind, Stage
from hermit.model.launch import Launch
from hermit.model.profile import WorkerKind
from hermit.model.redaction import Redactor
from hermit.model.session import Ending
from hermit.model.text import head, quoted
from hermit.project import differences, merging, saving
from hermit.project.merging import Conflict
from hermit.project.repo import Repo
from hermit.project.worktree import Worktree, base_commit, claim_branch, lock_of
from hermit.supervisor.room import Room
from hermit.supervisor.site import Site
from hermit.supervisor.worktree_steps import enter, furnish, holding

_LONGEST_PATCH = 40_000
_RESOLVE = (
    "A merge is open in your directory: {conflict}. Resolve it, keeping what both sides meant, "
    "and do not abort it. Hermit commits the result when you complete."
)


class WorktreeSite(Site):
    def __init__(self, launch: Launch, room: Room, orders: WorktreeOrders) -> None:
        super().__init__(launch, room)
        self._orders, self._project = orders, Repo(Path(orders.project))
        self._secrets = Redactor(launch.secrets, for_code=True)
        self._start: str | None = None  # the commit that the worker was given
        self._tips: dict[str, str] = {}  # what the branch must contain
        self._handed_over: set[str] = set()

    def prepare(self) -> Ending | None:
        launch, room, orders = self._launch, self._room, self._orders
        self._open()
        if ref := saving.recover(self._tree, orders.branch, self._secrets):
            self.remark(f"a review or a check was cut short, and what it had changed is in {ref}")
        conflicts = []
        if still_open := merging.unmerged_files(self._tree.git):
            conflict: Conflict | None = Conflict("the branches", still_open)
        else:
            self._save()  # what a crash left, or what the operator changed there
            conflict, conflicts = None, self._merge_cleanly()
        enter(room, self._tree, orders)
        # Before a conflict is opened, since its markers may be in the files that `setup` reads.
        if not conflict and (failure := furnish(launch, room, self._tree, orders, self.remark)):
            return failure
        if conflict and not room.launcher.keeps_setup:
            # There is no earlier `setup` to rely on. If the markers fail it, the worker mends them.
            furnish(launch, room, self._tree, orders, self.remark)
        if orders.reads_only:
            self._tree.return_to(self._tree.git.commit("HEAD"))
            self._show(conflicts)
        else:
            conflict = conflict or self._hand_over(conflicts)
        if conflict and launch.kind is WorkerKind.SHELL:
            return Ending(Kind.CONFLICT, f"{conflict}; resolve and commit that in {orders.folder}")
        self._start = self._tree.git.text("rev-parse", "HEAD")
        if conflict:
            self._add_to_brief("A conflict to resolve first", _RESOLVE.format(conflict=conflict))
        return None

    def _open(self) -> None:
        orders, remarks = self._orders, list[str]()
        if brought_back := claim_branch(self._project, orders.branch, orders.base):
            remarks.append(brought_back)
        self._tree = Worktree.open(self._project, Path(orders.folder), orders.branch, remarks)
        for remark in remarks:
            self.remark(remark)
        for parent in orders.parents:
            folder = Path(orders.folder).with_name(parent.slug)
            with holding(lock_of(folder), self._room):
                tip = saving.latest_tip(self._project, parent, folder, self._secrets)
            if tip:
                self._tips[parent.name] = tip
            elif not parent.landed:
                cause = f"its parent's branch {parent.name} is gone from {orders.project}"
                raise Refusal(f"{cause}; run that card again, or unlink it")
        if orders.merge_base:
            self._tips[orders.base] = base_commit(self._project, orders.base)

    def _merge_cleanly(self) -> list[Conflict]:
        tips = merging.still_to_merge(self._tree.git, self._tips)
        conflicts = merging.merge_cleanly(self._tree, tips)
        if len(conflicts) < len(tips):
            self._tree.notes.prepared = None  # they may bring dependencies
        return conflicts

    def _hand_over(self, conflicts: list[Conflict]) -> Conflict | None:
        for name, _ in conflicts:
            if conflict := merging.open_conflict(self._tree, name, self._tips[name]):
                self._handed_over.add(name)
                return conflict
        return None

    def _show(self, conflicts: list[Conflict]) -> None:
        """To a worker that only reads."""
        git, base = self._tree.git, self._orders.base
        if conflicts:
            told = "\n".join(f"- {conflict}" for conflict in conflicts)
            self._add_to_brief("Branches that are not merged", f"Read these with git:\n{told}")
        if self._launch.session.stage is Stage.REVIEW:
            fork = differences.fork_point(git, base_commit(git, base), "HEAD")
            patch = quoted(head(differences.patch_between(git, fork, "HEAD"), _LONGEST_PATCH))
            told = f"`git diff {fork[:12]} HEAD` shows all of it.\n\n{patch or 'It is empty.'}"
            self._add_to_brief("The diff", told)

    def _add_to_brief(self, title: str, text: str) -> None:
        with open(self._launch.brief, "a", encoding="utf-8", errors="replace") as brief:
            brief.write(f"\n# {title}\n\n{text}\n")

    def settle(self, go_on: Callable[[str], Ending]) -> Ending | None:
        """Git holds one merge at a time, so the worker gets its conflicts one after another."""
        while not self._orders.reads_only:
            self._require_whole()
            if marked := merging.files_with_markers(self._tree):
                return Ending(
                    Kind.VERIFY_FAILED, f"conflict markers are left in {', '.join(marked)}"
                )
            self._tree.notes.conflicts = []
            self._tree.write_notes()
            self._save()
            conflicts = self._merge_cleanly()
            if dropped := [each for each in conflicts if each.branch in self._handed_over]:
                return Ending(Kind.VERIFY_FAILED, f"it dropped its merge: {dropped[0]}")
            conflict = self._hand_over(conflicts)
            if conflict is None:
                break
            if self._launch.kind is WorkerKind.SHELL:
                return Ending(Kind.CONFLICT, f"{conflict}; resolve that in {self._orders.folder}")
            ending = go_on(_RESOLVE.format(conflict=conflict))
            if ending.outcome is not Kind.COMPLETED:
                return ending
        return None

    def checking(self) -> AbstractContextManager[None]:
        return self._tree.making()

    def changes(self) -> Changes:
        assert self._start
        return differences.changes_between(self._project, self._start, self._orders.branch.ref)

    def close(self) -> None:
        if self._start is None:
            return
        self._require_whole()
        tree, orders = self._tree, self._orders
        if orders.reads_only or merging.unmerged_files(tree.git):
            ref = f"refs/hermit/aside/{self._launch.session.id}"
            if saving.set_aside(tree, self._start, ref, self._message(), self._secrets):
                why = "it was only to read" if orders.reads_only else "its merge is still open"
                self.remark(f"{why}, so its changes are not on the branch, but in {ref}")
                if orders.reads_only:
                    saving.take_back(tree, orders.branch, self._start, self._secrets)
            tree.return_to(None)
        else:
            self._save()
        self._record(self.changes())
        tip = self._project.text("rev-parse", orders.branch.ref)
        base = self._project.commit(orders.base)  # if it is gone, the landing says so
        self._room.desk.update(tip=tip, fork=base and differences.fork_point(tree.git, base, tip))

    def _require_whole(self) -> None:
        if Worktree.find(self._project, self._tree.git.top) is None:
            cause = f"its worktree {self._orders.folder} was removed or damaged while it ran"
            raise Refusal(f"{cause}; the next attempt starts from the branch's last commit")

    def _save(self) -> None:
        left_out = saving.save(self._tree, self._orders.branch, self._message(), self._secrets)
        reasons = (f"{self._orders.folder}/{name}: {why}" for name, why in left_out.items())
        self._room.desk.update(not_kept=self._listed(reasons, most=20))

    def _message(self) -> str:
        return f"{self._orders.title}\n\nHermit-Session: {self._launch.session.id}\n"
