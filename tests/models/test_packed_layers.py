"""Our pass through fairseq's Transformer, against that of fairseq's own modules."""

from argparse import Namespace
from types import SimpleNamespace

import pytest
import torch
from fairseq.data import Dictionary
from fairseq.models import ARCH_CONFIG_REGISTRY
from fairseq.models.transformer import TransformerModel
from torch.testing import assert_close

from fairseq_cls.data.dataset import PAD, network_input
from fairseq_cls.models.teacher_student import TeacherStudentModel, run_network


def network(**settings):
    dictionary = Dictionary()
    for word in range(60):
        dictionary.add_symbol(str(word))
    sizes = {"embed_dim": 32, "ffn_embed_dim": 24, "attention_heads": 2, "layers": 2}
    both = sizes | settings.pop("both", {})
    args = Namespace(**settings)
    vars(args).update({f"{p}_{k}": v for p in ("encoder", "decoder") for k, v in both.items()})
    ARCH_CONFIG_REGISTRY["teacher_student_tiny"](args)
    task = SimpleNamespace(source_dictionary=dictionary, target_dictionary=dictionary)
    torch.manual_seed(0)
    model = TeacherStudentModel.build_model(args, task).eval()
    for weight in model.parameters():
        weight.data.normal_(std=0.3)
    return model


def batch(documents, summaries):
    rows = ([torch.randint(4, 64, (n,)) for n in lengths] for lengths in (documents, summaries))
    return network_input(*rows)


@pytest.mark.parametrize(
    "lengths",
    [
        pytest.param(([9, 9], [4, 4]), id="no padding"),
        pytest.param(([40, 3, 17, 1, 8], [15, 2, 1, 3, 4]), id="short summaries"),
        pytest.param(([40, 3, 17, 1, 8], [5, 30, 1, 3, 19]), id="long summaries"),
    ],
)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"both": {"normalize_before": False}},
        {"both": {"learned_pos": True}, "layernorm_embedding": True, "no_scale_embedding": True},
        {"activation_fn": "gelu", "both": {"attention_heads": 1}},
        {"scale_fc": True},  # left to fairseq
    ],
    ids=str,
)
def test_probabilities_attention_and_gradients_are_fairseqs(settings, lengths):
    model, inputs = network(**settings), batch(*lengths)
    real = inputs["prev_output_tokens"].ne(PAD)
    ours = run_network(model, inputs, 0, None)
    logits, extra = TransformerModel.forward(model, **inputs, alignment_layer=0)

    def with_gradients(*padded):
        values = [each[real] for each in padded]
        loss = sum(each.square().sum() for each in values) / 100
        return values, torch.autograd.grad(loss, list(model.parameters()))

    expected = with_gradients(logits.log_softmax(-1), extra["attn"][0])
    assert_close(with_gradients(ours.log_probs, ours.attention), expected, atol=5e-4, rtol=1e-3)


def test_no_logits_are_computed_for_padding():
    output = run_network(network(), batch([5] * 8, [41] + [1] * 7), None, None)
    assert len(output.packed_log_probs) == 48


def test_products_in_bf16_leave_probabilities_and_gradients_in_fp32():
    model, inputs = network(), batch([12, 5], [6, 3])
    exact = run_network(model, inputs, None, None).log_probs
    model.multiplies_in_bf16 = True
    rounded = run_network(model, inputs, None, None).log_probs
    rounded.sum().backward()
    assert {rounded.dtype, *(each.grad.dtype for each in model.parameters())} == {torch.float32}
    assert 1e-4 < (rounded - exact).abs().max() < 0.1
