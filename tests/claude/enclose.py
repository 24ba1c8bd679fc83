"""Run by `unshare` in a new network namespace: SOCKET_FD PORT COMMAND...

It brings loopback up, hands a socket that listens there to the test, and becomes the command.
So the test can answer the command's requests, and nothing else can be reached from inside.
"""

import fcntl
import os
import socket
import struct
import sys

SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1

if __name__ == "__main__":
    descriptor, port, *command = sys.argv[1:]
    with socket.socket() as listener, socket.socket(fileno=int(descriptor)) as test:
        fcntl.ioctl(listener, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        listener.bind(("127.0.0.1", int(port)))
        listener.listen()
        socket.send_fds(test, [b"."], [listener.fileno()])
    os.execv(command[0], command)
