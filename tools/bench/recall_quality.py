"""Measures how often recall finds the right record, for docs/reference/performance.md.

Run `python -m tools.bench.recall_quality [--tuning] [MODEL ...]`, where a model is as for
`extra.add --model`. With `--tuning` it asks the tuning questions, not the held-out ones.
"""

import argparse
import json
from pathlib import Path

from ruamel.yaml import YAML

from hermit.embeddings.installing import install
from hermit.knowledge.recall import search
from hermit.knowledge.recall.indexer import index_all
from hermit.model.knowledge.recall import RecallQuery
from hermit.store.home import Home
from tests.support.recall_models import HUB_VARIABLES
from tests.support.rig import TempHome
from tools.bench.timing import heading, row
from tools.scratch_user import scratch_user

SET = YAML(typ="safe").load(Path(__file__).with_name("recall_questions.yaml"))
EXACT = "an exact id or error"  # these count only if the right record is first


def fill(home):
    """Write the set's records into a home."""
    home.write("state/MEMORY.md", "".join(f"- {fact}\n" for fact in SET["memory"]))
    chat = Home.at(home.root).outside / "chats/terminal/2026-03.jsonl"
    chat.parent.mkdir(parents=True)
    exchanges = []
    for kind, id, title, text in SET["records"]:
        if kind == "card":
            home.write(f"board/done/{id}.yaml", json.dumps({"title": title, "body": text}))
        elif kind == "proposal":
            proposal = {"title": title, "problem": text}
            home.write(f"state/proposals/dismissed/{id}.yaml", json.dumps(proposal))
        elif kind == "session":
            card, outcome = title.split(": ")
            session = {"card": card, "outcome": outcome, "summary": text}
            home.write(f"state/sessions/2026-03-01/{id}.yaml", json.dumps(session))
        elif kind == "knowledge":
            home.write(f"state/knowledge/compiled/{id}.md", f"# {title}\n\n{text}\n")
        else:
            exchanges.append(json.dumps({"card": id, "said": title, "answer": text}))
    chat.write_text("\n".join(exchanges))


def answered(home, *, tuning=False):
    """Return, for each group of questions, whether each was answered."""
    home = Home.at(home.root)

    def is_answered(text, ids, limit):
        hits, _ = search.recall(home, RecallQuery(text=text, limit=limit), may_read_chat=True)
        return any(hit.id in ids.split() for hit in hits)

    return {
        group: {text: is_answered(text, ids, 1 if group == EXACT else 3) for text, ids in questions}
        for group, questions in SET["tuning" if tuning else "held_out"].items()
    }


def report(what, groups):
    everything = [each for group in groups.values() for each in group.values()]
    cells = (f"{sum(group.values())} of {len(group)}" for group in groups.values())
    row(
        what,
        *cells,
        f"{sum(everything)} of {len(everything)}, {sum(everything) / len(everything):.0%}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("models", nargs="*", default=["default"])
    options = parser.parse_args()
    with scratch_user(**HUB_VARIABLES) as user, TempHome.hatch(user / "home") as home:
        fill(home)
        heading("", *SET["tuning"], "all")
        report("words only", answered(home, tuning=options.tuning))
        for model in options.models:
            install(model)
            index_all(Home.at(home.root))
            report(model, answered(home, tuning=options.tuning))


if __name__ == "__main__":
    main()
