"""Overrides, sweeps, seeds, dry runs, several files, and a user's own recipe."""

import json
import shlex
import shutil
import statistics

import pytest

from fairseq_cls.recipes.registry import _RECIPES
from fairseq_cls.stages.overrides import with_changes
from miniatures import tiny_encoder
from support import (
    LANGS,
    ROOT,
    TOY,
    built,
    cli,
    executable,
    results,
    same_weights,
    trained,
    without,
    write_jsonl,
    write_lines,
)

EVERY_RECIPE = tuple(_RECIPES)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sweeps") / "it's a run"


@pytest.fixture
def run(folder, files):
    """All in one folder, so that the tests share a teacher."""
    return lambda *arguments: cli("run", *arguments, *files.flags, *TOY, "--out", folder)


def planned(outcome):
    """A dry run's training flags, as a list of dicts for each step's name."""
    steps, lines = {}, outcome.ok().out.splitlines()
    for number, line in enumerate(lines):
        if line.startswith("fairseq-train"):
            name = lines[number - 2].partition("] Train ")[2].partition(":")[0]
            flags = (part.partition(" ") for part in " ".join(shlex.split(line)).split(" --")[1:])
            steps.setdefault(name, []).append({flag: value for flag, _, value in flags})
    return steps


def test_a_change_keeps_its_flags_place():
    changes = {"lr": "-1", "fp16": "True", "tied": "false", "absent": "false"}
    found = with_changes(["data", "--lr", 3, "--tied", "--seed", 1], changes)
    assert found == ["data", "--lr", "-1", "--seed", "1", "--fp16"]


def test_a_dry_run_prints_the_commands_that_then_run(files, parallel, tmp_path):
    flags = (
        "sinkhorn",
        "tltran",
        "gen-attn",
        *files.flags,
        *parallel,
        *TOY,
        "--out",
        tmp_path / "a b",
    )
    printed = cli("run", *flags, "--dry-run").ok().out
    assert not (tmp_path / "a b").exists()
    expected = {}
    for line in printed.splitlines():
        if line.startswith("# in "):
            commands = expected.setdefault(line.removeprefix("# in "), [])
        elif not line.startswith("#"):
            commands.append(f"$ {line}")
    cli("run", *flags).ok()
    ran = {
        str(log.parent): [line for line in log.read_text().splitlines() if line.startswith("$ ")]
        for log in (tmp_path / "a b").glob("steps/*/*.log")
    }
    assert ran == expected
    assert len(ran) == 7

    (step,) = (tmp_path / "a b").glob("steps/tltran-??????????")
    (again := step.with_name("again")).mkdir()
    executable(*shlex.split(expected[str(step)][0])[1:], cwd=again).ok()
    assert same_weights(again / "checkpoint_last.pt", step / "checkpoint_last.pt")


def test_an_override_reaches_its_step_or_its_group(files, parallel, tmp_path):
    changes = ["gen-attn.lr=4", "student.lr=3", "all.lr=1", "translator.lr=2"]
    changes += ["ncls.max-update=150", "teacher.--batch_size=5", "sinkhorn.adam-betas=(0.8, 0.9)"]
    flags = [word for change in changes for word in ("--set", change)]
    recipes = ("ncls", "sinkhorn", "gen-attn", "translate-summarize")
    steps = planned(
        cli(
            "run", *recipes, *files.flags, *parallel, *flags, "--out", tmp_path / "run", "--dry-run"
        )
    )
    rates = {name: each["lr"] for name, (each,) in steps.items()}
    assert rates == {
        **{"teacher": "1", "target-teacher": "1", "translator": "2", "forward-translator": "2"},
        **{"ncls": "3", "sinkhorn": "3", "gen-attn": "4"},
    }
    assert (steps["ncls"][0]["warmup-updates"], steps["ncls"][0]["total-num-update"]) == (
        "10",
        "150",
    )
    assert steps["target-teacher"][0]["batch-size"] == "5"
    assert steps["sinkhorn"][0]["adam-betas"] == "(0.8, 0.9)"


def test_the_papers_presets_hold_the_published_settings(files, parallel, tmp_path):
    def plan(*flags):
        return planned(
            cli("run", *flags, *files.flags, *parallel, "--out", tmp_path / "run", "--dry-run")
        )

    bert = tiny_encoder("bert", tmp_path / "bert", ["a"])
    (student,) = plan("sinkhorn", "--preset", "nguyen-luu", "--backbone", bert)["sinkhorn"]
    published = {"lr": "0.00126", "encoder-lr": "1.26e-5", "warmup-updates": "25000"}
    published |= {"update-freq": "5", "dropout": "0.1", "kd-weight": "1.0", "kd-scale": "summary"}
    assert published.items() < student.items()
    (student,) = plan("gen-attn", "--preset", "duan")["gen-attn"]
    published = {"arch": "transformer", "lr": "0.0005", "warmup-updates": "4000", "dropout": "0.3"}
    published |= {"max-tokens": "4500", "generation-weight": "0.3", "relay-k": "4"}
    assert published.items() < student.items()
    assert not {"share-decoder-input-output-embed", "batch-size"} & student.keys()


