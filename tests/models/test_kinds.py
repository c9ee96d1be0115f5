"""A new kind of network is one module and its entry in KINDS."""

import json

import pytest
import torch

from fairseq_cls import Summarizer
from fairseq_cls.data.dataset import network_input
from fairseq_cls.models.kinds import KINDS
from fairseq_cls.models.teacher_student import run_network
from fairseq_cls.store.checkpoint import read_model
from support import TOY, cli

COPYING = """
import torch
from fairseq.models import register_model_architecture
from fairseq.models.transformer import TransformerDecoderBase
from fairseq_cls.models.kind import NetworkKind
from fairseq_cls.models.kinds import KINDS

class CopyingDecoder(TransformerDecoderBase):
    def extract_features(self, previous, encoder_out, *more, **options):
        states, extra = super().extract_features(previous, encoder_out, *more, **options)
        return states, {**extra, "document": encoder_out["src_tokens"][0]}

    def get_normalized_probs(self, output, log_probs, sample=None):
        logits, extra = output
        attention = extra["attn"][0]
        places = extra["document"][:, None].expand_as(attention)
        return (logits.softmax(-1) / 2).scatter_add(2, places, attention / 2).log()

class Copying(NetworkKind):
    setting, description = "copies", "a network that copies"

    def build(self, args, task):
        encoder, decoder = super().build(args, task)
        forward = encoder.forward
        encoder.forward = lambda src_tokens, **more: {
            **forward(src_tokens, **more), "src_tokens": [src_tokens]
        }
        decoder.__class__ = CopyingDecoder
        return encoder, decoder

KINDS.append(Copying)

@register_model_architecture("teacher_student", "teacher_student_halves")
def copying(args):
    args.copies = True
"""


@pytest.fixture
def kinds():
    before = list(KINDS)
    yield
    KINDS[:] = before


def test_a_network_that_copies_teaches_learns_is_saved_and_decodes(kinds, files, tmp_path):
    (plugin := tmp_path / "copying.py").write_text(COPYING)
    flags = ("--plugin", plugin, "--set", "all.arch=teacher_student_halves", *TOY)
    outcome = cli("run", "sinkhorn", *files.flags, *flags, "--out", tmp_path).ok()
    assert "CTranslate2" not in outcome.err
    folder = tmp_path / "sinkhorn/model"
    assert json.loads((folder / "config.json").read_bytes())["network"]["copies"] is True

    source, target = (model := read_model(folder)).codecs
    document, network = source.ids("北京"), model.build(source.dictionary, target.dictionary).eval()
    probabilities = run_network(
        network, network_input([document], [document]), None, None
    ).log_probs.exp()
    assert (probabilities[0][:, document.unique()].sum(dim=1) > 0.5).all()
    torch.testing.assert_close(probabilities.sum(dim=2), torch.ones(1, len(document)))
    # It has learned nothing, so it can only have copied.
    assert set(Summarizer.load(folder).summarize(["北京"], min_length=1)[0]) <= set("北京 ")
