"""Measures how long recall takes, for docs/reference/performance.md.

Run `python -m tools.bench.recall [RECORDS]` on an idle machine. It fetches the default models. So
as not to wait for the indexer, it gives the records random vectors, which are as slow to search.
"""

import os
import random
import resource
import sys
import time
from datetime import date, timedelta
from itertools import accumulate

from hermit.embeddings.embedder import Embedder
from hermit.embeddings.installed_models import MANIFEST, model_folder
from hermit.embeddings.installing import install
from hermit.embeddings.vectors import VectorFile
from hermit.knowledge.recall import indexer, tables
from hermit.knowledge.recall.index import indexes_of
from hermit.store.home import Home
from hermit.system.locks import locked
from tests.support.recall_models import HUB_VARIABLES
from tests.support.rig import TempHome
from tools.bench.timing import INVOKE, ROUNDS, report, seconds
from tools.scratch_user import scratch_user

WORDS = [f"word{number}" for number in range(20_000)]
WEIGHTS = list(accumulate(1 / (rank + 20) for rank in range(len(WORDS))))
QUESTIONS = {
    "two ordinary words": "what did I decide about word300 and word2000?",
    "the three commonest words": "word0 word1 word2",
}


def fill(home, records):
    """Fill a home with a year's records: half sessions, half cards, and one page in a hundred."""
    chance = random.Random(1)

    def prose(length):
        return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=length))

    for number in range(records):
        day = date(2026, 1, 1) + timedelta(days=number * 365 // records)
        at = f'"{day}T10:00:00Z"'
        if number % 2:
            id = f"{day:%Y%m%d}-100000-{number}"
            text = f"id: {id}\ncard: card-{number - 1}\nended_at: {at}\nsummary: {prose(60)}\n"
            home.write(f"state/sessions/{day}/{id}.yaml", text)
        elif number % 100 == 0:
            home.write(f"state/knowledge/raw/note-{number}.md", f"# {prose(5)}\n\n{prose(200)}\n")
        else:
            folder = "done" if number > records * 0.98 else f"archived/{day:%Y-%m}"
            log = f"log:\n  - {{at: {at}, event: created, by: operator}}\n"
            text = f"title: {prose(6)}\nbody: {prose(40)}\n{log}"
            home.write(f"board/{folder}/card-{number}.yaml", text)
    home.git("add", "--all")
    home.git("-c", "gc.auto=0", "commit", "--quiet", "--message", "A year")
    time.sleep(2.5)  # until the files' stamps can be trusted
    seconds([*INVOKE, "watcher.run", "--until-idle"], home.root)  # it takes in the new cards


def timed(command, folder):
    """By the clock, and the processor's time, which other load on the machine changes less."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    passed = seconds(command, folder)
    return passed, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def measure(what, home, question, prepare=lambda number: None):
    """Less `invoke --help recall`, which starts the same tasks and runs none. They take turns."""
    added = []
    for number in range(ROUNDS):
        prepare(number)
        whole = timed([*INVOKE, "recall", question], home.root)
        start = timed([*INVOKE, "--help", "recall"], home.root)
        added.append((whole[0] - start[0], whole[1] - start[1]))
    report(what, [each[0] for each in added], 200)
    report("  of the processor's time", [each[1] for each in added], 200)


def give_vectors(home, model):
    """Give each record its number of vectors, but random ones, and time a few real ones."""
    (index,) = indexes_of(home, with_chat=False)
    file, chance = VectorFile(index.vectors, model), random.Random(1)

    def missing_texts(database):
        digests = tables.digests(database)
        return indexer.newest_texts(database, digests, file.keep_only(digests.values()), -1)

    width = len(Embedder(model).question("."))
    values = bytes(value % 256 for value in range(-8, 8)) * 16
    texts = index.use(missing_texts)
    file.add({key: chance.randbytes(width * len(texts[key])).translate(values) for key in texts})
    print(f"{sum(map(len, texts.values())):,} vectors")
    sample = dict(chance.sample([*texts.items()], min(len(texts), 100)))
    start = time.process_time()
    Embedder(model).records(sample)
    each = (time.process_time() - start) / len(sample)
    print(f"indexing by meaning: {each * 1000:.0f} ms of the processor's time for a record")


def measure_meaning(what, home, question, prepare=lambda number: None):
    """Print what the model adds to a search. Searches with and without it take turns."""
    added, file = [], model_folder() / MANIFEST
    for number in range(ROUNDS):
        prepare(2 * number)
        both = timed([*INVOKE, "recall", question], home.root)
        hidden = file.rename(file.with_suffix(".hidden"))
        prepare(2 * number + 1)
        words = timed([*INVOKE, "recall", question], home.root)
        hidden.rename(file)
        added.append((both[0] - words[0], both[1] - words[1]))
    report(f"added by meaning, {what}", [each[0] for each in added], 500)
    report("  of the processor's time", [each[1] for each in added], 500)


def main(records):
    with scratch_user(**HUB_VARIABLES) as user, TempHome.hatch(user / "home") as home:
        fill(home, records)
        print(f"{records:,} records, {ROUNDS} rounds, {os.cpu_count()} cores")
        built = timed([*INVOKE, "recall", "word1"], home.root)
        print(f"building the index: {built[0]:.1f} s ({built[1]:.1f} s of the processor's)")
        for what, question in QUESTIONS.items():
            measure(what, home, question)

        def commit_a_card(number):
            home.card(f"new-{time.time_ns()}", "done", body=f"{WORDS[number]} {time.time_ns()}")
            home.git("add", "board/done")
            home.git("-c", "gc.auto=0", "commit", "--quiet", "--message", "A card")

        measure("after a commit", home, QUESTIONS["two ordinary words"], commit_a_card)

        model, opened = install("default"), Home.at(home.root)
        # No indexer can start, so the searches have the machine to themselves.
        with locked(opened.private / indexer.LOCK, busy=RuntimeError()):
            measure_meaning("with no vectors yet", home, QUESTIONS["two ordinary words"])
            give_vectors(opened, model)
            for what, question in QUESTIONS.items():
                measure_meaning(what, home, question)
            measure_meaning("after a commit", home, QUESTIONS["two ordinary words"], commit_a_card)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50_000)