def test_a_sweep_trains_only_what_it_changes_and_averages_over_seeds(run, folder):
    flags = ("--sweep", "kd-distance=max-mse,sinkhorn", "--seeds", 1, 2, "--set", "teacher.seed=1")
    outcome = run("monolingual", "ncls", "sinkhorn", *flags)
    assert [name for name in trained(outcome) if name != "teacher"].count("sinkhorn") == 4
    assert trained(outcome).count("ncls") == 2
    assert len(list(folder.glob("steps/teacher-model-*"))) == 1
    names = [f"sinkhorn/kd-distance=max-mse,seed={seed}" for seed in (1, 2)]
    scores = results(folder)
    assert {"monolingual", "ncls/seed=2", *names} <= scores.keys()
    assert not same_weights(*(folder / name / "model" for name in names))
    assert not same_weights(
        folder / names[0] / "model", folder / "sinkhorn/kd-distance=sinkhorn,seed=1/model"
    )
    assert scores[names[1]]["swept"] == {"kd-distance": "max-mse", "seed": "2"}
    means = json.loads((folder / "results.json").read_bytes())["over_seeds"]
    assert means["sinkhorn/kd-distance=max-mse"]["of"] == names
    assert "±" in outcome.out


def test_the_mean_and_the_spread_are_those_of_the_seeds_scores(demo, tmp_path):
    """One strong update from a model that has learned leaves each seed a score of its own."""
    cli("demo", "--out", tmp_path).ok()
    rows = ("--train", tmp_path / "test.jsonl", "--valid", tmp_path / "valid.jsonl")
    flags = (
        "--start-from",
        demo.model,
        "--max-update",
        2,
        "--set",
        "ncls.lr=0.01",
        "--seeds",
        "1,2,3",
    )
    outcome = cli("run", "ncls", *LANGS, *rows, *flags, "--out", tmp_path / "run").ok()
    values = [result["valid"]["rouge2"]["f"] for result in results(tmp_path / "run").values()]
    assert len(set(values)) == 3
    assert (
        f"{100 * statistics.mean(values):.2f} ± {100 * statistics.stdev(values):.2f}" in outcome.out
    )


def test_the_number_of_triples_and_the_search_can_be_swept(run, folder):
    outcome = run("ncls", "--sweep", "triples=5,9", "--sweep", "decoding.max-length=1,3")
    assert trained(outcome).count("ncls") == 2
    name = "ncls/triples=9,decoding.max-length=1"
    assert results(folder)[name]["training_rows"] == 9
    assert (
        json.loads((folder / name / "model/config.json").read_bytes())["decoding"]["max_length"]
        == 1
    )
    assert all(" " not in line for line in (folder / name / "test.txt").read_text().splitlines())


def test_a_bad_override_is_refused_before_any_step(files, tmp_path):
    def run(*flags):
        return cli("run", "ncls", "sinkhorn", *files.flags, "--out", tmp_path / "run", *flags)

    run("--set", "lr=1").refused("all.lr", "kd-weight")
    run("--set", "teacher.lr").refused("NAME=VALUE")
    run("--set", "techer.lr=1").refused("techer", "teacher")
    run("--set", "teacher.learning-rate=1").refused("--learning-rate")
    run("--set", "all.dropout=lots").refused("--dropout")
    run("--set", "all.max-update=1e3").refused("whole number")
    run("--set", "student.kd-scale=summary").refused("ncls", "--kd-scale")
    run("--set", "decoding.bean=2").refused("decoding.bean", "beam")
    run("--set", "decoding.beam=0").refused("decoding.beam is 0")
    run("--sweep", "kd-weight=1,-1").refused("out of range")
    run("--sweep", "kd-weight=1,").refused("empty value")
    run("--sweep", "relay-k=1,2").refused("relay-k changes none")
    run("--sweep", "triples=5,500").refused("--triples is 500")
    run("--seeds", "one").refused("--seed")
    run("--test", f"a={files.test}", "--test", f"a={files.valid}").refused("Two test sets")
    run("--protocol", "duc=duc2004").refused("--test duc=FILE")
    assert not (tmp_path / "run").exists()


