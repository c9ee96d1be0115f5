"""The papers' other systems, and the distance between a teacher's states and a student's."""

import json
import shutil
from types import SimpleNamespace

import pytest
import torch
from scipy.spatial.distance import cosine

import samples
from fairseq_cls import Summarizer, UserError
from fairseq_cls.data.dataset import END, load_streams, network_input
from fairseq_cls.data.folder import STUDENT_ROLES, DataFolder
from fairseq_cls.store.checkpoint import read_model
from miniatures import tiny_translator
from support import (
    LANGS,
    TOY,
    cli,
    results,
    same_weights,
    train,
    trained,
    weights,
    without,
    write_jsonl,
)

RECIPES = ("ncls-ms", "mclas", "summarize-translate", "tltran")
RECIPES += ("translate-summarize", "pseudo-summary", "pivot")
UPDATES = {"ncls-ms": 100, "mclas": 130, "tltran": 20, "pseudo-summary": 200, "pivot": 220}
UPDATES |= {"target-teacher": 270, "forward-translator": 300}


@pytest.fixture(scope="module")
def learned(tmp_path_factory, demo):
    """On the demo corpus, from the quick start's teacher."""
    folder = tmp_path_factory.mktemp("baselines")
    cli("demo", "--out", folder).ok()
    run = shutil.copytree(demo.run, folder / "run")
    names = ("train", "valid", "test", "parallel")
    flags = [word for name in names for word in (f"--{name}", folder / f"{name}.jsonl")]
    flags += [word for name, n in UPDATES.items() for word in ("--set", f"{name}.max-update={n}")]
    outcome = cli("run", "monolingual", *RECIPES, *LANGS, *flags, "--max-update", 300, "--out", run)
    rows = [json.loads(line) for line in (folder / "test.jsonl").read_bytes().splitlines()]
    return SimpleNamespace(run=run, outcome=outcome.ok(), rows=rows)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_learns_the_demo_and_its_folder_stands_alone(learned, recipe, tmp_path):
    scores = results(learned.run)[recipe]["test"]
    assert scores["rouge1"]["f"] > max(0.5, 3 * scores["rouge1_by_chance"])
    model = shutil.copytree(learned.run / recipe / "model", tmp_path / "moved")
    assert not any(b"steps" in path.read_bytes() for path in model.rglob("config.json"))
    summarizer = Summarizer.load(model)
    assert (summarizer.source_lang, summarizer.target_lang) == ("zh", "en")
    documents = write_jsonl(tmp_path / "rows.jsonl", [{}, *learned.rows[:4]])
    written = (learned.run / recipe / "test.txt").read_text(encoding="utf-8").splitlines()
    assert cli("summarize", model, documents).ok().out.splitlines() == ["", *written[:4]]
    assert all(line.isascii() for line in written[:4])


def test_recipes_share_their_teachers_and_their_translator(learned):
    assert sorted(trained(learned.outcome)) == sorted(UPDATES)
    translators = [learned.run / name / "model/translator" for name in RECIPES[2:5]]
    assert same_weights(translators[0], translators[2])
    assert not same_weights(*translators[:2])
    assert same_weights(*translators[:2], tolerance=0.05)


def test_the_second_decoder_learns_too_and_is_not_exported(learned):
    (log,) = learned.run.glob("steps/ncls-ms-*/train.log")
    lines = [line for line in log.read_text().splitlines() if "| train_inner |" in line]
    last = {k: float(v) for k, v in json.loads(lines[-1].split(" | ")[3]).items() if k != "wall"}
    assert last["loss"] == pytest.approx(last["cross_entropy"] + last["companion"], abs=0.002)
    assert last["companion"] < 2.5
    assert (
        weights(learned.run / "ncls-ms/model").keys() == weights(learned.run / "ncls/model").keys()
    )


def test_mclas_cuts_each_of_its_two_summaries_to_the_limit(tmp_path):
    row = {"doc_zh": "a", "summary_zh": "b b b b b", "summary_en": "c c c c c"}
    rows = write_jsonl(tmp_path / "rows.jsonl", [row, {**row, "summary_zh": ""}])
    flags = (
        "--train",
        rows,
        "--valid",
        rows,
        *TOY,
        "--max-target-length",
        3,
        "--out",
        tmp_path / "run",
    )
    cli("run", "mclas", *LANGS, *flags, "--start-from", "scratch").ok()
    folder = DataFolder.open(*tmp_path.glob("run/steps/mclas-student-data-*"))
    stream = load_streams(folder, "train", {role: folder.codec(role) for role in STUDENT_ROLES})
    codec = folder.codec("summary")
    assert [codec.dictionary.string(stream["summary"][n]) for n in (0, 1)] == [
        "▁b ▁b <sep> ▁c ▁c",
        "<sep> ▁c ▁c",
    ]
    assert codec.decode(stream["summary"][0]) == "c c"


def test_the_pivots_translator_writes_with_its_summarizers_embeddings(learned):
    model = learned.run / "pivot/model"
    read = weights(model / "summarizer")["encoder.embed_tokens.weight"]
    for name in ("embed_tokens", "output_projection"):
        assert torch.equal(weights(model / "translator")[f"decoder.{name}.weight"], read)


