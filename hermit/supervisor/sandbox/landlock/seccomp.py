"""The seccomp filter, which restricts the system calls that Landlock does not cover.

It refuses some calls, and passes those that need a judgement to `broker.py`. It uses only the
standard library, since the sandbox's first program loads it.
"""

import ctypes
import errno
import os
import socket
import struct

# By name, a call's number on x86-64 and on ARM64. The latter lacks some old calls.
_NUMBERS = {
    "socket": (41, 198),
    "socketpair": (53, 199),
    "connect": (42, 203),
    "listen": (50, 201),
    "sendto": (44, 206),
    "sendmsg": (46, 211),
    "sendmmsg": (307, 269),
    "kill": (62, 129),
    "tkill": (200, 130),
    "tgkill": (234, 131),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "open": (2, None),
    "openat": (257, 56),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "setxattrat": (463, 463),
    "removexattrat": (466, 466),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "shmget": (29, 194),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "semget": (64, 190),
    "semop": (65, 193),
    "semctl": (66, 191),
    "semtimedop": (220, 192),
    "msgget": (68, 186),
    "msgsnd": (69, 189),
    "msgrcv": (70, 188),
    "msgctl": (71, 187),
    "io_uring_setup": (425, 425),
    "pidfd_send_signal": (424, 424),
    "prlimit64": (302, 261),
    "fcntl": (72, 25),
    "ioctl": (16, 29),
    "prctl": (157, 167),
    "seccomp": (317, 277),
    "capset": (126, 91),
}
_MACHINES = {
    "x86_64": (0, 0xC000003E),
    "aarch64": (1, 0xC00000B7),
}  # the column, and the kernel's id
SIGNALLING = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
_BROKERED = ("connect", "listen", "chmod", "fchmod", "fchmodat", *SIGNALLING)
_REMOVING = ("unlink", "unlinkat", "rename", "renameat", "renameat2")
# Programs do without these as on an older kernel. io_uring would get round the filter, and the
# keyring and System V IPC are shared with the user's other processes.
_ABSENT = (
    "io_uring",
    "pidfd_send",
    "fchmodat2",
    "add_key",
    "request_key",
    "key",
    "shm",
    "sem",
    "msg",
)

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_ALLOW, _NOTIFY, _ERRNO = 0x7FFF0000, 0x7FC00000, 0x00050000
_REFUSE = _ERRNO | errno.EACCES
_X32_CALLS = 0x40000000
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32
_SET_DUMPABLE, _MSG_FASTOPEN, _NETLINK = 4, 0x20000000, 16
_REMOVE_FOLDER = 0x200
_LARGE_FILE = {"x86_64": 0x8000, "aarch64": 0x20000}  # musl adds this flag to every `open`
_SET_OWNER_FCNTLS = (8, 15)  # a file's owner is sent its signals
_REFUSED_IOCTLS = (0x8901, 0x8902, 0x5412)  # two more ways to set the owner, and TIOCSTI

Instruction = tuple[int, int, int, int]
_libc = ctypes.CDLL(None, use_errno=True)


