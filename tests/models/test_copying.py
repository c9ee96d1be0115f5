"""The network that copies, over a miniature encoder and from scratch."""

import math
import string
from argparse import Namespace
from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch
import transformers
from fairseq.models import ARCH_CONFIG_REGISTRY
from torch.nn.functional import nll_loss
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close

from fairseq_cls.criterions.sum_of_terms import SumOfTermsCriterion
from fairseq_cls.data.codec import Codec
from fairseq_cls.data.dataset import END, PAD, network_input
from fairseq_cls.inference.decoders.consensus import ConsensusDecoder
from fairseq_cls.inference.decoders.fairseq import FairseqDecoder
from fairseq_cls.inference.decoders.sampling import draw
from fairseq_cls.models.copying import sampled_softmax
from fairseq_cls.models.copying.frozen import FrozenEncoder
from fairseq_cls.models.copying.kind import Copying
from fairseq_cls.models.copying.lexicon import Lexicon
from fairseq_cls.models.copying.stepping import Stepper
from fairseq_cls.models.copying.words import KnownWords
from fairseq_cls.models.decoding import Decoding
from fairseq_cls.models.kinds import open_backbone
from fairseq_cls.models.teacher_student import COPYING, TeacherStudentModel
from miniatures import tiny_encoder
from support import CROSS_ENTROPY, ROOT, TASK, same_weights, train

DOCUMENTS = ["北京的新大桥 X509 开放", "桥桥桥", "开罗 opens a long, long bridge over the Nile"]
SUMMARIES = ["a bridge", "open", "big bridge in a bog"]


def build(folder, family="bert", **sizes):
    backbone = open_backbone(str(tiny_encoder(family, folder, [*DOCUMENTS, string.ascii_letters])))
    codec = Codec("en", backbone.vocabulary, 60)
    sizes |= {"decoder_embed_dim": 8, "decoder_ffn_embed_dim": 8, "max_target_positions": 60}
    args = Namespace(backbone=folder, **backbone.network, **sizes)
    ARCH_CONFIG_REGISTRY[COPYING](args)
    vars(args).update(Copying(vars(args)).over(backbone))
    task = SimpleNamespace(source_dictionary=codec.dictionary, target_dictionary=codec.dictionary)
    network = TeacherStudentModel.build_model(args, task).eval()
    network.kind.start_from(backbone, network, SimpleNamespace(codec=lambda role: codec))
    rows = [list(map(codec.ids, texts)) for texts in (DOCUMENTS, SUMMARIES)]
    counts = [torch.cat(ids).bincount(minlength=len(codec.dictionary)).float() for ids in rows]
    network.kind.adapt(network.decoder, SimpleNamespace(counts=lambda: counts, words=list), False)
    network.decoder.lexicon.neighbours[PAD, 0] = END  # which must not reach a row's last piece
    for name, parameter in network.decoder.named_parameters():
        if name.split(".")[0] in ("follows", "repeats", "lexicon"):  # most of these start at 0
            parameter.data += torch.randn_like(parameter) / 10
    return SimpleNamespace(network=network, codec=codec, documents=rows[0], summaries=rows[1])


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return build(tmp_path_factory.mktemp("encoder"), "xlm-roberta")


