"""fairseq-cls backtranslate, and its data under fairseq-train --criterion gen_attn_teach."""

import json
import shutil
from argparse import Namespace
from types import SimpleNamespace

import pytest
import torch
from fairseq import options, tasks
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

import cipher
import fairseq_cls.tasks  # noqa: F401
from fairseq_cls.losses import relay_attention
from fairseq_cls.runs import chunks
from fairseq_cls.stages import translator as translators
from support import (
    CROSS_ENTROPY,
    LANGS,
    PLUGIN,
    TASK,
    cli,
    fairseq,
    hypotheses,
    logged,
    shape,
    snapshot,
    train,
    without,
    write_jsonl,
    write_lines,
)

ROWS = cipher.records(60, seed=1)


def backtranslate(rows, out, *flags, oracle=None):
    """With the oracle in the place of a Hugging Face model."""
    path = write_jsonl(out.parent / "train.jsonl", rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(translators, "open_translator", lambda *_: oracle or cipher.Oracle())
        sources = ("--train", path, "--translator", "oracle", "--vocab-size", 310)
        return cli("backtranslate", *LANGS, *sources, "--out", out, *flags)


def pseudo_sources(data):
    lines = [line for path in data.glob("*.jsonl") for line in path.read_bytes().splitlines()]
    return sorted(map(json.loads, lines), key=lambda row: row["line"])


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("back-translated")
    test = write_jsonl(folder / "test.jsonl", without(ROWS[:5], "doc_en"))
    flags = ("--relay", "dense", "--test", test)
    outcome = backtranslate(without(ROWS, "doc_zh"), folder / "data", *flags).ok()
    train(folder / "data/teacher", folder, *TASK, *CROSS_ENTROPY, *shape(16, layers=2)).ok()
    teacher = folder / "checkpoint_best.pt"
    return SimpleNamespace(data=folder / "data", teacher=teacher, outcome=outcome)


def teach(made, save_dir, *flags, data=None):
    criterion = ("--criterion", "gen_attn_teach", "--teacher", made.teacher)
    return train(data or made.data, save_dir, *criterion, *flags)


def set_up(made, *flags, data=None):
    """What fairseq-train builds, in this process."""
    words = (data or made.data, "--criterion", "gen_attn_teach", "--teacher", made.teacher, *flags)
    args = options.parse_args_and_arch(options.get_training_parser(), list(map(str, words)))
    cfg = convert_namespace_to_omegaconf(args)
    torch.manual_seed(0)
    task = tasks.setup_task(cfg.task)
    model, criterion = task.build_model(cfg.model), task.build_criterion(cfg.criterion)
    task.load_dataset("train")
    batches = task.get_batch_iterator(task.dataset("train"), max_sentences=7, seed=3)
    batches = list(batches.next_epoch_itr(shuffle=True))
    return Namespace(task=task, model=model, criterion=criterion, batches=batches)


def test_it_stores_whole_pseudo_sources_and_says_what_validates(made):
    assert [row["doc_zh"] for row in pseudo_sources(made.data)] == [row["doc_zh"] for row in ROWS]
    assert "validated on back-translated documents" in made.outcome.out
    assert [path.name for path in made.data.parent.glob("data*")] == ["data"]


@pytest.mark.parametrize("relay", ["top", "dense"])
@pytest.mark.parametrize("limit", [64, 7])
def test_alignments_survive_truncation_batching_shuffling_and_other_pieces(made, relay, limit):
    built = set_up(made, "--relay", relay, "--max-source-positions", limit)
    words = [built.task.folder.codec(role).dictionary for role in ("teacher_document", "document")]
    assert torch.cat([batch["id"] for batch in built.batches]).tolist() != list(range(57))
    linked = real = 0
    for batch in built.batches:
        documents, sources = batch["teacher_input"]["src_tokens"], batch["net_input"]["src_tokens"]
        if relay == "top":
            links = batch["teacher_links"][:, :, None] == torch.arange(sources.size(1))
        else:
            links = batch["teacher_links"] > 0
        for row, j, i in links.nonzero().tolist():
            ours, theirs = words[0][documents[row, j]], words[1][sources[row, i]]
            assert not ours.startswith("<") and not theirs.startswith("<")
            if ours != "▁":
                assert cipher.meaning(ours) in theirs
        linked += links.any(dim=2).sum()
        real += (batch["teacher_input"]["src_lengths"] - 1).sum()
    assert linked == real if limit == 64 else real / 2 < linked < real


def test_the_attention_loss_alone_moves_the_student_and_never_the_teacher(made):
    built = set_up(made, "--generation-weight", 0, "--relay-k", 1, "--dropout", 0, *shape(32))
    model, batch = built.model.train(), built.batches[0]
    before = {
        name: weight.clone()
        for name, weight in model.teachers["teacher"].network.state_dict().items()
    }
    teacher = model.run_teacher(batch["teacher_input"])
    length = batch["net_input"]["src_tokens"].size(1)
    target = relay_attention(teacher.attention, batch["teacher_links"], length, k=1)[teacher.mask]

    def mass_on_target():
        attention = model(**batch["net_input"])[1]["attn"][0][teacher.mask]
        return (attention * target).sum(dim=1).mean()

    assert mass_on_target() < 0.3
    optimizer = torch.optim.Adam([*model.parameters(), *built.criterion.parameters()], lr=3e-3)
    for _ in range(150):
        optimizer.zero_grad()
        built.criterion(model, batch)[0].backward()
        optimizer.step()
    assert mass_on_target() > 0.9
    assert not model.teachers["teacher"].network.training
    assert all(weight.grad is None for weight in model.teachers["teacher"].network.parameters())
    assert all(
        torch.equal(before[name], now)
        for name, now in model.teachers["teacher"].network.state_dict().items()
    )


@pytest.mark.parametrize(
    ("flags", "weight", "layer", "k"),
    [
        ((), 0.3, 1, 4),
        (("--generation-weight", 0.8, "--attention-layer", 1, "--relay-k", 2), 0.8, 0, 2),
        (("--teach", "generation"), 1, 1, 4),
        (("--teach", "attention", "--label-smoothing", 0), 0.3, 1, 4),
    ],
)
def test_a_batch_costs_what_the_formula_gives_for_its_rows_alone(made, flags, weight, layer, k):
    built, plain = set_up(made, *flags), set_up(made).task.dataset("train")
    model, ids, expected = built.model.eval(), [0, 1, 2, 3], 0
    for index in ids:
        row = plain.collater([plain[index]])
        logits, student = model(**row["net_input"], alignment_layer=layer)
        soft, teacher = model.teachers["teacher"].network(
            **row["teacher_input"], alignment_layer=layer
        )
        wanted = row["target"][0] if "attention" in flags else soft[0].softmax(dim=-1)
        expected += weight * torch.nn.functional.cross_entropy(logits[0], wanted, reduction="sum")
        attention = student["attn"][0]
        target = relay_attention(teacher["attn"][0], row["teacher_links"], attention.size(2), k)
        expected += (1 - weight) * (attention - target).square().sum(dim=2).sqrt().sum()
    loss, size, _ = built.criterion(model, batch := plain.collater([plain[i] for i in ids]))
    assert (loss.item(), size) == (pytest.approx(expected.item(), rel=1e-5), batch["ntokens"])


def test_one_command_gives_a_student_the_terms_of_both_criteria(made, tmp_path):
    def loss(criterion, *flags):
        built = set_up(made, "--criterion", criterion, *flags)
        return built.criterion(built.model.eval(), built.batches[0])[0].item()

    terms = ("--terms", "generation=0.3", "attention=0.7", "cross_entropy", "sinkhorn=2")
    both = loss("gen_attn_teach", "--relay-k", 2) + loss("sinkhorn_kd", "--kd-weight", 2)
    assert loss("sum_of_terms", *terms, "--relay-k", 2) == pytest.approx(both, rel=1e-6)
    named = [f"{term}@{made.teacher}" if "cross" not in term else term for term in terms[1:]]
    assert loss("sum_of_terms", "--terms", *named, "--relay-k", 2) == pytest.approx(both, rel=1e-6)

    flags = ("--criterion", "sum_of_terms", "--teacher", made.teacher)
    for updates in (2, 3):
        outcome = train(made.data, tmp_path, *flags, *terms, updates=updates).ok()
    assert "@ 2 updates" in outcome.out
    assert {"train_generation", "train_attention", "train_sinkhorn"} < {
        *logged(outcome, "train")[-1]
    }
    cli("export", tmp_path / "checkpoint_last.pt", "--out", tmp_path / "model").ok()


@pytest.mark.parametrize(
    ("terms", "mention"),
    [
        ((), "needs --terms"),
        (("--terms", "entropy"), "Choose from"),
        (("--terms", "cross_entropy=much"), "0 or more"),
        (("--terms", "cross_entropy@teacher.pt"), "leave out the @"),
        (("--terms", "sinkhorn@absent.pt"), "absent.pt"),
        (("--terms", "sinkhorn"), "needs --teacher"),
    ],
)
def test_bad_terms_are_refused(made, tmp_path, terms, mention):
    train(made.data, tmp_path, "--criterion", "sum_of_terms", *shape(16), *terms).refused(mention)


@pytest.mark.parametrize("flags", [(), ("--relay", "dense", "--max-target-positions", 2)])
def test_stock_fairseq_trains_and_generates(made, tmp_path, flags):
    outcome = teach(made, tmp_path, *flags).ok()
    assert "WARNING | fairseq_cls.tasks" not in outcome.out
    log = {name: float(value) for name, value in logged(outcome, "train")[-1].items()}
    total = 0.3 * log["train_generation"] + 0.7 * log["train_attention"]
    assert log["train_loss"] == pytest.approx(total, abs=0.002)
    assert 0 < log["train_kl"] < log["train_generation"]
    checkpoint = ("--path", tmp_path / "checkpoint_best.pt", "--max-len-b", 1)
    assert len(hypotheses(fairseq("generate", made.data, *PLUGIN, *checkpoint).ok())) == 5


def test_faulty_translations_are_reported_by_line_and_still_train(made, tmp_path):
    rows = [dict(row) for row in ROWS]
    rows[2]["doc_en"], rows[6]["doc_en"], rows[8]["summary_en"] = "Silence.", "Forever.", ""
    outcome = backtranslate(rows, tmp_path / "data", "--teacher", made.teacher).ok()
    assert "1 empty (at line 3), 1 runaway (at line 7)" in outcome.out
    assert "do not use: 1 (at line 9)" in outcome.err
    stored = {row["line"]: row["doc_zh"] for row in pseudo_sources(tmp_path / "data")}
    expected = {line: row["doc_zh"] for line, row in enumerate(ROWS, 1) if line != 9}
    assert stored == {**expected, 3: "", 7: "天" * 8}
    built = set_up(made, data=tmp_path / "data")
    assert all(built.criterion(built.model, batch)[0].isfinite() for batch in built.batches)


def test_it_resumes_where_it_stopped(tmp_path, monkeypatch):
    class Interrupted(cipher.Oracle):
        def generate(self, *arguments):
            if len(self.asked) > 50:
                raise KeyboardInterrupt
            return super().generate(*arguments)

    monkeypatch.setattr(chunks, "CHUNK", 10)
    assert backtranslate(ROWS, tmp_path / "data", oracle=Interrupted()).code == 130
    assert not (tmp_path / "data").exists()
    resumed, whole = cipher.Oracle(), cipher.Oracle()
    assert "20 of 57 were done before" in backtranslate(ROWS, tmp_path / "data", oracle=resumed).err
    backtranslate(ROWS, tmp_path / "whole", oracle=whole).ok()
    assert resumed.asked == whole.asked[-len(resumed.asked) :] != whole.asked
    assert snapshot(tmp_path / "data") == snapshot(tmp_path / "whole")
    backtranslate(ROWS, tmp_path / "data").refused("--overwrite")


@pytest.mark.parametrize("kind", ["column", "file saved by Windows"])
def test_own_translations_are_kept_and_only_aligned(made, tmp_path, kind):
    oracle, path = cipher.Oracle(), tmp_path / "train.jsonl"
    if kind != "column":
        path = tmp_path / "mine.txt"
        path.write_text("".join(f"{row['doc_zh']}\r\n" for row in ROWS) + "\r\n", "utf-16")
    backtranslate(ROWS, tmp_path / "data", "--translations", path, oracle=oracle).ok()
    assert oracle.asked == []
    for name in ("train.alignment.bin", "train.doc_zh-summary_en.doc_zh.bin"):
        assert (tmp_path / "data" / name).read_bytes() == (made.data / name).read_bytes()


def test_bad_input_is_refused_before_any_step(tmp_path, files, teacher):
    out, short = tmp_path / "data", write_lines(tmp_path / "short.txt", ["桥"] * 59)
    backtranslate(ROWS, out, "--translations", short).refused(short, "59 lines", "60 rows")
    backtranslate(without(ROWS, "doc_en"), out).refused("no column doc_en", "--column")
    own = ("--translations", tmp_path / "train.jsonl")
    backtranslate(without(ROWS, "doc_zh"), out, *own).refused("--column doc_zh=NAME")
    backtranslate(ROWS, out, "--teacher", teacher).refused(teacher, "writes zh, not en")
    command = ("backtranslate", *files.flags, "--out", out)
    cli(*command).refused("--parallel FILE", "--translator MODEL")
    cli(*command, "--parallel", files.train).refused("no column en", "--column en=")
    cli(*command, "--translator", teacher).refused("translates zh to zh", "en to zh")
    cli(*command, "--translator", "gone.pt").refused("gone.pt does not exist")
    assert list(tmp_path.glob("data*")) == []


@pytest.mark.parametrize("fault", ["missing", "rows", "order", "cut"])
def test_alignments_that_do_not_fit_are_refused_before_training(made, tmp_path, fault):
    data = shutil.copytree(made.data, tmp_path / "data")
    stream = data / "train.alignment.bin"
    if fault == "missing":
        stream.unlink()
    elif fault == "cut":
        stream.write_bytes(stream.read_bytes()[:400])
    else:
        backtranslate(ROWS[::-1] if fault == "order" else ROWS[:40], tmp_path / "other").ok()
        for path in tmp_path.glob("other/train.alignment.*"):
            shutil.copy(path, data)
    causes = {"missing": "missing", "rows": "38 rows", "order": "made for", "cut": "damaged"}
    teach(made, tmp_path / "saved", data=data).refused(stream, causes[fault], "backtranslate")
    assert list(tmp_path.glob("saved/*.pt")) == []


def test_a_teacher_or_a_setting_that_does_not_fit_is_refused(made, data, teacher, tmp_path):
    teach(made, tmp_path, "--teacher", teacher).refused(teacher, "entries", "backtranslate")
    renamed = shutil.copytree(made.data, tmp_path / "data")
    words = (renamed / "dict.summary_en.txt").read_text(encoding="utf-8").splitlines()
    write_lines(renamed / "dict.summary_en.txt", [*words[:-2], words[-1], words[-2]])
    teach(made, tmp_path, data=renamed).refused("dict.summary_en.txt is not the dictionary")
    teach(made, tmp_path, "--teacher", teacher, data=data).refused("summary_zh", "same summaries")
    teach(made, tmp_path, "--attention-layer", 3).refused("--attention-layer", "1 to 2")
    teach(made, tmp_path, "--generation-weight", 1.5).refused("--generation-weight", "0 to 1")
