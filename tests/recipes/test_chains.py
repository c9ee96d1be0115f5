"""A plugin's recipes: stages in a chain, and terms from several teachers."""

import json
import shutil
from itertools import pairwise
from textwrap import indent

import pytest

from fairseq_cls.recipes import registry
from fairseq_cls.runs.steps import read_step
from support import (
    LANGS,
    ROOT,
    TOY,
    cli,
    logged,
    results,
    same_weights,
    trained,
    without,
    write_jsonl,
    write_lines,
)

EXAMPLE = ROOT / "examples/three_stages.py"
STAGES = ("translating", "taught", "three-stages")
OWN_TERM = """
from dataclasses import dataclass
from fairseq.dataclass import FairseqDataclass
from fairseq_cls.criterions import LossTerm, register_term

@dataclass
class Options(FairseqDataclass):
    state_power: float = 2.0

@register_term("small_states")
class SmallStates(LossTerm):
    options, needs_teacher = Options, False

    def __call__(self, batch, student, teacher):
        sizes = student.states.abs().pow(self.cfg.state_power).mean(dim=2)
        return {self.name: sizes[student.mask].sum()}
"""


@pytest.fixture
def own(tmp_path, files, parallel, monkeypatch):
    """Runs the recipe "own", given as the lines of its body."""

    def run(*body, flags=(), zero_shot=False, before=""):
        monkeypatch.delitem(registry._RECIPES, "own", raising=False)
        head = [f"# {tmp_path} {flags}", "from fairseq_cls.recipes import Term, recipe", before]
        head += [f"@recipe('own', zero_shot={zero_shot})", "def own(plan):"]
        plugin = write_lines(tmp_path / "own.py", [*head, indent("\n".join(body), "    ")])
        common = (*files.flags, *parallel, *TOY, "--out", tmp_path / "run")
        return cli("run", "own", "--plugin", plugin, *common, *flags)

    yield run
    registry._RECIPES.pop("own", None)


def only(run, pattern):
    (found,) = run.glob(f"steps/{pattern}-??????????")
    return found


def test_the_example_trains_one_student_in_three_stages(files, parallel, tmp_path):
    assert len(EXAMPLE.read_text().splitlines()) < 40
    toy = [flag for flag in TOY if flag != "--no-report"]
    command = ("run", "three-stages", "--plugin", EXAMPLE, *files.flags, *parallel, *toy)
    command += ("--set", "all.lr=1e-4", "--set", "translating.seed=7", "--out", tmp_path)
    outcome = cli(*command).ok()
    assert sorted(trained(outcome)) == sorted([*STAGES, "teacher", "target-teacher", "translator"])
    models = [only(tmp_path, f"{name}-model") for name in STAGES]
    # Two such updates move a weight by less than this, and one from another seed lies much further.
    for earlier, later in pairwise(models):
        assert same_weights(earlier, later, tolerance=1e-3)
        assert not same_weights(earlier, later)
    assert not same_weights(models[0], only(tmp_path, "teacher-model"), tolerance=1e-3)
    assert same_weights(models[2], tmp_path / "three-stages/model")
    for name, terms in {"taught": ("generation", "attention"), STAGES[2]: ("sinkhorn",)}.items():
        last = logged(only(tmp_path, name) / "train.log", "train")[-1]
        assert all(float(last[f"train_{term}"]) > 0 for term in terms)
    assert models[1].name in read_step(only(tmp_path, STAGES[2]))["inputs"]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(only(tmp_path, name).name in page for name in trained(outcome))
    assert trained(cli(*command)) == []


def test_no_stage_trains_on_a_row_that_validates_or_tests_the_last(records, parallel, tmp_path):
    """Only some rows are triples, so each kind of data would hold out other ones."""
    rows = [*without(records[:40], "doc_zh", "summary_zh"), *records[40:80]]
    flags = ("--train", write_jsonl(tmp_path / "train.jsonl", rows), *parallel, *TOY)
    flags += ("--test", write_jsonl(tmp_path / "test.jsonl", [*records[:3], *records[90:95]]))
    cli("run", "three-stages", "--plugin", EXAMPLE, *LANGS, *flags, "--out", tmp_path).ok()

    def lines(data, split):
        return set((only(tmp_path, f"{data}-data") / f"{split}_lines.txt").read_text().split())

    assert len(validating := lines("student", "valid")) == 2
    for data in ("student", "teacher", "target-teacher", "zero-shot"):
        assert not validating & lines(data, "train")
    assert results(tmp_path)["three-stages"]["test"]["rows"] == 5


