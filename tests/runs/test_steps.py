import pytest

from fairseq_cls.runs.steps import Pending, Steps, read_step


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
