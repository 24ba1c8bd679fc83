"""A helper that types lines into `hermit chat`, and returns the replies."""

import subprocess


def chat(enclosure, *lines):
    process = enclosure.spawn("chat", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    output, _ = process.communicate("\n".join(lines))
    assert process.returncode == 0
    return output.splitlines()
