"""The commands that each guard level denies, recognised by their first words."""

import re

from hermit.model.settings.safety import GuardLevel
from hermit.supervisor.guard.command import ShellCommand
from hermit.supervisor.guard.wrappers import runs_download

_BY_WORDS = {
    (GuardLevel.STANDARD, "running as another user"): "sudo, sudoedit, su, doas, pkexec, run0",
    (GuardLevel.STANDARD, "reading credentials"): """gh auth token, gh auth status --show-token,
        git credential fill, security find-*-password, security dump-keychain, secret-tool lookup,
        gcloud auth print-*-token, aws configure export-credentials, az account get-access-token,
        gpg --export-secret-keys""",
    (GuardLevel.STRICT, "ssh"): "ssh, scp, sftp, sshfs, sshpass, ssh-copy-id, autossh, mosh",
    (GuardLevel.STRICT, "docker"): "docker, docker-compose, podman, podman-compose, nerdctl",
    (GuardLevel.STRICT, "publishing"): """npm publish, npm unpublish, pnpm publish, yarn publish,
        yarn npm publish, bun publish, lerna publish, changeset publish, vsce publish,
        cargo publish, twine upload, uv publish, poetry publish, flit publish, hatch publish,
        pdm publish, gem push, mvn* deploy, mvn* * deploy, gradle* publish, dotnet nuget push,
        helm push, gh release create, gh release upload, goreleaser release""",
}
_REMOTE_PATH = re.compile(r"[\w.@-]+:(?![:/]/)")


def denied_as(command: ShellCommand, level: GuardLevel) -> tuple[GuardLevel, str] | None:
    """Return why `level` denies a command, or None if it does not.

    The result has the lowest level that denies the command, and the kind of action, such as "ssh".
    """
    for (first, what), listed in _BY_WORDS.items():
        is_trial = what == "publishing" and "--dry-run" in command.arguments
        applies = level.includes(first) and not is_trial
        if applies and any(command.begins(each.split()) for each in listed.split(",")):
            return first, what
    if level.includes(GuardLevel.STANDARD) and runs_download(command):
        return GuardLevel.STANDARD, "running a download unread"
    is_remote = command.program == "rsync" and any(map(_REMOTE_PATH.match, command.arguments))
    return (GuardLevel.STRICT, "ssh") if is_remote and level is GuardLevel.STRICT else None
