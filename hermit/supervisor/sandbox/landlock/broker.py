"""The broker, which decides the calls that Landlock cannot: `connect`, `listen`, `chmod`, signals.

The broker is the confined program's parent, and is not confined. It makes a call itself, on its own
copy of the arguments, since a program could change them after they were checked. Only a signal is
left to the kernel: its target is a plain number.

The broker also stands in for two kinds of mount. It shows one file for another, to a program that
opens it with no flags, as git does. And it keeps a read-only file in a writable folder from being
removed, replaced or made writable, for which it carries out every `unlink` and `rename`.
"""

import ctypes
import errno
import fcntl
import ipaddress
import os
import select
import socket
import struct
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from hermit.supervisor.sandbox.landlock import seccomp

_RECEIVE, _SEND, _IS_VALID = 0xC0502100, 0xC0182101, 0x40082102
_ADD_DESCRIPTOR, _AND_RESPOND = 0x40182103, 2
_REQUEST, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_CONTINUE, _PIDFD_GETFD, _CURRENT_FOLDER = 1, 438, -100
_LONGEST_PATH, _LONGEST_ADDRESS = 4096, 128


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def _status_of(pid: int, field: str) -> int:
    with open(f"/proc/{pid}/status", "rb") as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:".encode()))


def _is_descendant(pid: int) -> bool:
    with suppress(OSError):
        while pid > 1:
            if (pid := _status_of(pid, "PPid")) == os.getpid():
                return True
    return False


def descendants() -> list[int]:
    """Return the confined processes. This one adopts orphans, so none can leave its tree."""
    return [
        pid for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))) if _is_descendant(pid)
    ]


class _Call:
    """A system call in which a confined thread is waiting."""

    def __init__(self, listener: int, request: bytes) -> None:
        self.id, self.thread, _, self.number, _, _, *self._arguments = _REQUEST.unpack(request)
        self._listener = listener

    def integer(self, argument: int) -> int:
        return ctypes.c_int(self._arguments[argument]).value

    def memory(self, argument: int, length: int) -> bytes:
        """Read bytes from the thread's memory, at the address that an argument holds."""
        with open(f"/proc/{self.thread}/mem", "rb", buffering=0) as memory:
            self._require_waiting()
            return os.pread(memory.fileno(), length, self._arguments[argument])

    def path(self, argument: int) -> bytes:
        """Read the path that an argument points to."""
        path, is_whole, _ = self.memory(argument, _LONGEST_PATH).partition(b"\0")
        if not (path and is_whole):
            raise _error(errno.ENAMETOOLONG if path else errno.ENOENT)
        return path

    def respond_with(self, descriptor: int) -> None:
        """End the call with a copy of this descriptor as its result."""
        orders = struct.pack("QIIII", self.id, _AND_RESPOND, descriptor, 0, 0)
        fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, orders)

    def _require_waiting(self) -> None:
        """Raise `OSError` if the thread has died, since its number may be another's by now."""
        fcntl.ioctl(self._listener, _IS_VALID, struct.pack("Q", self.id))

    @contextmanager
    def socket(self) -> Iterator[socket.socket]:
        """Yield the socket that is the first argument."""
        with _closing(os.pidfd_open(_status_of(self.thread, "Tgid"))) as process:
            self._require_waiting()
            copy = seccomp.system_call(_PIDFD_GETFD, process, self.integer(0), 0)
        with _closing(copy):
            wrapped = socket.socket(fileno=copy)
            try:
                yield wrapped
            finally:
                wrapped.detach()

    @contextmanager
    def file(self, path: bytes, folder: int = _CURRENT_FOLDER) -> Iterator[str]:
        """Open the file that the thread means by a path, and yield a stable name for it."""
        own = f"/proc/{self.thread}".encode()
        start = own + (b"/cwd" if folder == _CURRENT_FOLDER else b"/fd/%d" % folder)
        if path.startswith(b"/proc/self/"):
            path = own + path.removeprefix(b"/proc/self")
        with _closing(os.open(os.path.join(start, path) if path else start, os.O_PATH)) as file:
            yield f"/proc/self/fd/{file}"


@contextmanager
def _closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


