"""A home on the oldest supported git, and in a reftable repository."""


def test_a_card_runs_on_the_old_git(old_git, home):
    assert home.git("version").startswith("git version 2.34")
    home.card("x", run="git version")
    home.until_idle()
    assert home.folder("x") == "done"
    home.assert_sound()
