"""Measures showing the board and adding a card, in turns with Hermes Kanban and Backlog.md."""

from tools.bench import rivals
from tools.bench.boards import fill, hatched
from tools.bench.timing import INVOKE, heading, in_turns, megabytes, ms, row

COMMANDS = {
    "board.show": ["board.show"],
    "board.show --json": ["board.show", "--json"],
    "card.add": ["card.add", "One more", "--assignee", "human"],
}


def ours(home):
    return {name: ([*INVOKE, *words], home.root) for name, words in COMMANDS.items()}


def measure(user, sizes):
    (user / "tasks.py").write_text("from invoke import task\n@task\ndef nothing(c): pass\n")
    bare = ([*INVOKE, "nothing"], user)
    heading("Open cards", "Command", "Hermit", "Hermes", "Backlog.md", "Of Hermes", "Bare invoke")
    for cards in sizes:
        with hatched(user / f"commands-{cards}") as home:
            fill(home, cards)
            tools = [
                ours(home),
                rivals.hermes(user / f"hermes-{cards}", cards),
                rivals.backlog(user / f"backlog-{cards}", cards),
            ]
            for name in COMMANDS:
                commands = [*(tool[name] for tool in tools), bare]
                hermit, hermes, backlog, start = in_turns(commands, 11)
                times = map(ms, (hermit, hermes, backlog))
                shares = (f"{each / hermes:.2f}" for each in (hermit, start))
                row(f"{cards:,}", f"`{name}`", *times, *shares)


def compare_homes(homes):
    """Hermit alone, in each home in turn, with the memory that it takes."""
    heading("Command", *homes)
    tools = {name: ours(home) for name, home in homes.items()}
    for name, home in homes.items():
        card = home.json("board.show")["cards"][0]["id"]
        tools[name]["card.show"] = [*INVOKE, "card.show", card], home.root
    for command in (*COMMANDS, "card.show"):
        commands = [tool[command] for tool in tools.values()]
        timed = zip(in_turns(commands, 5), commands, strict=True)
        cells = (f"{ms(taken)}, {megabytes(*each):.0f} MB" for taken, each in timed)
        row(f"`{command}`", *cells)
