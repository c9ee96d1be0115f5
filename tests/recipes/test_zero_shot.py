"""The zero-shot recipes, and the picture of the relay."""

import json
import re
from types import SimpleNamespace

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

import cipher
from fairseq_cls import Summarizer
from fairseq_cls.inference.relay import trace_relay
from fairseq_cls.inference.translation.documents import translate_documents
from fairseq_cls.inference.translation.opening import open_translator
from support import LANGS, built, cli, results, without, write_jsonl

RECIPES = ("monolingual-target", "pseudo-source", "teach-generation", "teach-attention", "gen-attn")
ROWS = cipher.records(900, seed=2)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """A run whose training file has source-language columns that would mislead any reader."""
    folder = tmp_path_factory.mktemp("zero-shot")
    train = [{**row, "doc_zh": ["no text"], "summary_zh": 7} for row in ROWS[:800]]
    files = {
        "--train": write_jsonl(folder / "train.jsonl", train),
        "--parallel": write_jsonl(folder / "parallel.jsonl", cipher.pairs(1500, seed=3)),
    }
    flags = [*LANGS, *(word for item in files.items() for word in item), "--vocab-size", 330]
    flags += ["--max-update", 250]
    test = write_jsonl(folder / "test.jsonl", ROWS[850:])
    outcome = cli(
        "run", "monolingual-target", "gen-attn", *flags, "--test", test, "--out", folder / "run"
    ).ok()
    return SimpleNamespace(run=folder / "run", flags=flags, outcome=outcome, folder=folder)


def test_the_student_learns_from_no_cross_lingual_example(learned):
    scores = results(learned.run)
    assert scores["monolingual-target"]["test"]["rouge1"]["f"] > 0.9
    assert scores["gen-attn"]["test"]["rouge1"]["f"] > 0.85
    assert (bleu := scores["gen-attn"]["back_translation"]["bleu"])["score"] > 0.9
    assert f"held-out pairs is {100 * bleu['score']:.1f}" in learned.outcome.out
    assert "tok:zh" in bleu["signature"]
    assert "validated on back-translated documents" in learned.outcome.out
    summarizer = Summarizer.load(learned.run / "gen-attn/model")
    assert (summarizer.source_lang, summarizer.target_lang) == ("zh", "en")


def test_a_trained_translator_aligns_the_right_words(learned):
    result, right = results(learned.run)["gen-attn"], []
    data, teacher = (learned.run / "steps" / result["relay"][name] for name in ("data", "teacher"))
    for line in (data / "train_lines.txt").read_text().split()[:6]:
        options = {"split": "train", "line": int(line), "k": 4, "layer": None, "dense": False}
        example = trace_relay(data, teacher, learned.run / "gen-attn/model", **options)
        for j, i in zip(*example.alignment.nonzero(), strict=True):
            right.append(cipher.meaning(example.document[j]) in example.source[i])
    assert sum(right) > 0.7 * len(right) > 30


@pytest.mark.parametrize("beam", [1, 4])
def test_ctranslate2_back_translates_as_fairseq_does(learned, beam):
    folder, documents = str(learned.run / "gen-attn/translator"), [r["doc_en"] for r in ROWS[:100]]
    plain, fast = (
        translate_documents(open_translator(folder, "en", "zh", None, None, name), documents, beam)
        for name in ("fairseq", "ctranslate2")
    )
    assert sum(ours == theirs for ours, theirs in zip(fast, plain, strict=True)) >= 98


