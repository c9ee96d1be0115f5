"""The task, the model and the criterion under fairseq's own commands."""

import json
import shutil

import pytest
import torch

from support import (
    CROSS_ENTROPY,
    PLUGIN,
    ROOT,
    TASK,
    cli,
    distil,
    executable,
    fairseq,
    hypotheses,
    logged,
    same_weights,
    shape,
    train,
    weights,
    write_lines,
)


def generate(data, checkpoint, *flags):
    return fairseq("generate", data, *PLUGIN, *TASK, "--path", checkpoint, "--max-len-b", 5, *flags)


def edited(data, tmp_path, edit, pattern="dict.*.txt"):
    """A copy of a data folder, with `edit` applied to the lines of its dictionaries."""
    copy = shutil.copytree(data, tmp_path / "edited")
    for path in copy.glob(pattern):
        write_lines(path, edit(path.read_text(encoding="utf-8").splitlines()))
    return copy


def one_longer(lines):
    return [*lines, "extra 1"]


def reordered(lines):
    return [*lines[:-2], lines[-1], lines[-2]]


def test_the_real_executables_train_with_no_other_flag_generate_and_resume(tmp_path, data, teacher):
    own_teacher = shutil.copy(teacher, tmp_path / "teacher.pt")
    (tmp_path / "fairseq_cls").symlink_to(ROOT / "fairseq_cls")
    plugin = (data, "--user-dir", "fairseq_cls")
    command = ("fairseq-train", *plugin, "--criterion", "sinkhorn_kd", "--teacher", own_teacher)
    assert "done training" in executable(*command, cwd=tmp_path).ok().out
    resumed = executable(*command, "--max-epoch", 31, cwd=tmp_path).ok()
    assert "Loaded checkpoint checkpoints/checkpoint_last.pt" in resumed.out

    own_teacher.unlink()
    flags = (*TASK, "--path", "checkpoints/checkpoint_best.pt", "--beam", 5)
    generated = executable("fairseq-generate", *plugin, *flags, cwd=tmp_path).ok()
    assert sorted(hypotheses(generated)) == list(range(21))


def test_the_real_executable_shows_an_error_without_a_traceback(tmp_path, data):
    outcome = executable("fairseq-train", data, *PLUGIN, "--criterion", "sinkhorn_kd", cwd=tmp_path)
    outcome.refused("needs --teacher")


@pytest.mark.parametrize("solver", ["annealed", "exact"])
def test_the_log_gives_each_term(tmp_path, data, teacher, solver):
    outcome = distil(data, tmp_path, teacher, "--kd-weight", 3, "--sinkhorn-solver", solver).ok()
    for split in ("train", "valid"):
        stats = logged(outcome, split)[-1]
        loss, entropy, sinkhorn = (
            float(stats[f"{split}_{n}"]) for n in ("loss", "cross_entropy", "sinkhorn")
        )
        assert sinkhorn > 0.1
        assert loss == pytest.approx(entropy + 3 * sinkhorn, abs=0.01)
        assert (float(stats[f"{split}_marginal_error"]) == 0) == (solver == "exact")


def test_weight_zero_is_the_baseline_and_a_weight_draws_the_states_together(
    tmp_path, data, teacher
):
    flags = ("--lr", 0.01, "--warmup-updates", 1, "--validate-interval", 99, "--save-interval", 99)
    train(
        data, tmp_path / "plain", *TASK, *CROSS_ENTROPY, "--start-from", teacher, *flags, updates=20
    ).ok()
    distances = {}
    for weight in ("0", "16"):
        outcome = distil(
            data, tmp_path / weight, teacher, "--kd-weight", weight, *flags, updates=20
        )
        distances[weight] = float(logged(outcome.ok(), "valid")[-1]["valid_sinkhorn"])
    assert same_weights(
        tmp_path / "plain/checkpoint_last.pt", tmp_path / "0/checkpoint_last.pt", 1e-4
    )
    assert distances["16"] < 0.8 * distances["0"]


@pytest.mark.parametrize(
    ("flags", "same"),
    [
        ([], True),
        (["--start-from", "scratch"], False),
        (["--arch", "transformer", *shape(16)], True),
    ],
)
def test_the_student_starts_from_the_teacher_unless_told_not_to(
    tmp_path, data, teacher, flags, same
):
    distil(data, tmp_path, teacher, "--lr", 1e-9, *flags).ok()
    assert same_weights(tmp_path / "checkpoint_last.pt", teacher, 1e-6) == same


