"""Two real cards a fortnight, for a simulated year. Run it with `--full -s` to see the figures."""

from pathlib import Path

import pytest

from hermit.cleanup.candidates import size_of
from hermit.cleanup.run import clean_up
from hermit.store.home import Home
from hermit.system.folders import walk_files

# These gain a line for each card or session. Their bytes count, but not their number of files.
_LEDGERS = ("packed-claims", "spent")
_TALK = "yes | head -c 200000"
_BUILD = "mkdir out; head -c 1000000 /dev/zero > out/app"


def usage(place, project):
    """Return the bytes and files outside the home's history, and the refs in the project."""
    files = sum(1 for _ in walk_files(place.outside, skip=lambda each: each.name in _LEDGERS))
    files += sum(1 for _ in place.private.glob("shown*/*"))
    return size_of(place.outside), files, len(project.git("for-each-ref").splitlines())


@pytest.mark.long
@pytest.mark.timeout(900)
def test_disk_use_levels_off_over_a_year(home, project, calendar):
    place, weeks = Home.at(home.root), []
    for week in range(0, 52, 2):
        home.card(f"talk-{week}", run=_TALK)
        home.card(
            f"build-{week}", run=f"{_BUILD}; echo {week} > a.txt", workspace="worktree", land=True
        )
        calendar.settle()
        for _ in range(2):
            for days in (3, 1, 1, 1, 1):
                calendar.jump(days=days, minutes=1)
                clean_up(place)
            weeks.append(usage(place, project))

    quarters = [[*map(max, zip(*weeks[at : at + 13], strict=True))] for at in (0, 13, 26, 39)]
    print("\nThe most bytes, files and refs in each quarter:", *quarters)
    assert project.show("main", "a.txt") == "50"
    assert all(last <= 1.1 * second for second, last in zip(*quarters[1::2], strict=True))
    assert [
        Path(each.path).name for each in clean_up(place).kept if "it goes" not in each.reason
    ] == []
    home.assert_sound()