def test_recipes_share_one_teacher_and_one_back_translation(learned, tmp_path):
    valid = write_jsonl(tmp_path / "valid.jsonl", without(ROWS[800:805], "doc_en"))
    test = write_jsonl(tmp_path / "test.jsonl", ROWS[805:808])
    flags = (*learned.flags, "--valid", valid, "--test", test, "--max-update", 2, "--out", tmp_path)
    outcome = cli("run", *RECIPES, *flags)
    titles = built(outcome)
    trained = [title.removeprefix("Train ") for title in titles if title.startswith("Train")]
    assert trained == ["target-teacher", "translator", *RECIPES[1:]]
    assert titles.count("Back-translate 760 documents") == 1
    assert "back-translated documents" not in outcome.out + outcome.err
    assert [result["valid"]["rows"] for result in results(tmp_path).values()] == [40, 5, 5, 5, 5]

    options = ("--relay", "dense", "--generation-weight", 0.5, "--attention-layer", 1)
    redone = built(cli("run", *RECIPES[:3], "gen-attn", *flags, *options))
    assert [t for t in redone if t.startswith(("Train", "Back"))] == ["Train gen-attn"]
    cli("relay", tmp_path, "--output", tmp_path / "dense.svg").ok()
    cli("relay", tmp_path, "--split", "valid", "--output", tmp_path / "x.svg").refused("real")


def test_a_run_takes_an_existing_teacher_and_translator(learned, tmp_path):
    (translator,) = learned.run.glob("steps/translator-model-*")
    models = ("--teacher", learned.run / "monolingual-target/model", "--translator", translator)
    rows = ("--train", write_jsonl(tmp_path / "rows.jsonl", ROWS[:20]), "--max-update", 1)
    outcome = cli("run", "gen-attn", *LANGS, *rows, *models, "--out", tmp_path / "run")
    assert [title for title in built(outcome) if title.startswith("Train")] == ["Train gen-attn"]


def test_what_a_recipe_lacks_is_said_before_any_step(learned, files, teacher, tmp_path):
    def run(*arguments):
        return cli("run", *arguments, "--out", tmp_path / "run")

    run("ncls", "gen-attn", *files.flags).refused("--parallel FILE", "--translator MODEL")
    run("gen-attn", *learned.flags, "--attention-layer", 3).refused("--attention-layer", "1 to 2")
    run("gen-attn", *learned.flags, "--start-from", teacher).refused("--start-from")
    run("ncls", "gen-attn", *files.flags, "--teacher", teacher).refused("two commands")
    test = write_jsonl(tmp_path / "test.jsonl", without(ROWS[:3], "doc_zh"))
    run("gen-attn", *learned.flags, "--test", test).refused(test, "no column doc_zh")
    assert not (tmp_path / "run").exists()


def square_font(path, characters):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in ((0, 800), (800, 800), (800, 0)):
        pen.lineTo(corner)
    pen.closePath()
    font, names = FontBuilder(1000, isTTF=True), [".notdef", "square"]
    font.setupGlyphOrder(names)
    font.setupCharacterMap(dict.fromkeys(map(ord, characters), "square"))
    font.setupGlyf(dict.fromkeys(names, pen.glyph()))
    font.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Squares", "styleName": "Regular", "psName": "Squares"})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    return path


def test_the_picture_draws_chinese_with_a_font_that_has_it(learned, tmp_path, monkeypatch):
    def draw(name, *flags):
        return cli("relay", learned.run, "--line", 2, "--output", tmp_path / name, *flags)

    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    draw("relay.png").refused("No installed font", "--font", ".svg")
    draw("relay.svg").ok()
    texts = re.findall(r">([^<>]+)</text>", (tmp_path / "relay.svg").read_text(encoding="utf-8"))
    (stored,) = learned.run.glob("steps/pseudo-sources-*/train.jsonl")
    pseudo_source = json.loads(stored.read_bytes().splitlines()[1])[0]
    assert "".join(texts).count(pseudo_source) == 3
    assert [text[:2] for text in texts if "darkest" in text] == ["1.", "2.", "3.", "4."]

    font = square_font(tmp_path / "squares.ttf", cipher.CHARACTERS + "。")
    draw("relay.png", "--font", font).ok()
    assert (tmp_path / "relay.png").read_bytes().startswith(b"\x89PNG")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [__file__, str(font)])
    draw("relay.pdf").ok()
    assert b"Squares" in (tmp_path / "relay.pdf").read_bytes()

    draw("relay.png", "--font", __file__).refused("not a font")
    draw("relay.png", "--line", 9999).refused("--line 800")
    draw("relay.png", "--recipe", "ncls").refused("gen-attn")
    draw("relay.jpeg").refused(".png")