def test_a_student_may_be_deeper_than_its_teacher(tmp_path, data, teacher):
    assert "starts from scratch" in distil(data, tmp_path, teacher, "--decoder-layers", 2).ok().out
    assert "decoder.layers.1.fc1.weight" in weights(tmp_path / "checkpoint_last.pt")


def test_untied_embeddings_are_not_loaded_into_tied_ones(tmp_path, data):
    train(data / "teacher", tmp_path / "a", *TASK, "--arch", "transformer", *shape(16)).ok()
    flags = ("--start-from", tmp_path / "a/checkpoint_last.pt", "--share-all-embeddings")
    train(data, tmp_path / "b", *TASK, *flags).refused("is tied to")


def test_a_stock_checkpoint_teaches_on_a_stock_folder(tmp_path, stock):
    outcome = distil(stock.data, tmp_path, stock.checkpoint, "--eval-rouge").ok()
    assert "The student starts from the teacher's weights" in outcome.out
    assert len(hypotheses(generate(stock.data, tmp_path / "checkpoint_last.pt").ok())) == 21
    assert len(hypotheses(generate(stock.data, stock.checkpoint).ok())) == 21


def test_stock_finetuning_works_in_both_directions(tmp_path, stock):
    flags = ("--finetune-from-model", stock.checkpoint, "--lr", 1e-9)
    train(stock.data, tmp_path / "ours", *TASK, *flags).ok()
    flags = ("--finetune-from-model", tmp_path / "ours/checkpoint_last.pt", "--lr", 1e-9)
    stock_flags = ("--arch", "transformer", *shape(16), "--optimizer", "adam", "--batch-size", 8)
    train(stock.data, tmp_path / "stock", *stock_flags, *flags).ok()
    assert same_weights(tmp_path / "stock/checkpoint_last.pt", stock.checkpoint, 1e-6)


def test_a_stock_teacher_that_lost_its_dictionaries_is_checked_by_size(tmp_path, stock):
    state = torch.load(stock.checkpoint)
    state["cfg"]["task"]["data"] = "elsewhere"
    torch.save(state, moved := tmp_path / "moved.pt")
    assert "only sizes match" in distil(stock.data, tmp_path / "a", moved).ok().out
    distil(edited(stock.data, tmp_path, one_longer), tmp_path / "b", moved).refused("dict.src.txt")
    cli("export", moved, "--out", tmp_path / "model").refused("dict.*.txt")
    for dictionary in stock.data.glob("dict.*"):
        shutil.copy(dictionary, tmp_path)
    cli("export", moved, "--out", tmp_path / "model").ok()


def test_a_model_folder_teaches_as_its_checkpoint_does(tmp_path, data, teacher):
    cli("export", teacher, "--out", tmp_path / "model").ok()
    distil(data, tmp_path / "a", teacher).ok()
    distil(data, tmp_path / "b", tmp_path / "model").ok()
    assert same_weights(tmp_path / "a/checkpoint_last.pt", tmp_path / "b/checkpoint_last.pt")


def test_the_best_checkpoint_is_that_of_the_highest_rouge(tmp_path, data, teacher):
    flags = ("--best-checkpoint-metric", "rouge1", "--lr", 0.02, "--warmup-updates", 1)
    outcome = distil(data, tmp_path, teacher, *flags, "--batch-size", 16, updates=30).ok()
    scores = [float(stats["valid_rouge1"]) for stats in logged(outcome, "valid")]
    assert min(scores) < max(scores)
    assert torch.load(tmp_path / "checkpoint_best.pt")["extra_state"]["val_loss"] == max(scores)


def test_validation_rouge_is_the_score_of_the_exported_model(tmp_path, demo):
    """Batches of 7 leave a short last one, so the mean must weigh them by their rows."""
    (data,) = demo.run.glob("steps/student-data-*")
    (trained,) = demo.run.glob("steps/teacher-??????????")
    flags = (
        *TASK,
        "--start-from",
        trained / "checkpoint_best.pt",
        "--batch-size",
        7,
        "--eval-rouge",
    )
    outcome = train(data, tmp_path, *flags, "--lr", 3e-3, "--warmup-updates", 1, updates=60).ok()
    cli("export", tmp_path / "checkpoint_last.pt", "--out", tmp_path / "model").ok()
    valid, output = demo.corpus / "valid.jsonl", tmp_path / "valid.txt"
    cli("summarize", tmp_path / "model", valid, "--beam", 1, "--output", output).ok()
    scored = cli("score", "--lang", "en", "--summaries", output, "--references", valid, "--json")
    expected = 100 * json.loads(scored.ok().out)["rouge1"]["f"]
    assert 5 < expected < 95
    assert float(logged(outcome, "valid")[-1]["valid_rouge1"]) == pytest.approx(expected, abs=0.01)


