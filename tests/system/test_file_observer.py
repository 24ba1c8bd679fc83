"""Hermit's observers report file events without watchdog's usual delay."""

import time

from watchdog.events import FileSystemEventHandler

from hermit.system.file_observer import new_observer
from tests.support.rig import wait_for


def test_a_file_that_is_moved_out_does_not_hold_back_later_events(user, monkeypatch):
    watched = user / "watched"
    watched.mkdir()
    (watched / "old").touch()
    pauses, paths, sleep = [], [], time.sleep
    handler, observer = FileSystemEventHandler(), new_observer()
    handler.on_any_event = lambda event: paths.append(event.src_path)
    monkeypatch.setattr(time, "sleep", lambda seconds: (pauses.append(seconds), sleep(seconds)))
    observer.schedule(handler, str(watched))
    observer.start()
    try:
        (watched / "old").rename(user / "old")
        (watched / "new").touch()
        wait_for(lambda: {str(watched / "old"), str(watched / "new")} <= set(paths), "both events")
    finally:
        observer.stop()
        observer.join()

    assert [each for each in pauses if each > 0.2] == []  # `wait_for` itself pauses for less
