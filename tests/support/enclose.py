"""A wrapper that runs a command in a network namespace where only the test can answer it.

`unshare` starts it with the arguments SOCKET_FD PORT,PORT... COMMAND... It brings loopback up,
sends the test a listening socket for each port, and then replaces itself with the command.
"""

import fcntl
import os
import socket
import struct
import sys

SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1


def enclose(descriptor, ports):
    with socket.socket() as control, socket.socket(fileno=int(descriptor)) as test:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        listeners = [socket.create_server(("127.0.0.1", int(port))) for port in ports.split(",")]
        socket.send_fds(test, [b"."], [listener.fileno() for listener in listeners])
    for listener in listeners:
        listener.close()


if __name__ == "__main__":
    enclose(*sys.argv[1:3])
    os.execvp(sys.argv[3], sys.argv[3:])