def test_a_document_longer_than_a_batch_is_truncated(tmp_path, data, teacher):
    outcome = distil(data, tmp_path, teacher, "--max-tokens", 20).ok()
    assert "valid, document: 7 of 7 rows are truncated to 20 pieces" in outcome.out


@pytest.mark.parametrize("use", ["teach", "generate", "finetune", "resume"])
@pytest.mark.parametrize(
    ("edit", "mentions"),
    [(one_longer, ["has 801 entries", "with 800"]), (reordered, ["entry 798"])],
)
def test_another_dictionary_is_refused(tmp_path, data, teacher, use, edit, mentions):
    other = edited(data, tmp_path, edit)
    if use == "resume":
        shutil.copy(teacher, tmp_path / "checkpoint_last.pt")
    outcome = {
        "teach": lambda: distil(other, tmp_path, teacher),
        "generate": lambda: generate(other, teacher),
        "finetune": lambda: train(other, tmp_path, *TASK, "--finetune-from-model", teacher),
        "resume": lambda: train(other, tmp_path, *TASK),
    }[use]()
    outcome.refused("dict.doc_zh.txt", *mentions)
    assert "begin training" not in outcome.out


def test_a_stock_teachers_dictionary_is_compared_by_content(tmp_path, stock):
    other = edited(stock.data, tmp_path, reordered, "dict.tgt.txt")
    distil(other, tmp_path, stock.checkpoint).refused("dict.tgt.txt is not the dictionary")


@pytest.mark.parametrize(
    ("flags", "mentions"),
    [
        (["--arch", "teacher_student_tiny"], ["width 16", "width 128"]),
        (shape(32), ["width 16", "width 32"]),
        (["--arch", "lstm"], ["not a Transformer"]),
        (["--task", "translation"], ["needs --task cross_lingual_summarization"]),
        (["--kd-weight", "-1"], ["--kd-weight"]),
        (["--valid-subset", "dev"], ["no dev split"]),
        (["--teacher", "absent.pt"], ["absent.pt does not exist"]),
        (["--teacher", ROOT / "README.md"], ["not a whole fairseq checkpoint"]),
    ],
)
def test_bad_settings_are_refused_before_training(tmp_path, data, teacher, flags, mentions):
    assert "begin training" not in distil(data, tmp_path, teacher, *flags).refused(*mentions).out


def test_unequal_streams_are_refused(tmp_path, stock):
    copy = shutil.copytree(stock.data, tmp_path / "data")
    for suffix in ("bin", "idx"):
        shutil.copy(copy / f"test.src-tgt.tgt.{suffix}", copy / f"valid.src-tgt.tgt.{suffix}")
    distil(copy, tmp_path, stock.checkpoint).refused("src and tgt differ", "valid")


def test_generation_from_our_data_needs_no_task(data, teacher):
    outcome = fairseq("generate", data, *PLUGIN, "--path", teacher, "--max-len-b", 2)
    assert len(hypotheses(outcome.ok())) == 21


def test_fairseq_interactive_and_validate(tmp_path, data, teacher):
    lines = write_lines(tmp_path / "pieces.txt", ["北京", "北京 " * 500, "上海"])
    flags = (data, *PLUGIN, *TASK, "--path", teacher, "--input", lines, "--max-len-b", 2)
    assert len(hypotheses(fairseq("interactive", *flags).ok())) == 3
    trained = logged(distil(data, tmp_path, teacher).ok(), "valid")[-1]
    flags = (data, *PLUGIN, *TASK, "--path", tmp_path / "checkpoint_last.pt", "--batch-size", 8)
    assert f"sinkhorn {trained['valid_sinkhorn']}" in fairseq("validate", *flags).ok().out


def test_other_command_lines_are_left_alone(tmp_path, stock):
    outcome = train(stock.data, tmp_path, "--arch", "transformer_tiny", "--optimizer", "adam")
    assert "Must specify batch size" in outcome.err
