"""The model wrapper, the batches and the criterion, in this process."""

from argparse import Namespace
from contextlib import ExitStack
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from fairseq.models import ARCH_CONFIG_REGISTRY
from fairseq.utils import apply_to_sample
from torch.nn.functional import cross_entropy, kl_div
from torch.testing import assert_close

from fairseq_cls.criterions.named_sums import SinkhornKDConfig, SinkhornKDCriterion
from fairseq_cls.criterions.sum_of_terms import SumOfTermsCriterion
from fairseq_cls.data.dataset import SummaryDataset, in_parts, load_streams
from fairseq_cls.data.folder import DataFolder
from fairseq_cls.losses import sinkhorn_divergence
from fairseq_cls.models.teacher_student import TeacherStudentModel
from support import GPU


@pytest.fixture
def folder(data):
    return DataFolder.open(data)


@pytest.fixture
def task(folder):
    dictionary = folder.codec("document").dictionary
    return SimpleNamespace(source_dictionary=dictionary, target_dictionary=dictionary)


@pytest.fixture
def dataset(folder):
    codecs = {role: folder.codec(role) for role in folder.roles}
    return SummaryDataset(load_streams(folder, "train", codecs), seed=1)


@pytest.fixture
def student(task):
    torch.manual_seed(0)
    model = build(task, "tiny").eval()
    model.attach_teacher(build(task, "tiny"))
    return model


@pytest.fixture
def criterion(task):
    config = SinkhornKDConfig(
        kd_weight=2, label_smoothing=0, sentence_avg=False, sinkhorn_solver="exact"
    )
    return SinkhornKDCriterion(config, task)


def build(task, size):
    args = Namespace()
    ARCH_CONFIG_REGISTRY[f"teacher_student_{size}"](args)
    return TeacherStudentModel.build_model(args, task)


def test_sizes_from_tiny_to_base_live_side_by_side(task):
    models = [build(task, size) for size in ("base", "tiny", "small")]
    found = [
        (m.cfg.decoder.embed_dim, len(m.decoder.layers), m.encoder.layer_norm.weight.numel())
        for m in models
    ]
    assert found == [(512, 6, 512), (128, 2, 128), (256, 3, 256)]


def test_the_teacher_is_frozen_and_outside_the_student(student, task, dataset, criterion):
    assert student.state_dict().keys() == build(task, "tiny").state_dict().keys()
    assert not set(student.parameters()) & set(student.teachers["teacher"].network.parameters())
    student.train()
    assert not any(module.training for module in student.teachers["teacher"].network.modules())
    criterion(student, dataset.collater([dataset[0]]))[0].backward()
    assert all(
        parameter.grad is None for parameter in student.teachers["teacher"].network.parameters()
    )
    assert next(student.double().teachers["teacher"].network.parameters()).dtype == torch.float64


def test_the_loss_of_a_batch_is_the_formula_summed_over_single_rows(student, dataset, criterion):
    rows, expected = [dataset[index] for index in (3, 40, 7, 22)], 0
    for row in rows:
        states = {}
        for role, model in {
            "summary": student,
            "teacher_summary": student.teachers["teacher"].network,
        }.items():
            encoded = model.encoder(row["document"][None])
            states[role] = model.decoder.extract_features(row[role].roll(1)[None], encoded)[0]
        masks = (torch.ones(each.shape[:2]).bool() for each in states.values())
        divergence = sinkhorn_divergence(*states.values(), *masks, solver="exact").value[0]
        logits = student.output_layer(states["summary"])[0]
        expected += len(row["summary"]) * (
            cross_entropy(logits, row["summary"]) + 2 * divergence / 128
        )
    loss, sample_size, _ = criterion(student, dataset.collater(rows))
    assert_close(loss, expected)
    assert sample_size == sum(len(row["summary"]) for row in rows)


@pytest.mark.parametrize(("most_rows", "sizes"), [(0, [1] * 5), (2, [2, 2, 1]), (9, [5])])
def test_a_batch_in_parts_has_the_same_loss(most_rows, sizes, student, dataset, criterion):
    batch = dataset.collater([dataset[index] for index in (3, 40, 7, 22, 9)])
    parts = in_parts(batch, most_rows * batch["net_input"]["src_tokens"].size(1))
    assert [part["nsentences"] for part in parts] == sizes
    loss, sample_size, _ = criterion(student, batch)
    losses, sample_sizes, _ = zip(*(criterion(student, part) for part in parts), strict=True)
    assert_close(sum(losses), loss)
    assert sum(sample_sizes) == sample_size


def test_a_row_without_the_teachers_summary_gets_cross_entropy_only(student, dataset, criterion):
    taught, untaught = dataset[0], {**dataset[1], "teacher_summary": torch.tensor([2])}
    both, alone = (
        criterion(student, dataset.collater(rows))[2] for rows in ([taught, untaught], [taught])
    )
    assert_close(both["sinkhorn"], alone["sinkhorn"])
    assert both["cross_entropy"] > alone["cross_entropy"]


@pytest.mark.parametrize("device", ["meta", pytest.param(GPU, marks=pytest.mark.gpu, id="gpu")])
def test_forward_and_backward_never_wait_for_the_device(student, dataset, task, device):
    """A meta tensor has no values to wait for, and a GPU is told to raise."""
    criterion = SinkhornKDCriterion(SinkhornKDConfig(sentence_avg=False), task)
    rows = dataset.collater([dataset[0], dataset[1]])
    batch = apply_to_sample(lambda each: each.to(device), rows)
    with ExitStack() as stack:
        if device == "meta":
            stack.enter_context(mock.patch("torch.autocast"))
        criterion(student.to(device).train(), batch)  # the first pass fills tables
        if device == "cuda":
            torch.cuda.set_sync_debug_mode("error")
            stack.callback(torch.cuda.set_sync_debug_mode, "default")
        criterion(student, batch)[0].backward()
    assert all(each.grad.device.type == device for each in student.parameters())


def test_batches_do_not_depend_on_the_global_random_state(dataset):
    assert (dataset.ordered_indices() == dataset.ordered_indices()).all()
    assert sorted(dataset.ordered_indices()) == list(range(75))


def test_r_drop_is_the_divergence_between_two_passes(task, student, dataset):
    config = Namespace(terms=["r_drop"], sentence_avg=False, label_smoothing=0)
    criterion, batch = SumOfTermsCriterion(config, task), dataset.collater([dataset[0], dataset[1]])
    assert criterion(student, batch)[0] == 0
    torch.manual_seed(0)
    loss, real = criterion(student.train(), batch)[0], batch["target"].ne(1)
    torch.manual_seed(0)
    p, q = (student(**batch["net_input"])[0][real].log_softmax(dim=1) for _ in range(2))
    both = (kl_div(a, b, reduction="sum", log_target=True) for a, b in ((p, q), (q, p)))
    assert loss > 0.01
    assert_close(loss, sum(both), rtol=1e-3, atol=0)
