"""Keeps a folder the same on two machines. Each end sends what changed since the last sync."""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from hermit.cluster.files import safe_paths
from hermit.cluster.wire import Message, message
from hermit.model.errors import Refusal
from hermit.supervisor.event_loop import CHUNK

MAX_BYTES, MAX_FILES = 2_000_000_000, 200_000
_MOST_REMARKS = 10

Stamp = tuple[int, int, int, int]  # the mode, the size, and two times
_FOLDER: Stamp = (stat.S_IFDIR, 0, 0, 0)


def _stamp(status: os.stat_result) -> Stamp:
    if stat.S_ISDIR(status.st_mode):
        return _FOLDER
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _stamp_in(folder: int, name: str) -> Stamp | None:
    try:
        return _stamp(os.lstat(name, dir_fd=folder))
    except FileNotFoundError:
        return None


class Mirror:
    """One machine's end of a folder that is kept the same on two machines.

    `label` is the kind of its messages, which tells them from another mirror's. Nothing that it
    receives is written at or under the paths in `protected`.
    """

    def __init__(self, label: str, root: Path, protected: Collection[str] = ()) -> None:
        self._label, self.root = label, root
        self._protected = tuple(f"{name.casefold()}/" for name in protected)
        self._synced: dict[str, Stamp] = {}
        self._incoming: IO[bytes] | None = None
        self._remarks: list[str] = []

    def take_remarks(self) -> list[str]:
        """Return and clear the notes on files that could not be sent or put in place."""
        remarks, self._remarks = list(dict.fromkeys(self._remarks)), []
        if len(remarks) > _MOST_REMARKS:
            remarks[_MOST_REMARKS:] = [f"and {len(remarks) - _MOST_REMARKS:,} more such files"]
        return remarks

    def changes(
        self, is_excluded: Callable[[str], bool], within: Iterable[str] = ("",)
    ) -> Iterator[Message]:
        """Yield messages for what has changed in the files and folders `within`.

        Raises `Refusal` if there are too many files or bytes.
        """
        present: dict[str, Stamp] = {}
        for start in within:
            self._list(start, is_excluded, present)
        changed = {name: now for name, now in present.items() if self._synced.get(name) != now}
        if sum(size for _, size, _, _ in changed.values()) > MAX_BYTES:
            raise Refusal(f"{self.root} has over 2 GB to send; keep large data outside it")
        for name in sorted(self._synced, reverse=True):  # a folder's files before the folder
            if self._is_gone(name, present.get(name)):
                del self._synced[name]
                yield self._message("gone", name)
        for name, stamp in sorted(changed.items()):
            try:
                yield from self._entry(name, stamp)
            except OSError as error:
                self._note_unsent(name, error)
            else:
                self._synced[name] = stamp

    def _list(
        self, start: str, is_excluded: Callable[[str], bool], found: dict[str, Stamp]
    ) -> None:
        waiting = [start]
        while waiting:
            name = waiting.pop()
            try:
                stamp = _stamp(os.lstat(self.root / name)) if name else _FOLDER
                if stamp == _FOLDER:
                    inside = (os.path.join(name, each) for each in os.listdir(self.root / name))
                    waiting += (each for each in inside if not is_excluded(each))
            except (FileNotFoundError, NotADirectoryError):
                if not name:
                    raise Refusal(f"{self.root} is gone; make it again") from None
                continue
            except OSError as error:
                self._note_unsent(name, error)
                continue
            if name and stat.S_IFMT(stamp[0]) in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
                found[name] = stamp
            if len(found) > MAX_FILES:
                raise Refusal(f"{self.root} has over {MAX_FILES:,} files; use a smaller workspace")

    def _note_unsent(self, name: str, error: OSError) -> None:
        # The name comes last, since it may be thousands of characters long.
        self._remarks.append(f"it could not send this ({error.strerror}): {name}")

    def _is_gone(self, name: str, now: Stamp | None) -> bool:
        """Return whether a synced path was deleted, or changed between folder and file."""
        if now is not None:
            return (now == _FOLDER) != (self._synced[name] == _FOLDER)
        try:
            with safe_paths.folder_of(self.root, name) as (folder, last):
                return _stamp_in(folder, last) is None
        except OSError as error:
            return not isinstance(error, PermissionError)

    def _message(self, step: str, name: str, body: bytes = b"", **more: Any) -> Message:
        return message(self._label, body, step=step, name=name, **more)

    def _entry(self, name: str, stamp: Stamp) -> Iterator[Message]:
        mode, _, modified, _ = stamp
        if stamp == _FOLDER:
            yield self._message("folder", name)
        elif stat.S_ISLNK(mode):
            with safe_paths.folder_of(self.root, name) as (folder, last):
                target = os.readlink(last, dir_fd=folder)
            yield self._message("link", name, target=target)
        else:
            with open(safe_paths.open_inside(self.root, name, os.O_RDONLY), "rb") as file:
                data, is_first = file.read(CHUNK), True
                while following := file.read(CHUNK):
                    yield self._message("part", name, data, is_first=is_first)
                    data, is_first = following, False
            yield self._message("file", name, data, is_first=is_first, mode=mode, at=modified)

    def receive(self, received: Message) -> None:
        """Apply one message from the other end to the folder.

        A file that was also changed here is kept, and the received one is saved beside it. Raises
        `OSError` if the file cannot be put in place.
        """
        step, name = received.fields["step"], str(received.fields["name"])
        for prefix in self._protected:
            if f"{name.casefold()}/".startswith(prefix):
                self._remarks.append(f"what it changed in {prefix[:-1]} was not brought back")
                return
        if step in ("part", "file"):
            self._spool(received)
        if step == "gone":
            self._remove(name)
        elif step != "part":
            with safe_paths.folder_of(self.root, name, make=True) as (folder, last):
                self._place(received, folder, last)

    def _spool(self, received: Message) -> None:
        """Add a chunk to a temporary file, so that a broken connection leaves no partial file."""
        if received.fields["is_first"] or self._incoming is None:
            self._incoming = tempfile.SpooledTemporaryFile(16 * CHUNK)  # noqa: SIM115
        self._incoming.write(received.body)
        if self._incoming.tell() > MAX_BYTES:
            raise OSError("a file is over the limit of 2 GB")

    def _remove(self, name: str) -> None:
        synced = self._synced.pop(name, None)
        with suppress(FileNotFoundError), safe_paths.folder_of(self.root, name) as (folder, last):
            if _stamp_in(folder, last) not in (synced, None):
                self._remarks.append(f"{name} was changed here meanwhile, so it is not deleted")
            elif synced == _FOLDER:
                with suppress(OSError):  # it still holds files that are not mirrored
                    os.rmdir(last, dir_fd=folder)
            else:
                os.unlink(last, dir_fd=folder)

    def _place(self, received: Message, folder: int, last: str) -> None:
        step, name = received.fields["step"], received.fields["name"]
        there = _stamp_in(folder, last)
        if step == "folder":
            if there != _FOLDER:
                os.mkdir(last, dir_fd=folder)
            self._synced[name] = _FOLDER
            return
        staged = f".hermit-{os.urandom(6).hex()}"
        try:
            if step == "link":
                os.symlink(received.fields["target"], staged, dir_fd=folder)
            else:
                self._write(received, folder, staged)
            if there is None or (there != _FOLDER and there == self._synced.get(name)):
                os.rename(staged, last, src_dir_fd=folder, dst_dir_fd=folder)
                self._synced[name] = _stamp(os.lstat(last, dir_fd=folder))
            else:
                beside = f"{last[:50]}.from-node-{staged[-6:]}"
                os.rename(staged, beside, src_dir_fd=folder, dst_dir_fd=folder)
                self._remarks.append(f"{name} was changed here too, so the node's is in {beside}")
        finally:
            with suppress(FileNotFoundError):
                os.unlink(staged, dir_fd=folder)

    def _write(self, received: Message, folder: int, staged: str) -> None:
        assert self._incoming
        made = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
        with self._incoming as content, open(made, "wb") as file:
            self._incoming = None
            content.seek(0)
            shutil.copyfileobj(content, file)
            file.flush()
            os.fchmod(made, int(received.fields["mode"]) & 0o777)
            os.utime(made, ns=(int(received.fields["at"]),) * 2)
