"""A session's port, and the servers that it starts."""

import socket
import sys
from contextlib import ExitStack

import pytest

from hermit.system import ports
from tests.support.agents import messages_api, responses_api
from tests.support.project import COMPLETE, brief_of, last_run

SERVER = f"{sys.executable} -m http.server $PORT --bind 127.0.0.1"
FETCH = (
    f"{sys.executable} -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).status)'"
)
ANSWERS = f"{FETCH} http://127.0.0.1:$PORT 2> /dev/null"


def test_a_port_that_is_reserved_or_in_use_is_not_given_out(monkeypatch):
    with ExitStack() as held:
        with ports.reserved_port() as one, ports.reserved_port() as other:
            monkeypatch.setattr(ports, "PORTS", [one, other])
            held.enter_context(socket.create_server(("127.0.0.1", one)))
        assert held.enter_context(ports.reserved_port()) == other
        with pytest.raises(OSError, match="set PORT"), ports.reserved_port():
            pass


def test_a_profiles_own_port_wins(home):
    home.profile("fixed", kind="shell", env={"PORT": "8123"})
    home.card("x", assignee="fixed", run="echo $PORT")
    home.until_idle()
    assert last_run(home, "x")["summary"] == "8123"


@pytest.mark.parametrize(("kind", "api"), [("claude", messages_api), ("codex", responses_api)])
def test_an_agents_server_runs_until_it_completes_and_costs_no_turn(request, home, kind, api):
    agent = request.getfixturevalue(kind)
    told, start = {
        "claude": ("`COMMAND > LOG 2>&1 &`", api.bash(f"{SERVER} > /tmp/log 2>&1 &")),
        "codex": ("`yield_time_ms`", api.use("exec_command", cmd=SERVER, yield_time_ms=250)),
    }[kind]
    wait = api.bash(f"for try in $(seq 100); do {ANSWERS} && break; sleep 0.1; done")
    session = agent.work(start, wait, api.bash(ANSWERS), *api.finish(), verify=f"! {ANSWERS}")

    assert told in agent.api.requests[0].text and "`PORT`" in agent.api.requests[0].text
    assert agent.api.requests[-1].results[2].strip().endswith("200")
    assert (session["outcome"], session["tokens"]) == ("completed", api.tokens_of(5))
    assert len(agent.api.requests) == 5 and session["cost_usd"] > 0 and home.workers() == []


@pytest.mark.parametrize("sandbox", ["off", "on"])
def test_a_later_session_also_learns_what_setup_left_running(home, project, user, sandbox):
    home.script_profile("bot", f"test -e tried && {COMPLETE}; touch tried", sandbox=sandbox)
    setup = "sleep 654 & until grep -q sleep /proc/$!/comm; do :; done"
    home.card("x", assignee="bot", workspace="worktree", setup=setup)
    home.until_idle()

    first, second = home.json("card.runs", "x")
    (remark,) = first["remarks"]
    assert remark.startswith("Hermit ended what `setup` left running: `sleep 654`;")
    assert remark in next(user.glob(f"**/sessions/{first['id']}/*.log")).read_text()
    assert remark in brief_of(home, user, first) and remark in brief_of(home, user, second)