def test_a_further_test_set_has_its_own_references_and_protocol(run, folder, records, tmp_path):
    run("ncls").ok()
    written = (folder / "ncls/test.txt").read_text(encoding="utf-8").splitlines()
    rows = [{**row, "summary_en_2": "zzz"} for row in records[82:85]]
    first = (
        "--test",
        f"duc={write_jsonl(tmp_path / 'x=y.jsonl', rows)}",
        "--protocol",
        "duc=duc2004",
    )
    outcome = run("ncls", *first)
    assert built(outcome) == [
        "Summarize 3 test.duc documents with ncls",
        "Write the trivial baselines for test.duc",
    ]
    assert "recall for test.duc" in outcome.out
    assert (folder / "ncls/test.duc.txt").read_text(encoding="utf-8").splitlines() == written[:3]

    run("ncls", "--test", f"other={tmp_path / 'x=y.jsonl'}").ok()
    result = results(folder)["ncls"]
    assert [result[split]["references"] for split in ("test", "test.duc")] == [1, 2]
    assert ["bytes:75" in result[s]["signature"] for s in ("test.duc", "test.other")] == [
        True,
        False,
    ]
    run("ncls", "--seed", 3, "--set", "teacher.seed=1").ok()
    assert "test.duc" not in results(folder)["ncls"]
    assert not (folder / "ncls/test.duc.txt").exists()


def test_each_step_takes_the_rows_of_several_files_that_have_its_columns(
    records, parallel, tmp_path
):
    chinese = write_jsonl(tmp_path / "zh.jsonl", without(records[:20], "doc_en", "summary_en"))
    triples = write_jsonl(tmp_path / "triples.jsonl", without(records[20:27], "doc_en"))
    for column in ("doc_en", "summary_en"):
        write_lines(tmp_path / f"en.{column}", (row[column] for row in records[30:41]))
    valid = write_jsonl(tmp_path / "valid.jsonl", records[50:53])
    files = ("--train", tmp_path / "en", "--train", chinese, "--train", triples, "--valid", valid)
    recipes = ("monolingual", "ncls", "monolingual-target", "pseudo-summary")
    outcome = cli("run", *recipes, *LANGS, *files, *parallel, *TOY, "--out", tmp_path / "run").ok()
    assert [result["training_rows"] for result in results(tmp_path / "run").values()] == [
        27,
        7,
        11,
        27,
    ]
    assert f"{chinese} (from line 12) + {triples} (from line 32)" in outcome.err
    (lines,) = (tmp_path / "run").glob("steps/student-data-*/train_lines.txt")
    assert lines.read_text().split() == list(map(str, range(32, 39)))


NEEDS = {
    "summary_zh": {
        "monolingual",
        "ncls",
        "ncls-ms",
        "mclas",
        "sinkhorn",
        "summarize-translate",
        "tltran",
    },
    "doc_en": {name for name in EVERY_RECIPE if _RECIPES[name].zero_shot},
}
NEEDS["doc_zh"] = NEEDS["summary_zh"] | {"pseudo-summary"}
NEEDS["summary_en"] = set(EVERY_RECIPE) - {"combined", "monolingual", "summarize-translate"}
NEEDS["--parallel"] = set(EVERY_RECIPE) - {
    "combined",
    "monolingual",
    "ncls",
    "ncls-ms",
    "mclas",
    "sinkhorn",
    "monolingual-target",
}


@pytest.mark.parametrize("missing", NEEDS)
def test_a_recipe_says_what_it_lacks_and_asks_for_no_more(
    missing, files, records, parallel, tmp_path
):
    train = write_jsonl(tmp_path / "train.jsonl", without(records, missing))
    flags = (*LANGS, "--train", train, "--valid", files.valid, "--out", tmp_path / "run")
    flags += parallel * (missing != "--parallel")
    able = [name for name in EVERY_RECIPE if name not in NEEDS[missing]]
    cli("run", *able, *flags, "--dry-run").ok()
    for name in NEEDS[missing]:
        cli("run", *able, name, *flags).refused(missing)
    assert not (tmp_path / "run").exists()


def test_a_loss_and_a_recipe_from_outside_the_package(run, folder, files, tmp_path):
    plugin = shutil.copy(ROOT / "examples/own_recipe.py", tmp_path / "my loss.py")
    flags = ("ncls", "mean-l1", "--plugin", plugin, "--sweep", "mean-l1.l1-weight=0,9")
    run(*flags).ok()
    models = [folder / f"mean-l1/mean-l1.l1-weight={weight}/model" for weight in (0, 9)]
    assert same_weights(models[0], folder / "ncls/model")
    assert not same_weights(*models)
    assert all('"valid_l1"' in log.read_text() for log in folder.glob("steps/mean-l1-*/train.log"))

    plugin.write_text(plugin.read_text().replace("gap.abs()", "gap.square()"))
    outcome = executable(
        "fairseq-cls",
        "run",
        *flags,
        *files.flags,
        "--preset=tiny",
        *TOY,
        "--out",
        folder,
        "--dry-run",
    )
    pending = [
        line for line in outcome.ok().out.splitlines() if "Train" in line and "before" not in line
    ]
    assert [line.partition("] ")[2] for line in pending] == ["Train mean-l1: 2 updates"] * 2
    assert "DEBUG" not in outcome.err
    run("ncls", "--plugin", tmp_path / "absent.py").refused("absent.py")
    clash = ["from fairseq_cls.recipes import recipe", "recipe('ncls')(print)"]
    run("ncls", "--plugin", write_lines(tmp_path / "clash.py", clash)).refused("'ncls'", "unused")
