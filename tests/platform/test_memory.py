"""What bounds memory. benchmarks/memory.py measures it."""

import asyncio
import hashlib

from evalkeeper.evaluation.memory import Account, Budget, WorkLock, batched
from evalkeeper.evaluation.results import Reply, RunRow
from evalkeeper.evaluation.scoring.large_rows import LARGE_ROW_BYTES, ScoringInTurn
from evalkeeper.evaluation.scoring.process import ScoringProcess
from evalkeeper.evaluation.traces.partitions import Unit
from evalkeeper.evaluation.traces.trace import Trace

ON_BOTH_DATABASES = True


async def asked(account, size):
    task = asyncio.create_task(account.take(size))
    await asyncio.sleep(0)
    return task


async def test_requests_are_granted_in_order_and_one_over_the_budget_is_granted_alone():
    budget = Budget(10, allowance=0)
    first, large, small = Account(budget), Account(budget), Account(budget)
    await first.take(5)
    waiting = [await asked(large, 50), await asked(small, 1)]
    assert budget.drawn == 5
    first.give_back(5)
    assert budget.drawn == 50
    large.close()
    await asyncio.gather(*waiting)
    assert budget.drawn == 1


async def test_an_allowance_needs_no_waiting_and_a_cancelled_request_holds_up_nobody():
    budget = Budget(10, allowance=2)
    first, second, third = Account(budget), Account(budget), Account(budget)
    await first.take(11)
    stuck = await asked(second, 8)
    assert (await asked(third, 2)).done()
    behind = await asked(third, 1)
    stuck.cancel()
    second.close()
    await behind
    assert budget.drawn == 10


def test_batches_are_bounded_by_size_and_a_larger_item_comes_alone():
    assert list(batched([1, 2, 9, 3, 2, 1], int, 5)) == [[1, 2], [9], [3, 2], [1]]


def test_large_texts_come_whole_cut_or_not_at_all_on_pages_that_end_amid_a_row(workspace):
    prompts = [f"{number}\0é" + "x" * 300_000 for number in range(4)]
    workspace.declare([[prompt, "a", "a"] for prompt in prompts])
    run = workspace.run(metrics=["accuracy", "llm.exact_match"])

    def listed(**query):
        return [
            each for page in (1, 2, 3) for each in workspace.results(run, page=page, page_size=3, **query)["results"]
        ]

    assert [(each["prompt"], each["cut"]) for each in listed()] == [(text, None) for text in sorted(prompts * 2)]
    assert [(each["score"], each["prompt"], each["cut"]) for each in listed(max_text_length=0)] == [(1, None, None)] * 8
    first = listed(max_text_length=3)[0]
    whole = {"length": 300_003, "sha256": hashlib.sha256(prompts[0].encode()).hexdigest()}
    assert (first["prompt"], first["sut_response"], first["cut"]) == ("0\0é", "a", {"prompt": whole})


def test_a_client_that_hangs_up_amid_a_page_leaves_its_memory_to_others(workspace):
    workspace.declare([["x" * 8_000_000, "a", "a"]])
    run = workspace.run(metrics=["accuracy", "llm.exact_match"])
    with workspace.server.http.stream("GET", f"/runs/{run['id']}/results") as reply:
        assert next(reply.iter_raw())
    assert len(workspace.results(run, max_text_length=0)["results"]) == 2


def test_a_row_over_the_limit_is_refused(workspace):
    table = {"name": "golden", "project": "bot", "columns": ["prompt"], "rows": [["q"], ["é" * 1_500_000]]}
    reply = workspace.post("/catalog", projects=[{"name": "bot"}], datasets=[table])
    assert (reply.status_code, "row 2 is over the limit of 8 MiB" in reply.text) == (422, True)


async def test_work_keeps_its_turn_until_it_ends_even_if_its_caller_is_cancelled():
    turn, working, may_end, order = WorkLock(), asyncio.Event(), asyncio.Event(), []

    async def first():
        working.set()
        await may_end.wait()
        order.append("first")
        raise ValueError("nobody is left to hear of this")

    async def second():
        order.append("second")

    callers = [asyncio.create_task(turn.run(work)) for work in (first, second)]
    await working.wait()
    callers[0].cancel()
    await asyncio.wait(callers[:1])
    may_end.set()
    await callers[1]
    assert order == ["first", "second"]


async def test_only_large_rows_wait_for_other_large_work(monkeypatch):
    async def score(_, plan, rows):
        return [row.position for row in rows]

    monkeypatch.setattr(ScoringProcess, "score", score)
    scorer, loaded = ScoringInTurn(turn := WorkLock()), asyncio.Event()
    text = "x" * (LARGE_ROW_BYTES + 1)
    trace = Trace.of("t", None, [{"start": 0, "text": text}])
    large = [
        RunRow(0, {"prompt": text}),
        RunRow(1, {}, reply=Reply.of(text, None, None, None)),
        RunRow(2, {}, unit=Unit("trace", [trace])),
    ]
    load = asyncio.create_task(turn.run(loaded.wait))
    waiting = [asyncio.create_task(scorer.score(None, [row])) for row in large]
    assert await asyncio.create_task(scorer.score(None, [RunRow(3, {"prompt": "q"})])) == [3]
    assert not any(task.done() for task in waiting)
    loaded.set()
    assert await asyncio.gather(load, *waiting) == [True, [0], [1], [2]]


def test_a_trace_that_is_read_for_each_batch_of_its_spans_is_in_memory_once():
    row = {"input_id": "t", "spans": [{"start": 0}]}
    first = Trace.from_row(row)
    assert Trace.from_row(row) is first
    assert Trace.from_row(row | {"spans": [{"start": 0, "name": "other"}]}) != first