def test_distances_are_those_of_each_models_mean_state(learned, tmp_path):
    def mean_state(recipe, document):
        """With no batch, and for MCLAS without the states that wrote its first summary."""
        model = read_model(learned.run / recipe / "model")
        source, target = model.codecs
        writers = ["monolingual", recipe] if recipe == "mclas" else [recipe]
        parts = [
            Summarizer.load(learned.run / n / "model").summarize([document])[0] for n in writers
        ]
        *first, last = map(target.vocabulary.split, parts)
        before = [*first[0], "<sep>"] if first else []
        batch = network_input(
            [source.ids(document)],
            [torch.tensor([*map(target.dictionary.index, before + last), END])],
        )
        network = model.build(source.dictionary, target.dictionary).eval()
        return network(**batch, features_only=True)[0][0, len(before) :].mean(dim=0).detach()

    rows, recipes = learned.rows[:2], ("monolingual", "ncls", "mclas")
    flags = ("--documents", write_jsonl(tmp_path / "rows.jsonl", rows), "--format", "json")
    systems = [f"{name}={learned.run / name / 'model'}" for name in recipes]
    outcome = cli(
        "distance", "--teacher", learned.run / "monolingual/model", "--systems", *systems, *flags
    )
    found = json.loads(outcome.ok().out)["systems"]
    for recipe in recipes:
        pairs = [
            [mean_state(name, row["doc_zh"]) for name in (recipe, "monolingual")] for row in rows
        ]
        a, b = (cosine(*pair) for pair in pairs)
        assert found[recipe]["cosine"] == pytest.approx(
            {"mean": (a + b) / 2, "sd": abs(a - b) / 2}, abs=1e-4
        )
        error = sum((ours - theirs).square().mean() for ours, theirs in pairs) / 2
        assert found[recipe]["mse"]["mean"] == pytest.approx(error.item(), abs=1e-4)


def test_a_model_writes_arabic_japanese_and_vietnamese_as_it_was_given(tmp_path):
    rows = [
        {
            f"{kind}_{code}": samples.how_to(lang)[12][f"{kind}_{lang}"]
            for kind, code in (("doc", "xx"), ("summary", "yy"))
        }
        for lang in ("ar", "ja", "vi")
    ]
    path = write_jsonl(tmp_path / "rows.jsonl", rows * 3)
    flags = ("--source-lang", "xx", "--target-lang", "yy", "--train", path, "--valid", path)
    flags += ("--start-from", "scratch", "--max-update", 80, "--set", "all.dropout=0")
    cli("run", "ncls", *flags, "--out", tmp_path / "run").ok()
    written = cli("summarize", tmp_path / "run/ncls/model", path).ok().out
    assert written.splitlines()[:3] == [row["summary_yy"] for row in rows]


def test_each_direction_takes_its_own_translator(files, records, tmp_path):
    for name, languages in {"forward": ("zh", "en"), "back": ("en", "zh")}.items():
        (tmp_path / name).mkdir()
        tiny_translator(
            "marian", tmp_path / name, records, source_lang=languages[0], target_lang=languages[1]
        )
    forward, back = (tmp_path / name / "marian" for name in ("forward", "back"))
    rows = write_jsonl(tmp_path / "rows.jsonl", without(records[:4], "doc_zh"))
    flags = (*LANGS, "--train", rows, *TOY, "--out", tmp_path / "run")

    def run(*more):
        return cli("run", "translate-summarize", "pseudo-source", *flags, *more)

    run("--translator", forward).refused("pseudo-source", forward)
    run("--translator", f"zh-en={forward}").refused("pseudo-source", "--translator en-zh=MODEL")
    run("--translator", f"fr-en={forward}").refused("zh-en or en-zh")
    run("--translator", forward, "--parallel", rows).refused("names its direction")
    cli("run", "tltran", *files.flags, "--translator", forward, "--out", tmp_path / "run").refused(
        "fine-tuned"
    )
    outcome = run("--translator", f"zh-en={forward}", "--translator", f"en-zh={back}")
    assert trained(outcome) == ["target-teacher", "pseudo-source"]
    assert "Not scored, for want of cross-lingual rows: translate-summarize" in outcome.out

    shutil.rmtree(tmp_path / "forward")
    pipeline = tmp_path / "run/translate-summarize/model"
    assert not any(str(tmp_path) in path.read_text() for path in pipeline.rglob("*.json"))
    assert len(Summarizer.load(pipeline).summarize(["北京。", ""])) == 2
    cli("run", "gen-attn", *flags, "--teacher", pipeline).refused("pipeline of two", "summarizer")
    shutil.rmtree(pipeline / "translator")
    with pytest.raises(UserError, match="translator is missing"):
        Summarizer.load(pipeline)


@pytest.mark.parametrize("criterion", ["ncls_ms", "pivot"])
def test_a_second_network_needs_its_data(data, tmp_path, criterion):
    flags = ("--criterion", criterion, "--arch", "teacher_student_tiny")
    train(data / "teacher", tmp_path, *flags).refused(f"{criterion} needs")