@pytest.mark.parametrize("family", ["bert", "xlm-roberta"])
def test_its_frozen_and_its_trained_layers_begin_as_the_backbone(family, tmp_path):
    made = build(tmp_path, family, encoder_layers=1)
    library = transformers.AutoModel.from_pretrained(tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    tokens = network_input(made.documents)["src_tokens"]
    states = made.network.encoder.stack(tokens)
    theirs = library(**tokenizer(DOCUMENTS[0], return_tensors="pt")).last_hidden_state[0, 1:]
    # Ours does not read [CLS] after the frozen layers, which round their states.
    assert_close(states[0, : len(theirs)], theirs, atol=0.02, rtol=0)
    trained = {
        name.split(".")[0]
        for name, p in made.network.encoder.stack.named_parameters()
        if p.requires_grad
    }
    assert trained == {"layers"}


def test_its_probabilities_are_those_of_the_formula(made):
    decoder, (document, *_), (summary, *_) = made.network.decoder, made.documents, made.summaries
    inputs, size = network_input([document], [summary]), len(made.codec.dictionary)
    (features,), _ = made.network(**inputs, features_only=True)
    generated, table = decoder.lexicon.size, decoder.embed_tokens.table
    assert generated < document.max()
    found = decoder.log_probs(features, decoder.shortlist(generated)._replace(size=size)).exp()
    for own, row in zip(found, features, strict=True):
        state, weights, copied, pieces, recent = decoder.parts(row)
        logits = table.weight[:generated] @ decoder.output_projection(state) / 10 / table.spread
        logits = logits + decoder.lexicon.prior()[:generated]
        for piece, change in zip(recent.tolist(), decoder.repetition(recent), strict=True):
            logits[piece] += change
        votes, copies = torch.zeros(generated), torch.zeros(size)
        for weight, copy, piece in zip(weights, copied, pieces, strict=True):
            neighbours, shares = decoder.lexicon(piece[None])
            votes[neighbours[0]] += weight * shares[0]
            copies[piece] += copy
        copies[:generated] += (1 - copies.sum()) * (logits + (3000 * votes).log1p()).softmax(0)
        assert_close(own, copies, atol=1e-5, rtol=1e-3)
        assert own.sum().item() == pytest.approx(1, abs=1e-4)


@pytest.fixture
def few_sampled(monkeypatch):
    for name, count in {"COMMONEST": 2, "SUGGESTED": 4, "DRAWN": 12}.items():
        monkeypatch.setattr(sampled_softmax, name, count)
    torch.manual_seed(0)


def test_a_sampled_softmax_is_right_on_average(made, few_sampled):
    network, inputs = made.network, network_input(made.documents, made.summaries)
    previous = inputs["prev_output_tokens"]
    (features, _), gold = network(**inputs, features_only=True), previous.roll(-1, 1)[..., None]
    exact, ratios = network.kind.logits(network, features, previous), []
    for _ in range(200):
        log_probs, columns = network.kind.sampled_logits(network, features, previous)
        assert log_probs.size(2) < 0.7 * exact.size(2)
        ratios.append((exact.gather(2, gold) - log_probs.gather(2, columns(gold))).exp())
    assert torch.stack(ratios).std(dim=0).max() > 0.02
    assert_close(torch.stack(ratios).mean(dim=0), torch.ones_like(ratios[0]), atol=0.05, rtol=0)


@pytest.mark.parametrize("other", [None, "r_drop"])
def test_only_gold_pieces_are_learned_from_a_sample(other, made, few_sampled, monkeypatch):
    cfg = Namespace(sentence_avg=False, label_smoothing=0, terms=["cross_entropy"])
    cfg.terms += [other] if other else []
    criterion = SumOfTermsCriterion(cfg, SimpleNamespace(target_dictionary=made.codec.dictionary))
    batch = {"net_input": network_input(made.documents, made.summaries), "ntokens": 1}
    batch |= {"target": pad_sequence(made.summaries, True, PAD), "nsentences": 3}
    exact = criterion(made.network, batch)[2]["nll_loss"]
    monkeypatch.setattr(made.network, "training", True)  # its layers stay without dropout
    logs = criterion(made.network, batch)[2]
    assert (logs["nll_loss"] == exact) == bool(other)
    assert logs["cross_entropy"] == pytest.approx(float(exact), rel=0.05)
    output = made.network(**batch["net_input"], packed=True, sampled=True)
    columns = made.network.get_targets(batch, output)
    found = nll_loss(output[0], columns, ignore_index=PAD, reduction="sum")
    assert found.item() == pytest.approx(float(exact), rel=0.05)


def test_a_batch_a_single_row_and_a_step_at_a_time_agree(made):
    network = made.network
    together, _ = network(**network_input(made.documents, made.summaries))
    for forced, document, summary in zip(together, made.documents, made.summaries, strict=True):
        step, previous = Stepper(network, document), torch.cat([torch.tensor([END]), summary])
        generated = step.pieces[step.pieces < network.decoder.lexicon.size]
        written = torch.searchsorted(step.pieces, previous)
        for length in range(len(summary)):
            (found,) = step(written[None, : length + 1], torch.tensor([0]))
            assert_close(found[: len(generated)], forced[length, generated], atol=0.01, rtol=0)


def test_the_coldest_sample_is_fairseqs_greedy_search(made):
    decoding = Decoding(beam=1, min_length=3, max_length=12, no_repeat_ngram=2)
    greedy = FairseqDecoder(made.network, made.codec).search(made.documents, decoding, 3)
    for document, theirs in zip(made.documents, greedy, strict=True):
        cold, *hot = draw(made.network, made.codec, document, torch.arange(9.0), decoding)
        assert list(cold.ids) == theirs.tolist()
        assert len({sample.ids for sample in hot}) > 4
        for ids, _ in hot:
            assert 3 <= len(ids) - 1 <= 12
            assert len(set(pairwise(ids))) == len(ids) - 1


@pytest.mark.parametrize("search", [Decoding(beam=3), Decoding(samples=6)])
def test_a_summary_does_not_depend_on_the_other_documents(made, search):
    decoder, search = ConsensusDecoder(made.network, made.codec), search.changed(max_length=9)
    together = decoder.search(made.documents, search, 3)
    for document, found in zip(made.documents, together, strict=True):
        assert decoder.search([document], search, 1)[0].equal(found)


def test_a_word_that_neither_training_nor_the_document_had_counts_against_a_summary(made):
    decoder = ConsensusDecoder(made.network, made.codec)
    made.network.decoder.known_words.add(["bog"])
    words = {"bog", "nile", "brile"}
    assert decoder.invented(words, made.documents[2]) == {"brile"}


def test_known_words_are_all_found_and_few_others():
    (known := KnownWords()).add(words := [f"w{number}" for number in range(50_000)])
    assert not known.unknown(words)
    assert len(known.unknown(f"x{number}" for number in range(2000))) > 1990


def test_the_lexicon_pairs_pieces_across_languages_and_keeps_what_it_has_learned():
    meanings = torch.randn(100, 32, generator=torch.Generator().manual_seed(0))
    table = torch.cat([meanings + 3, meanings - 3])
    written = torch.cat([torch.ones(100), torch.zeros(100)])
    (lexicon := Lexicon(200, translates=True)).adapt(table, 1 - written, written, False)
    neighbours, shares = lexicon(torch.arange(100, 200))
    assert lexicon.size == 100
    assert neighbours.gather(1, shares.argmax(1, keepdim=True)).flatten().tolist() == [*range(100)]

    lexicon.offsets.data[150, 1] = 5
    learned = int(neighbours[50, 1])
    lexicon.adapt(table, 1 - written, written * torch.arange(200) * (torch.arange(200) < 99), True)
    neighbours, shares = lexicon(torch.tensor([150]))
    assert neighbours[0, shares.argmax()] == learned
    assert lexicon.size == 100
    assert lexicon.log_counts[99].item() == pytest.approx(math.log(50.1))


def test_frozen_layers_run_once_for_a_document_also_in_another_process(tmp_path, monkeypatch):
    made, read = build(tmp_path / "bert"), []
    stack, compute = made.network.encoder.stack, FrozenEncoder._of_batch
    tokens = network_input(made.documents)["src_tokens"]
    expected, real = stack(tokens), tokens.ne(PAD)
    monkeypatch.setattr(
        FrozenEncoder, "_of_batch", lambda *a: read.append(len(a[1])) or compute(*a)
    )
    monkeypatch.setattr("fairseq_cls.models.copying.states._SPARE_BYTES", 0)
    stack.keep_states(tmp_path / "states")
    stack(tokens[2:])
    stack.keep_states(tmp_path / "states")
    for _ in range(2):
        assert_close(stack(tokens)[real], expected[real], atol=0.01, rtol=0)
    assert read == [1, 2]

    (file,) = (tmp_path / "states").iterdir()
    file.write_bytes(b"damaged" * 1000)
    stack.keep_states(tmp_path / "states")
    assert_close(stack(tokens)[real], expected[real], atol=0.01, rtol=0)
    stack.embed_tokens.weight.data[5] += 1
    stack.keep_states(tmp_path / "states")
    assert len(list((tmp_path / "states").iterdir())) == 2


def test_training_resumes_exactly_with_kept_states(tmp_path):
    stored = ROOT / "tests/stored/v4"
    flags = (*TASK, *CROSS_ENTROPY, "--start-from", stored / "model", "--batch-size", 2)
    flags += ("--lr-scheduler", "fixed", "--warmup-updates", 0)

    def go(name, updates):
        cache = "--state-cache", tmp_path / name / "states"
        return train(stored / "data", tmp_path / name, *flags, *cache, updates=updates).ok()

    go("whole", 6), go("parts", 2)
    assert "@ 2 updates" in go("parts", 6).out
    assert same_weights(*tmp_path.glob("*/checkpoint_last.pt"))
    assert not same_weights(tmp_path / "whole/checkpoint_last.pt", stored / "model")