class Broker:
    """Decides the system calls that seccomp passes on, for one program and all that it starts.

    `writable` are the paths that it may change, and `sockets` the others that it may connect to.
    `ports` maps each loopback port that it may ask for to the real one, and is None for an open
    network. `replaced` maps a file to the one that is shown for it, and `kept` is a file that must
    stay as it is.
    """

    def __init__(
        self,
        writable: Sequence[str],
        sockets: Sequence[str],
        ports: Mapping[int, int] | None,
        replaced: Mapping[str, str],
        kept: str | None,
    ) -> None:
        self._replaced, self._kept = replaced, os.lstat(kept) if kept else None
        self._writable, self._sockets, self._ports = writable, sockets, ports
        self._own_servers: set[int] = set()  # by inode
        self._numbers = seccomp.numbers()

    def serve(self, listener: int) -> None:
        """Answer calls until no confined process is left."""
        names = {number: name for name, number in self._numbers.items()}
        handlers: dict[str, Callable[[_Call], int | None]] = {
            "connect": self._connect,
            "listen": self._listen,
            "chmod": lambda call: self._chmod(call, _CURRENT_FOLDER, 0, 1),
            "fchmod": lambda call: self._chmod(call, call.integer(0), None, 1),
            "fchmodat": lambda call: self._chmod(call, call.integer(0), 1, 2),
            "open": lambda call: self._open(call, _CURRENT_FOLDER, 0),
            "openat": lambda call: self._open(call, call.integer(0), 1),
            "unlink": lambda call: self._unlink(call, _CURRENT_FOLDER, 0),
            "unlinkat": lambda call: self._unlink(call, call.integer(0), 1),
            "rename": lambda call: self._rename(call, (_CURRENT_FOLDER, 0), (_CURRENT_FOLDER, 1)),
            "renameat": lambda call: self._rename(call, (call.integer(0), 1), (call.integer(2), 3)),
            "renameat2": lambda call: self._rename(
                call, (call.integer(0), 1), (call.integer(2), 3), call.integer(4)
            ),
            **dict.fromkeys(seccomp.SIGNALLING, self._signal),
        }
        waiting = select.poll()
        waiting.register(listener, select.POLLIN)
        while waiting.poll()[0][1] & select.POLLIN:
            request = bytearray(_REQUEST.size)
            try:
                fcntl.ioctl(listener, _RECEIVE, request)
            except OSError:  # the thread was interrupted meanwhile
                continue
            call = _Call(listener, bytes(request))
            task = (listener, call, handlers[names[call.number]])
            if names[call.number] == "connect":  # it can take minutes
                with suppress(RuntimeError):  # no more threads
                    threading.Thread(target=_respond, args=task, daemon=True).start()
                    continue
            _respond(*task)

    def _signal(self, call: _Call) -> int:
        """Let a signal through only if its target is a confined process."""
        target = call.integer(0)
        if target < -1:  # a group lies within one session, and the program began its own
            if not any(_group_of(pid) == -target for pid in descendants()):
                raise _error(errno.ESRCH)
        elif target and not _is_descendant(target):
            is_there = target < 0 or os.path.exists(f"/proc/{target}")
            raise _error(errno.EPERM if is_there else errno.ESRCH)
        return _CONTINUE

    def _chmod(self, call: _Call, folder: int, path_at: int | None, mode_at: int) -> None:
        with call.file(b"" if path_at is None else call.path(path_at), folder) as file:
            status = os.stat(file)
            if self._is_kept(status) or (status.st_nlink and not _lies_in(file, self._writable)):
                raise _error(errno.EACCES)
            os.chmod(file, call.integer(mode_at) & 0o7777)

    def _is_kept(self, status: os.stat_result) -> bool:
        return self._kept is not None and os.path.samestat(status, self._kept)

    def _open(self, call: _Call, folder: int, path_at: int) -> int | None:
        """Open a replaced file's substitute for the program. Leave any other `open` to Landlock."""
        with suppress(OSError, OverflowError), call.file(call.path(path_at), folder) as file:
            if shown := self._replaced.get(os.readlink(file)):
                with _closing(os.open(shown, os.O_RDONLY)) as descriptor:
                    call.respond_with(descriptor)
                return None
        return _CONTINUE

    def _unlink(self, call: _Call, folder: int, path_at: int) -> None:
        with self._removable(call, folder, path_at) as entry:
            os.unlink(entry)

    def _rename(
        self, call: _Call, old: tuple[int, int], new: tuple[int, int], flags: int = 0
    ) -> None:
        with self._removable(call, *old) as source, self._removable(call, *new) as target:
            ends = (_CURRENT_FOLDER, source, _CURRENT_FOLDER, target)
            seccomp.system_call(self._numbers["renameat2"], *ends, flags)

    @contextmanager
    def _removable(self, call: _Call, folder: int, path_at: int) -> Iterator[bytes]:
        """Yield a name for an entry of a folder, if the program may remove or replace it."""
        path = call.path(path_at)
        parent, name = os.path.split(bare := path.rstrip(b"/"))
        with call.file(parent, folder) as place:
            entry = os.path.join(place.encode(), name)
            try:
                is_allowed = not self._is_kept(os.lstat(entry)) and _lies_in(place, self._writable)
            except FileNotFoundError:
                if not _lies_in(place, self._writable):
                    raise
                is_allowed = True
            if not (is_allowed and name):
                raise _error(errno.EACCES)
            yield entry + path[len(bare) :]

    def _listen(self, call: _Call) -> None:
        """Make a socket listen, only on loopback if the network is limited, and remember it."""
        with call.socket() as server:
            is_closed_network = self._ports is not None and server.family != socket.AF_UNIX
            if is_closed_network and not server.getsockopt(
                1, socket.SO_BINDTODEVICE, 16
            ).startswith(b"lo\0"):
                # No other machine reaches it then, whichever address it has bound.
                server.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
            server.listen(call.integer(1))
            self._own_servers.add(os.fstat(server.fileno()).st_ino)

    def _connect(self, call: _Call) -> None:
        if not 2 <= call.integer(2) <= _LONGEST_ADDRESS:
            raise _error(errno.EINVAL)
        address = call.memory(1, call.integer(2))
        with call.socket() as client:
            if client.family != socket.AF_UNIX:
                self._connect_to(client, self._allowed(address))
                return
            path = address[2:].partition(b"\0")[0]
            if not path:  # an abstract name, which says nothing of its owner
                raise _error(errno.EACCES)
            with call.file(path) as file:
                if not _lies_in(file, (*self._writable, *self._sockets)):
                    raise _error(errno.EACCES)
                self._connect_to(client, address[:2] + file.encode())

    def _connect_to(self, client: socket.socket, address: bytes) -> None:
        seccomp.system_call(self._numbers["connect"], client.fileno(), address, len(address))

    def _allowed(self, address: bytes) -> bytes:
        """Return the internet address to connect to for the one asked for, or raise `OSError`."""
        if self._ports is None:
            return address
        family, port = struct.unpack_from("H", address)[0], int.from_bytes(address[2:4], "big")
        if family == socket.AF_INET:
            host: ipaddress.IPv4Address | ipaddress.IPv6Address = ipaddress.IPv4Address(
                address[4:8]
            )
        elif family == socket.AF_INET6:
            host = (whole := ipaddress.IPv6Address(address[8:24])).ipv4_mapped or whole
        else:
            raise _error(errno.EAFNOSUPPORT)
        if not (host.is_loopback or host.is_unspecified):
            raise _error(errno.ENETUNREACH)
        if real := self._ports.get(port):
            if str(host) == "127.0.0.1" or (real == port and str(host) == "::1"):
                return address[:2] + real.to_bytes(2, "big") + address[4:]
        elif (servers := set(_servers_on(port))) and servers <= self._own_servers:
            return address
        raise _error(errno.ECONNREFUSED)


