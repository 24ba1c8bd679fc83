import subprocess

from tests.support.rig import HERMIT, PATIENCE


def test_the_demo_works_a_real_board_and_leaves_nothing_behind(user, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(user))
    result = subprocess.run([*HERMIT, "demo"], capture_output=True, text=True, timeout=PATIENCE)

    assert (result.returncode, result.stderr) == (0, "")
    assert "count: failed, exit 1: the disk hiccuped" in result.stdout
    assert "scribe asks: What shall I call it?" in result.stdout
    assert "# Totals\nthe sum is 12\nthere are 3\n" in result.stdout
    assert "DONE (4)" in result.stdout
    assert list(user.iterdir()) == []