def system_call(number: int, *arguments: int | bytes | ctypes.Array[ctypes.c_char]) -> int:
    """Make a system call that Python lacks. Raises `OSError` if it fails."""
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = _libc.syscall(ctypes.c_long(number), *words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def numbers() -> dict[str, int]:
    """Return this machine's numbers for the calls that the sandbox names."""
    machine = os.uname().machine
    if machine not in _MACHINES or struct.calcsize("P") != 8:
        raise OSError(f"Hermit has no system call filter for {machine}")
    column = _MACHINES[machine][0]
    return {name: n for name, pair in _NUMBERS.items() if (n := pair[column]) is not None}


def install(*, allows_udp: bool, replaces_files: bool, keeps_a_file: bool) -> int:
    """Filter this process and all that it starts. Returns the descriptor for the broker.

    Calls that open or remove a file are frequent, so the broker gets them only if it needs them.
    """
    program = _program(allows_udp, replaces_files, keeps_a_file)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    return system_call(numbers()["seccomp"], _SET_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, header)


def _program(allows_udp: bool, replaces_files: bool, keeps_a_file: bool) -> list[Instruction]:
    """Return the filter as a list of BPF instructions."""
    known, absent = numbers(), _return(_ERRNO | errno.ENOSYS)
    # A Unix datagram socket can send to any path without connecting.
    streams = _when(1, (socket.SOCK_STREAM, socket.SOCK_SEQPACKET), _return(_ALLOW), mask=0xF)
    internet = _when(2, (0, socket.IPPROTO_TCP), _when(1, (1,), _return(_ALLOW), mask=0xF))
    if allows_udp:
        internet += _when(1, (socket.SOCK_DGRAM,), _return(_ALLOW), mask=0xF)
    refuse = _return(_REFUSE)
    bodies = {
        "socket": [
            *_when(0, (socket.AF_UNIX,), streams),
            *_when(0, (socket.AF_INET, socket.AF_INET6), internet),
            *_when(0, (_NETLINK,), _when(2, (0,), _return(_ALLOW))),  # lists the interfaces
            *refuse,
        ],
        "socketpair": [*_when(0, (socket.AF_UNIX,), streams), *refuse],
        # This flag connects without `connect`.
        "sendto": _refusing_flag(3, _MSG_FASTOPEN),
        "sendmsg": _refusing_flag(2, _MSG_FASTOPEN),
        "sendmmsg": _refusing_flag(3, _MSG_FASTOPEN),
        # A second listener could answer in the broker's place once that has ended.
        "seccomp": _refusing_flag(1, _NEW_LISTENER),
        "fcntl": _when(1, _SET_OWNER_FCNTLS, refuse),
        "ioctl": _when(1, _REFUSED_IOCTLS, refuse),
        "prlimit64": [*_when(0, (0,), _return(_ALLOW)), *refuse],  # a limit can end a process
        # It seems to succeed. The broker could not read the calls of such a process.
        "prctl": _when(0, (_SET_DUMPABLE,), _return(_ERRNO)),
        **{name: _return(_NOTIFY) for name in _BROKERED if name in known},
        **{name: absent for name in known if name.startswith(_ABSENT)},
        # An access list is an extended attribute, and would do what `chmod` does.
        **{name: _return(_ERRNO | errno.ENOTSUP) for name in known if "xattr" in name},
    }
    notify = _return(_NOTIFY)
    if replaces_files:  # git and the shells read with no flag, and most other programs with one
        flags = 0xFFFFFFFF & ~_LARGE_FILE[os.uname().machine]
        opening = {name: at for name, at in (("open", 1), ("openat", 2)) if name in known}
        bodies |= {name: _when(at, (0,), notify, mask=flags) for name, at in opening.items()}
    if keeps_a_file:
        bodies |= {name: notify for name in _REMOVING if name in known}
        bodies["unlinkat"] = _when(2, (0,), notify, mask=_REMOVE_FOLDER)
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _MACHINES[os.uname().machine][1]), *absent]
    program += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32_CALLS), *absent]
    for name, body in bodies.items():
        program += [(_IF_EQUAL, 0, len(body) + 1, known[name]), *body, *_return(_ALLOW)]
    return program + _return(_ALLOW)


def _return(action: int) -> list[Instruction]:
    return [(_RETURN, 0, 0, action)]


def _load(argument: int) -> Instruction:
    """Load the low half of an argument, which is all that the kernel reads of an `int`."""
    return (_LOAD, 0, 0, 16 + 8 * argument)


def _when(
    argument: int, values: tuple[int, ...], body: list[Instruction], mask: int = 0xFFFFFFFF
) -> list[Instruction]:
    """Return instructions that run `body` if the argument has one of the values."""
    tests = [(_IF_EQUAL, len(values) - at, 0, int(value)) for at, value in enumerate(values)]
    skip = (_IF_AT_LEAST, len(body), len(body), 0)
    return [_load(argument), (_AND, 0, 0, mask), *tests, skip, *body]


def _refusing_flag(argument: int, flag: int) -> list[Instruction]:
    return [_load(argument), (_IF_ANY_BIT, 0, 1, flag), *_return(_REFUSE)]