def _respond(listener: int, call: _Call, handler: Callable[[_Call], int | None]) -> None:
    """Run a call's handler, and send its result or its error back to the waiting thread."""
    flags, failure = 0, 0
    try:
        flags = handler(call) or 0
    except OSError as error:
        failure = error.errno or errno.EACCES
    except (ValueError, OverflowError, struct.error):
        failure = errno.EINVAL
    with suppress(OSError):  # the thread has died
        fcntl.ioctl(listener, _SEND, _RESPONSE.pack(call.id, 0, -failure, flags))


def _group_of(pid: int) -> int | None:
    with suppress(OSError):
        return os.getpgid(pid)
    return None


def _lies_in(file: str, places: Sequence[str]) -> bool:
    """Return whether an open file is one of these paths, or is below one."""
    path = os.readlink(file)
    is_below = any(path == place or path.startswith(f"{place}/") for place in places)
    return is_below and os.path.samestat(os.stat(file), os.lstat(path))


def _servers_on(port: int) -> Iterator[int]:
    """Yield the inode of each socket that listens on a TCP port, at any address."""
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(FileNotFoundError), open(table, encoding="ascii") as lines:
            for fields in map(str.split, lines):
                if fields[3] == "0A" and fields[1].endswith(f":{port:04X}"):
                    yield int(fields[9])
