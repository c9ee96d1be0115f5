import shutil
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

from fairseq_cls.data.dataset import network_input
from fairseq_cls.models.teacher import TeacherCache
from fairseq_cls.store.checkpoint import read_model
from support import ROOT, distil, same_weights


def computed(cache, batches):
    """Which of the batches had to be computed. Every answer must be right."""
    found = []
    for index, batch in enumerate(batches):
        compute = mock.Mock(return_value=batch * 2.0)
        assert torch.equal(cache.recall({"ids": batch}, None, compute), batch * 2.0)
        found += [index] * compute.call_count
    return found


def test_a_batch_is_known_by_its_content_and_its_shape():
    first = torch.arange(6).view(2, 3)
    batches = [first, first.view(3, 2), first.flip(0), first.clone(), first.flip(0)]
    assert computed(TeacherCache(10**6), batches) == [0, 1, 2]


@pytest.mark.parametrize("limit", ["the user's", "the disk's"])
def test_what_does_not_fit_is_computed_each_time(monkeypatch, limit):
    if limit == "the disk's":
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=400_000))
    cache = TeacherCache(100_000 if limit == "the user's" else 10**9)
    batches = [torch.full((10_000,), number) for number in range(4)]
    assert computed(cache, batches * 2) == [0, 1, 2, 3, 6, 7]


@pytest.mark.parametrize("fault", [{"side_effect": OSError}, {"return_value": 3}])
def test_a_disk_that_fills_costs_only_time(fault):
    cache, batches = TeacherCache(10**6), [torch.tensor([1]), torch.tensor([2])]
    assert computed(cache, batches[:1]) == [0]
    cache._file = mock.Mock(wraps=cache._file, write=mock.Mock(**fault))
    assert computed(cache, batches * 2) == [1, 3]


def test_kept_outputs_are_those_of_this_teacher_layer_and_precision():
    model = read_model(ROOT / "tests/stored/v1/model")
    student, plain, teacher = (model.build(*(s.dictionary for s in model.codecs)) for _ in range(3))
    batch = network_input([torch.tensor([5, 6, 7, 2])], [torch.tensor([8, 9, 2])])
    for _ in range(2):
        teacher.decoder.embed_tokens.weight.data.normal_()
        student.attach_teacher(teacher, 10**6)
        plain.attach_teacher(teacher)
        for dtype in (torch.float32, torch.float64):
            expected = plain.to(dtype).run_teacher(batch, logits=True)
            with mock.patch.object(teacher, "forward", wraps=teacher.forward) as forward:
                for layer in (None, None, 0, 0):
                    kept = student.to(dtype).run_teacher(batch, logits=True, alignment_layer=layer)
                    assert all(map(torch.equal, kept[:4], expected[:4]))
            assert forward.call_count == 2


def test_training_gives_the_same_weights_with_and_without_it(data, teacher, tmp_path):
    plugin = tmp_path / "counting.py"
    plugin.write_text(
        "from fairseq_cls.models.teacher_student import TeacherStudentModel as Model\n"
        "forward = Model.forward\n"
        "def noted(model, *args, **more):\n"
        "    print('the teacher ran\\n' * (not model.teachers), end='', flush=True)\n"
        "    return forward(model, *args, **more)\n"
        "Model.forward = noted\n"
    )
    passes = {}
    for size in (0, 4):
        flags = ("--teacher-cache-gb", size, "--batch-size", 32, "--plugin", plugin)
        outcome = distil(data, tmp_path / str(size), teacher, *flags, updates=9).ok()
        passes[size] = outcome.out.count("the teacher ran")
    assert passes == {
        0: 9 + 3,
        4: 4 + 1,
    }  # an epoch is batches of 32, 32, 8 and 3, and a validation
    assert same_weights(*(tmp_path / f"{size}/checkpoint_last.pt" for size in passes))
    distil(data, tmp_path, teacher, "--teacher-cache-gb", -1).refused("--teacher-cache-gb")