def test_one_stage_learns_from_teachers_of_both_languages(own, tmp_path):
    own(
        "source, target = plan.teacher(plan.source), plan.teacher(plan.target)",
        "terms = [Term('generation', target, 0.5), Term('sinkhorn', source, 2)]",
        "terms += [Term('sinkhorn', target, 3)]",
        "return plan.train(plan.triples(both_documents=True), terms, start=source)",
    ).ok()
    log = logged(only(tmp_path / "run", "own") / "train.log", "train")[-1]
    loss, *terms = (
        float(log[f"train_{n}"]) for n in ("loss", "generation", "sinkhorn", "sinkhorn_2")
    )
    assert loss == pytest.approx(0.5 * terms[0] + 2 * terms[1] + 3 * terms[2], abs=0.01)
    assert terms[1] != terms[2]
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    assert str(tmp_path) not in json.dumps(read_step(only(moved, "own")))


def test_a_new_term_is_one_class_and_takes_its_own_flags(own, tmp_path):
    body = "terms = [Term('cross_entropy'), Term('small_states', weight=5)]"
    flags = ("--start-from", "scratch", "--sweep", "own.state-power=1,2")
    own(body, "return plan.train(plan.triples(), terms)", flags=flags, before=OWN_TERM).ok()
    assert not same_weights(*(tmp_path / f"run/own/own.state-power={n}/model" for n in (1, 2)))
    for log in (tmp_path / "run").glob("steps/own-*/train.log"):
        assert float(logged(log, "train")[-1]["train_small_states"]) > 0


@pytest.mark.parametrize(
    ("model", "mention"),
    [
        ("plan.train(plan.triples(), [Term('sinkhorm', source)])", "Choose from"),
        ("plan.train(plan.triples(), [Term('sinkhorn')])", "takes a teacher"),
        ("plan.train(plan.triples(), [Term('sinkhorn', source, -1)])", "0 or more"),
        ("plan.train(plan.triples(), [])", "no term"),
        ("plan.train(plan.triples(), [Term('generation', source)])", "writes summary_en"),
        ("plan.train(plan.triples(), [Term('generation', target)])", "both_documents=True"),
        (
            "plan.train(plan.triples(both_documents=True), [Term('attention', target)])",
            "alignments",
        ),
        ("plan.train(plan.triples(), start=plan.train(plan.triples()))", "unused name"),
        ("plan.train(plan.triples(), start=plan.translator())", "plan.train or plan.teacher"),
        ("plan.train(plan.triples(), rate=1)", "epochs"),
        ("plan.train(plan.pairs('en', 'zh'))", "no pairs from en to zh"),
        ("plan.learn_vocabulary(plan.triples())", "before any teacher"),
        ("plan.triples()", "must return a model"),
    ],
)
def test_a_recipes_mistake_is_refused_before_any_step(own, tmp_path, model, mention):
    teachers = "source, target = plan.teacher(plan.source), plan.teacher(plan.target)"
    own(teachers, f"return {model}").refused("own: ", mention)
    assert not (tmp_path / "run").exists()


def test_a_zero_shot_recipe_needs_one_vocabulary_to_start_from_its_teacher(own):
    student = "return plan.train(plan.back_translated(), start=plan.teacher(plan.target))"
    own(student, zero_shot=True).refused("plan.learn_vocabulary")
    own("return plan.train(plan.triples())", zero_shot=True).refused("zero-shot")
    shared = "plan.learn_vocabulary(plan.sentence_pairs(), plan.pairs(plan.target, plan.target))"
    planned = own(shared, student, zero_shot=True, flags=("--dry-run",)).ok().out
    assert "--start-from ../target-teacher-model-" in planned
