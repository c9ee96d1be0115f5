import threading

import pytest

from fairseq_cls import UserError, stopping
from fairseq_cls.runs.side_by_side import sharers
from fairseq_cls.runs.steps import Pending, Steps, read_step
from support import wait_until


def nothing(folder):
    pass


def test_a_step_records_its_inputs_wherever_its_settings_have_them(tmp_path):
    steps = Steps(tmp_path)
    first, second, third, _ = (steps.add(name, name, {}, nothing) for name in "abcd")
    settings = {
        "models": [second, Pending({"from": first}, list)],
        "text": "d",
        "flag": f"../{third.name}",
    }
    last = steps.add("e", "e", settings, nothing, revision=2)
    steps.carry_out()
    record = read_step(last)
    assert record["inputs"] == [second.name, first.name, third.name]
    assert (record["revision"], read_step(first)["inputs"]) == (2, [])


@pytest.mark.parametrize(("input_is_early", "order"), [(True, "bca"), (False, "abc")])
def test_an_early_step_goes_first_only_if_its_inputs_do(tmp_path, input_is_early, order):
    steps, built = Steps(tmp_path), []
    steps.add("a", "a", {}, lambda _: built.append("a"))
    needed = steps.add("b", "b", {}, lambda _: built.append("b"), early=input_is_early)
    steps.add("c", "c", {"input": needed}, lambda _: built.append("c"), early=True)
    steps.carry_out()
    assert "".join(built) == order


def training(steps, name, build, updates=10, **inputs):
    return steps.add(name, name, inputs, build, commands=[["train"]], small_updates=updates)


@pytest.mark.parametrize("done_before", [False, True])
def test_small_trainings_that_need_no_other_share_the_threads(tmp_path, done_before):
    steps, shares, both = Steps(tmp_path), {}, threading.Barrier(2 - done_before)

    def note(folder):
        shares[folder.name[0]] = sharers()
        if sharers() > 1:
            both.wait(60)

    teacher = training(steps, "teacher", note)
    first = training(steps, "a", note, teacher=teacher)
    training(steps, "later", note, start=first)
    training(steps, "b", note, data=steps.add("data", "data", {"teacher": teacher}, note))
    training(steps, "short", note, updates=1, teacher=teacher)
    if done_before:
        first.mkdir(parents=True)
    steps.carry_out(threads=8)
    assert shares == {"t": 1, "d": 1, "b": 2, "l": 1, "s": 1} | ({} if done_before else {"a": 2})
    assert list(shares).index("d") < list(shares).index("b")


def test_a_failure_stops_its_neighbour_and_starts_no_other(tmp_path):
    steps, started = Steps(tmp_path), threading.Event()

    def fail(_):
        started.wait(60)
        raise UserError("the cause")

    def until_stopped(_):
        started.set()
        with stopping.deferred():
            wait_until(lambda: stopping.received)

    for name, build in {"a": until_stopped, "b": fail, "c": until_stopped, "d": nothing}.items():
        training(steps, name, build)
    with stopping.listening(), pytest.raises(UserError, match="the cause"):
        steps.carry_out(threads=2)
    assert not stopping.received
    assert {step.suffix for step in tmp_path.glob("steps/[a-d]*")} == {".partial"}
