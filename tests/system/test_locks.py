import fcntl
import os

from hermit.system import locks


def test_a_held_lock_file_is_not_removed(tmp_path):
    with locks.locked(tmp_path / "lock", busy=AssertionError()):
        locks.remove_if_free(tmp_path / "lock")
        assert locks.is_held(tmp_path / "lock")
    locks.remove_if_free(tmp_path / "lock")
    assert not (tmp_path / "lock").exists()


def test_a_lock_file_that_is_removed_while_someone_waits_still_admits_only_one(
    tmp_path, monkeypatch
):
    path, flock = tmp_path / "lock", fcntl.flock

    def after_a_removal(descriptor, operation):
        monkeypatch.setattr(fcntl, "flock", flock)
        locks.remove_if_free(path)
        flock(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", after_a_removal)
    first = locks.acquire(path)
    assert locks.acquire(path) is None
    os.close(first)
