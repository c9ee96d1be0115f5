"""Each test fails without its patch."""

import numpy as np
import pytest
import torch
from fairseq.data import ListDataset

from fairseq_cls.data.codec import Codec
from fairseq_cls.data.dataset import SummaryDataset, Truncated
from fairseq_cls.text.vocabulary import SPECIALS, Vocabulary
from support import PLUGIN, TASK, cli, executable, fairseq, hypotheses


@pytest.mark.parametrize("rows", [1, 7, 8, 21, 1951])
@pytest.mark.parametrize("limit", [{"max_tokens": 100}, {"max_sentences": 16}])
def test_no_row_is_dropped_with_the_last_batch(rows, limit):
    sizes = np.random.default_rng(0).integers(1, 10, rows)
    codec = Codec("en", Vocabulary(SPECIALS), 10)
    dataset = SummaryDataset(
        {"document": Truncated(ListDataset([None] * rows, sizes), codec)}, seed=1
    )
    batches = dataset.batch_by_size(
        dataset.ordered_indices(), required_batch_size_multiple=8, **limit
    )
    assert sorted(np.concatenate(batches)) == list(range(rows))


def test_a_checkpoint_loads_in_a_new_process_and_logging_is_left_alone(teacher):
    program = (
        "import logging, pathlib, sys; from fairseq_cls import Summarizer;"
        "from fairseq_cls.store.checkpoint import read_model;"
        "model = read_model(pathlib.Path(sys.argv[1]));"
        "print(model.width, logging.root.level, logging.root.handlers)"
    )
    assert executable("python", "-c", program, teacher) == (0, "16 30 []\n", "")


@pytest.mark.parametrize(
    "package", ["criterions", "tasks", "recipes.plan", "store.folder", "inference.relay"]
)
def test_no_way_into_the_package_turns_debug_logging_on(package):
    program = f"import logging, fairseq_cls.{package}; print(logging.root.level)"
    assert executable("python", "-c", program) == (0, "30\n", "")


def test_importing_the_plugin_leaves_a_programs_handling_of_errors_alone():
    program = "import sys, fairseq_cls.tasks; print(sys.excepthook is sys.__excepthook__)"
    assert executable("python", "-c", program) == (0, "True\n", "")


def test_only_our_task_gets_our_trainer():
    from fairseq.tasks.translation import TranslationTask
    from fairseq.trainer import Trainer

    from fairseq_cls.patches import trainer
    from fairseq_cls.tasks.summarization import SummarizationTask

    for task, expected in ((SummarizationTask, trainer.Trainer), (TranslationTask, Trainer)):
        assert type(Trainer.__new__(Trainer, None, object.__new__(task))) is expected


@pytest.mark.parametrize("size", [1, 2, 3])
def test_no_ngram_is_repeated(data, teacher, size):
    def repeats(*flags):
        lengths = ("--min-len", 12, "--max-len-b", 12, "--gen-subset", "valid")
        outcome = fairseq(
            "generate", data / "teacher", *PLUGIN, *TASK, "--path", teacher, *lengths, *flags
        )
        rows = [text.split() for text in hypotheses(outcome.ok()).values()]
        assert {len(row) for row in rows} == {12}
        return any(
            len({tuple(row[i : i + size]) for i in range(13 - size)}) < 13 - size for row in rows
        )

    assert repeats("--no-repeat-ngram-size", size + 1)
    assert not repeats("--no-repeat-ngram-size", size)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_checkpoint_cannot_run_code(tmp_path):
    torch.save({"model": Touches(tmp_path / "touched")}, tmp_path / "bad.pt")
    cli("export", tmp_path / "bad.pt", "--out", tmp_path / "model").refused("could run code")
    assert not (tmp_path / "touched").exists()
