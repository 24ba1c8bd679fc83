"""The workspace that is a card's git worktree, from merging its parents to saving its work."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hermit.model.cards.branches import CACHES_LEFT_OFF, WorktreeOrders
from hermit.model.cards.commit_messages import commit_message
from hermit.model.cards.events import EventType, Stage
from hermit.model.cards.file_changes import Changes
from hermit.model.cards.workspace_settings import LandingMethod
from hermit.model.errors import Refusal
from hermit.model.secrets.redaction import Redactor
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Ending
from hermit.model.settings.profile import WorkerKind
from hermit.model.text import head, quoted
from hermit.projects.git import differences
from hermit.projects.git.repo import Repo
from hermit.projects.private_git.private_git import PrivateGit
from hermit.projects.worktrees import merging, own_work, resolutions, saving, untracked_files
from hermit.projects.worktrees.branch_cleanup import redact_set_aside
from hermit.projects.worktrees.merging import Conflict
from hermit.projects.worktrees.own_work import UnlandedWork
from hermit.projects.worktrees.preparation import manifests_among
from hermit.projects.worktrees.screening import CommitFilter
from hermit.projects.worktrees.worktree import Worktree, behind_upstream, claim_branch
from hermit.supervisor.session_runtime import SessionRuntime
from hermit.supervisor.workspaces.branch_merges import BranchMerges, tips_to_merge
from hermit.supervisor.workspaces.commit_brief import commit_section
from hermit.supervisor.workspaces.commit_hooks import CommitHooks
from hermit.supervisor.workspaces.directory import Workspace
from hermit.supervisor.workspaces.failing_tests import FailingTestChecks
from hermit.supervisor.workspaces.worktree_steps import (
    enter,
    fetch,
    left_behind,
    list_not_kept,
    run_setup,
    setup_inputs,
)

if TYPE_CHECKING:
    from hermit.projects.card_files import DirectoryFiles

_LONGEST_PATCH = 40_000
_RESOLVE = (
    "A merge is open in your directory: {conflict}. Resolve it, keeping what both sides meant, "
    "and do not abort it. Where a file has no markers, choose with `git add` or `git rm`. "
    "Hermit commits the result when you complete."
)
_PUT_BACK = (
    "When the last session ended, {remark}. Any bisect or rebase was ended. Start it again if you "
    "need it, and finish it before you complete or block."
)


class WorktreeWorkspace(Workspace):
    """A workspace that is a git worktree on the card's own branch."""

    def __init__(self, launch: Launch, runtime: SessionRuntime, orders: WorktreeOrders) -> None:
        super().__init__(launch, runtime)
        self._orders, self._project = orders, Repo(Path(orders.project))
        self._secrets = Redactor(launch.secrets, for_code=True)
        runtime.tool_handler.login.redactors.append(self._secrets)
        self._start: str | None = None  # the commit that the worker was given
        self._prepared: list[str | None] | None = None  # the inputs of this session's `setup`
        self._has_completed, self._has_passed = launch.session.work_done, False

    def prepare(self) -> Ending | None:
        """Open the worktree, merge in what it needs, run `setup` and finish the brief.

        Returns an ending if the worker cannot start.
        """
        launch, runtime, orders = self._launch, self._runtime, self._orders
        self._open()
        for remark in PrivateGit(self._tree.git_folder).carry_back():
            self.remark(remark)
        if ref := saving.recover(self._tree, orders.branch, self._secrets):
            self.remark(f"a review or a check was cut short, and what it had changed is in {ref}")
        self._return_to_branch()
        conflicts = []
        if still_open := merging.unmerged_files(self._tree.git):
            conflict: Conflict | None = Conflict("the branches", still_open)
        else:
            self._save(as_draft=False)  # what a crash left, or what the operator changed there
            conflict, conflicts = None, self._merges.merge_cleanly()
        enter(runtime, self._tree, orders)
        # Before a conflict is opened, since its markers may be in the files that `setup` reads.
        is_set_up = conflict and runtime.launcher.keeps_setup
        if not is_set_up and (failure := self._first_setup(conflict)):
            return failure
        must_fail = None if conflict else orders.must_fail
        if must_fail and (failure := self._tests().passes_on_base(must_fail)):
            return failure
        if orders.reads_only:
            self._tree.return_to(self._tree.git.commit("HEAD"))
            self._brief_reader(conflicts)
        else:
            conflict = conflict or self._merges.hand_over(conflicts)
        if conflict and launch.kind is WorkerKind.SHELL:
            return Ending(
                EventType.CONFLICT, f"{conflict}; resolve and commit that in {orders.folder}"
            )
        self._start = self._tree.git.text("rev-parse", "HEAD")
        self._finish_brief(conflict)
        return None

    def _first_setup(self, conflict: Conflict | None) -> Ending | None:
        """Run `setup` before the worker starts, and return an ending if it fails.

        If a conflict or the branch's own change to a manifest may be the cause, the worker starts
        all the same, so that it can fix that.
        """
        failure = run_setup(self._launch, self._runtime, self._tree, self._orders, self.remark)
        if failure and failure.outcome is EventType.SPAWN_FAILED:
            is_work = self._launch.session.stage is Stage.WORK
            if conflict or (is_work and manifests_among(self._work().files, self._orders.setup)):
                self.remark(head(failure.error or "", 300))
                text = f"{quoted(failure.error or '')}\n\nIt runs again after you complete."
                self._runtime.add_to_brief("Your directory is not set up", text)
                return None
        self._prepared = setup_inputs(self._tree, self._orders)
        return failure

    def _open(self) -> None:
        orders, remarks = self._orders, list[str]()
        if self._launch.session.stage is Stage.WORK:
            fetch(orders, remarks.append)
        if brought_back := claim_branch(self._project, orders.branch, orders.base):
            remarks.append(brought_back)
        self._tree = Worktree.open(self._project, Path(orders.folder), orders.branch, remarks)
        tips = {}
        if self._launch.session.stage is Stage.WORK:
            remarks += filter(None, [behind_upstream(self._project, orders.base)])
            if self._launch.session.sent_back:  # its resolutions may be why
                resolutions.forget(self._project, self._work().commits)
            tips = tips_to_merge(orders, self._runtime, self._secrets)
        self._merges = BranchMerges(self._tree, orders.branch, tips, self.remark)
        for remark in remarks:
            self.remark(remark)

    def _work(self) -> UnlandedWork:
        return UnlandedWork(self._project, self._orders.branch, self._orders.base)

    def _brief_reader(self, conflicts: list[Conflict]) -> None:
        """Add the unmerged branches to a read-only worker's brief, and the diff to a reviewer's."""
        git = self._tree.git
        if conflicts:
            text = "\n".join(f"- {conflict}" for conflict in conflicts)
            self._runtime.add_to_brief(
                "Branches that are not merged", f"Read these with git:\n{text}"
            )
        if self._launch.session.stage is Stage.REVIEW:
            fork = self._work().fork
            patch = quoted(head(differences.patch_between(git, fork, "HEAD"), _LONGEST_PATCH))
            text = f"`git diff {fork[:12]} HEAD` shows all of it.\n\n{patch or 'It is empty.'}"
            self._runtime.add_to_brief("The diff", text)

    def _finish_brief(self, conflict: Conflict | None) -> None:
        """Add the section on commits to the brief, and put first any conflict or reset of git."""
        launch, brief = self._launch, Path(self._launch.brief)
        if launch.kind is not WorkerKind.SHELL and not self._orders.reads_only:
            text = commit_section(self._project, self._orders, self._hooks().names, launch.kind)
            self._runtime.add_to_brief("Your commit", text)
        first = []
        if conflict:
            first.append(f"# A conflict to resolve first\n\n{_RESOLVE.format(conflict=conflict)}\n")
        if not self._orders.reads_only and (remark := self._tree.notes.detour):
            self._tree.notes.detour = None
            self._tree.write_notes()
            if not launch.session.finishes:  # no worker is started only to be told this
                first.append(f"# Git was put back\n\n{_PUT_BACK.format(remark=remark)}\n")
        if first:
            self.preface = "\n".join(first)
            brief.write_bytes(f"{self.preface}\n".encode(errors="replace") + brief.read_bytes())

    def finish_merges(self, continue_with: Callable[[str], Ending]) -> Ending | None:
        """Save the completed work and finish its merges. Return an ending if that fails.

        Git holds one merge at a time, so `continue_with` gives the worker one turn for each
        conflict.
        """
        self._has_completed = True
        while not self._orders.reads_only:
            self._require_intact()
            if set_aside := self._return_to_branch():
                return Ending(EventType.VERIFY_FAILED, set_aside)
            if marked := merging.files_with_markers(self._tree):
                return Ending(
                    EventType.VERIFY_FAILED, f"conflict markers are left in {', '.join(marked)}"
                )
            if left := merging.untouched_conflicts(self._tree):
                fix = "change the file, or choose its version with `git add` or `git rm`"
                return Ending(
                    EventType.VERIFY_FAILED, f"{', '.join(left)} is still in conflict; {fix}"
                )
            if held := self._merges.resolved_with_secrets(
                self._orders.branch.marker, self._secrets
            ):
                cause = f"the conflict in {', '.join(held)} was resolved with a secret; take it out"
                return Ending(EventType.VERIFY_FAILED, cause)
            self._tree.notes.conflicts = []
            self._tree.write_notes()
            self._save()
            conflicts = self._merges.merge_cleanly()
            if dropped := [each for each in conflicts if each.branch in self._merges.handed_over]:
                return Ending(EventType.VERIFY_FAILED, f"it dropped its merge: {dropped[0]}")
            conflict = self._merges.hand_over(conflicts)
            if conflict is None:
                break
            if self._launch.kind is WorkerKind.SHELL:
                return Ending(
                    EventType.CONFLICT, f"{conflict}; resolve that in {self._orders.folder}"
                )
            ending = continue_with(_RESOLVE.format(conflict=conflict))
            if ending.outcome is not EventType.COMPLETED:
                return ending
        return None

    def check(self) -> Ending | None:
        """Check that the branch has all the work, then run `setup`, the hooks and `verify`."""
        failure = None
        if not self._orders.reads_only:
            failure = self._held_work() or self._setup_again() or self._run_hooks()
        if failure is None and self._orders.must_fail:
            failure = self._tests().fails_now(self._orders.must_fail)
        elif failure is None and self._launch.session.verify:
            with self._tree.making():
                failure = super().check()
            for test in self._orders.failing_tests:
                failure = failure or self._tests().is_fixed(test)
        self._has_passed = failure is None
        return failure

    def _tests(self) -> FailingTestChecks:
        return FailingTestChecks(self._launch, self._runtime, self._tree, self._orders, self.remark)

    def _held_work(self) -> Ending | None:
        """Return a failed ending if a part of the work had to be kept off the branch."""
        tree, originals = self._tree, self._project.top / self._orders.prefix
        cause = untracked_files.secrets_blocking_commit(
            tree.git, tree.notes, self._secrets, originals
        )
        if cause and not self._launch.kind.is_agent:
            # A program cannot act on the advice, and what it has done must not be done twice.
            self._runtime.tool_handler.update(held=True)
            then = "then unblock the card, which checks its work and does not run it again"
            cause = f"in {self._orders.folder}, {cause}; {then}"
        return Ending(EventType.VERIFY_FAILED, cause) if cause else None

    def _setup_again(self) -> Ending | None:
        """Run `setup` again if the worker has changed a manifest or what was installed."""
        is_installed = untracked_files.is_still_installed(self._tree.git, self._tree.notes)
        if is_installed and self._prepared == setup_inputs(self._tree, self._orders):
            return None
        failure = run_setup(self._launch, self._runtime, self._tree, self._orders, self.remark)
        if failure and failure.outcome is EventType.SPAWN_FAILED:
            return failure._replace(outcome=EventType.VERIFY_FAILED)
        return failure

    def _hooks(self) -> CommitHooks:
        return CommitHooks(self._launch, self._runtime, self._tree, self._orders)

    def _run_hooks(self) -> Ending | None:
        """Run the git hooks on the card's work, and commit any files that they fix."""
        hooks = self._hooks()
        if not hooks.names:
            return None
        work = self._work()
        if not work.files:
            return None
        for _ in range(2):
            with self._tree.making():
                failure, mended = hooks.check_files(work.fork, work.files)
            if not mended:
                break
            self.remark(f"the project's pre-commit hook changed {', '.join(mended[:10])}")
            for name in mended:
                self._tree.notes.made.pop(name, None)
            self._save()
        if failure:  # what it refused must not land in an earlier commit either
            self._tree.set_drafts(self._new_commits())
            return failure
        messages = [self._card_message()]
        if self._orders.landing is not LandingMethod.SQUASH:
            messages.insert(0, self._work().commits[-1].message.strip())
        with self._tree.making():
            chosen = hooks.choose_message(work.fork, messages)
        return chosen if isinstance(chosen, Ending) else None

    def _new_commits(self) -> list[str]:
        """Return the commits that this session has added to the branch."""
        return self._project.text("rev-list", f"{self._start}..{self._orders.branch.ref}").split()

    def files(self) -> "DirectoryFiles":
        from hermit.projects.card_files import CommittedFiles

        return CommittedFiles(self._project, self._orders.prefix, self._orders.branch.ref)

    def changes(self) -> Changes:
        assert self._start
        return differences.changes_between(self._project, self._start, self._orders.branch.ref)

    def close(self) -> None:
        """Commit or set aside what the worker left, and record the result in the session."""
        if self._start is None:
            return
        self._require_intact()
        tree, orders = self._tree, self._orders
        if not orders.reads_only:
            self._return_to_branch()
        if orders.reads_only or merging.unmerged_files(tree.git):
            ref = f"refs/hermit/aside/{self._launch.session.id}"
            if saving.set_aside(tree, self._start, ref, self._message(), self._secrets):
                why = "it was only to read" if orders.reads_only else "its merge is still open"
                self.remark(f"{why}, so its changes are not on the branch, but in {ref}")
                if orders.reads_only:
                    saving.reset_worktree(tree, orders.branch, self._start, self._secrets)
            tree.return_to(None)
        else:
            self._save()
        names = (self._launch.session.id, orders.branch.slug, PrivateGit(tree.git_folder).name)
        for ref in redact_set_aside(self._project, names, CommitFilter(secrets=self._secrets)):
            self.remark(f"what holds a secret was taken out of {ref}")
        self._record(self.changes())
        self._runtime.tool_handler.update(tip=self._project.text("rev-parse", orders.branch.ref))
        with suppress(Refusal):  # if the base is gone, the landing says so
            self._record_work(self._start)

    def _record_work(self, start: str) -> None:
        """Record where the card's own work begins, and keep what has passed its check as it is."""
        project, work = self._project, self._work()
        merged_by_worker = [each for each in work.shared if not project.contains(start, each)]
        own_work.record_taken(project, self._orders.branch, merged_by_worker)
        self._runtime.tool_handler.update(fork=work.fork)
        if self._has_passed and not self._orders.reads_only:
            self._tree.set_drafts([])
            if not self._orders.is_reviewed:  # or else its landing does, once it is approved
                resolutions.remember(project, work.commits, work.tip)

    def _return_to_branch(self) -> str | None:
        """Return the worktree to its branch if it has left it, as in a bisect or a rebase.

        Returns a remark if some of the work had to be set aside for that.
        """
        ended = saving.end_detour(self._tree, self._orders.branch, self._secrets)
        if ended is None:
            return None
        remark, has_all = ended
        self.remark(remark)
        self._tree.notes.detour = remark
        self._tree.write_notes()
        return None if has_all else remark

    def _require_intact(self) -> None:
        """Refuse to go on if the worktree was removed or damaged."""
        if Worktree.find(self._project, self._tree.git.top) is None:
            cause = f"its worktree {self._orders.folder} was removed or damaged while it ran"
            raise Refusal(f"{cause}; the next attempt starts from the branch's last commit")

    def _save(self, *, as_draft: bool = True) -> None:
        """Commit the worktree's changes to the card's branch, and record what was left out."""
        tree, message = self._tree, self._message()
        branch = self._orders.branch
        if tip := self._project.commit(branch.ref):
            saving.record_new_base_commits(self._project, branch, self._orders.base, tip)
        files = saving.save(tree, branch, message, self._secrets, as_draft=as_draft)
        list_not_kept(self._runtime.tool_handler, left_behind(tree, files))
        if files.caches:
            names = head(", ".join(files.caches), 300)
            self.remark(f"{CACHES_LEFT_OFF}{names}")

    def _message(self) -> str:
        """Return the message for this session's commit."""
        given = self._runtime.tool_handler.session.commit_message
        if self._tree.notes.drafts and not self._orders.summaries:
            given = given or self._orders.given_message  # it is for the commit that this replaces
        return commit_message(self._orders.title, given, [self._summary()], self._orders.folder)

    def _card_message(self) -> str:
        """Return the message for a commit of all the card's work, as its landing will have it."""
        given = self._runtime.tool_handler.session.commit_message or self._orders.given_message
        summaries = [*self._orders.summaries, self._summary()]
        return commit_message(self._orders.title, given, summaries, self._orders.folder)

    def _summary(self) -> str | None:
        """Return the summary that the worker completed with, and never its last output."""
        is_given = self._has_completed and self._launch.kind is not WorkerKind.SHELL
        return self._runtime.tool_handler.session.summary if is_given else None
