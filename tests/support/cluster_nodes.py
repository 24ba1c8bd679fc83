"""The program that runs the tests' Ray nodes, where they cannot see any home.

It is started in a network and a mount namespace of its own. Its arguments are its folder, whether
to serve `ray://`, and the folders to hide. It reads one command a line, `add NAME` or `lose NAME`.
At the end of its input, it stops all that it has started.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from hermit.supervisor.processes import adopt_orphans

GCS_PORT, CLIENT_PORT = 6379, 10001
CHECKOUT = Path(__file__).parents[2]


def cover(covered, needed):
    """An empty folder goes over each. What the nodes need is mounted again through a descriptor."""
    held = {path: os.open(path, os.O_PATH) for path in sorted(needed)}
    for folder in covered:
        os.makedirs(folder, exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "node", folder], check=True)
    for path, descriptor in held.items():
        if not os.path.exists(path):
            os.makedirs(path)
            bind = ["mount", "--no-canonicalize", "--rbind", f"/proc/self/fd/{descriptor}", path]
            subprocess.run(bind, check=True, pass_fds=[descriptor])


def add(cluster, folder, name, **options):
    home = folder / name
    home.mkdir(exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks which cloud this is
    os.environ["HOME"] = str(home)
    memory = {"object_store_memory": 80 * 2**20}
    return cluster.add_node(num_cpus=1, resources={name: 1}, **memory, **options)


def serve(folder, with_client, answers):
    from ray.cluster_utils import Cluster

    cluster = Cluster(shutdown_at_exit=False)
    head = {"include_dashboard": False, "gcs_server_port": GCS_PORT}
    head |= {"ray_client_server_port": CLIENT_PORT} if with_client else {}
    nodes = {"first": add(cluster, folder, "first", **head)}
    for line in sys.stdin:
        order, name = line.split()
        if order == "add" and name not in nodes:
            nodes[name] = add(cluster, folder, name)
        elif order == "lose":
            lose(cluster, nodes.pop(name), folder / name)
        print("done", file=answers, flush=True)


def lose(cluster, node, home):
    """As a power cut would: all that runs on it stops at one moment."""
    doomed = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.environ().get("HOME") == str(home):
                process.suspend()
                doomed.append(process)
    for process in doomed:
        with suppress(psutil.Error):
            process.kill()
    cluster.remove_node(node, allow_graceful=False)


def main():
    folder, with_client, *covered = sys.argv[1:]
    answers = open(os.dup(1), "w")  # noqa: SIM115
    os.dup2(2, 1)
    adopt_orphans()
    cover(covered, {folder, str(CHECKOUT), sys.prefix, sys.base_prefix})
    try:
        serve(Path(folder), with_client == "True", answers)
    finally:
        with suppress(ChildProcessError):
            while True:
                for process in psutil.Process().children(recursive=True):
                    with suppress(psutil.Error):
                        process.send_signal(signal.SIGKILL)
                os.wait()


if __name__ == "__main__":
    main()
