"""Run by `unshare` in a new network namespace: SOCKET_FD PORT,PORT... COMMAND...

It brings loopback up, hands the test a socket that listens on each port, and becomes the command.
So the test can answer the command's requests, and nothing else can be reached from inside.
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
