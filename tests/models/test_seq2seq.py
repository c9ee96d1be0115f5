"""Whole pretrained models against the library itself, in miniature and with real weights."""

import json
from argparse import Namespace
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
import transformers
from torch.testing import assert_close

from fairseq_cls import Summarizer
from fairseq_cls.data.codec import Codec
from fairseq_cls.data.dataset import END, network_input
from fairseq_cls.inference.decoders.fairseq import FairseqDecoder
from fairseq_cls.models.decoding import Decoding
from fairseq_cls.models.kinds import open_backbone
from fairseq_cls.models.teacher_student import TeacherStudentModel
from fairseq_cls.store.folder import write_model_folder
from fairseq_cls.store.trained import TrainedModel
from miniatures import SEQ2SEQ_FAMILIES, real, tiny_seq2seq

DOCUMENTS = [
    "Prices rose in Paris on Monday: the new bridge opened.",
    "Rain.",
    "Cairo opens a port.",
]
SUMMARIES = ["Les prix montent", "Il pleut sur le Caire et sur Paris", "Un port"]
CODES = {"m2m": ("en", "fr"), "nllb": ("eng_Latn", "fra_Latn")}
CODES |= dict.fromkeys(["mbart", "mbart50"], ("en_XX", "fr_XX"))
PREFIXES = {"t5": "open the bridge: "}
PREFIXES |= dict.fromkeys(["google-t5/t5-small", "google/flan-t5-small"], "summarize: ")
LARGER = [
    pytest.param(name, marks=pytest.mark.downloads)
    for name in ("google/flan-t5-small", "facebook/bart-large-cnn")
]


@pytest.fixture(scope="module", params=[*SEQ2SEQ_FAMILIES, "google-t5/t5-small", *LARGER])
def pair(request, tmp_path_factory):
    """Our model and the library's, each with the same padded batch in its own ids."""
    family, folder = request.param, tmp_path_factory.mktemp("seq2seq")
    name = real(family) if "/" in family else tiny_seq2seq(family, folder, DOCUMENTS + SUMMARIES)
    backbone = open_backbone(name)
    codecs = tuple(Codec(lang, backbone.vocabulary, 100) for lang in ("en", "fr"))
    network = backbone.network | backbone.kind.config.between(name, "en", "fr").settings
    model = TrainedModel(folder, network, backbone.weights, codecs)
    ids = [[codecs[0].ids(t) for t in ts] for ts in (DOCUMENTS, SUMMARIES)]

    codes = dict(zip(("src_lang", "tgt_lang"), CODES.get(family, ()), strict=False))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **codes)
    texts = [PREFIXES.get(family, "") + document for document in DOCUMENTS]
    batch = tokenizer(texts, text_target=SUMMARIES, padding=True, return_tensors="pt")
    return SimpleNamespace(
        family=family,
        model=model,
        ours=model.build(codecs[0].dictionary, codecs[1].dictionary).eval(),
        input=network_input(*ids),
        columns=backbone.kind.config.library_ids,
        theirs=transformers.AutoModelForSeq2SeqLM.from_pretrained(
            name, attn_implementation="eager"
        ),
        tokenizer=tokenizer,
        texts=texts,
        batch=batch,
        # The tag or the <s> that opens a summary, which we force and do not learn.
        forced=int(family in ("bart", "mbart50", "m2m", "nllb", "facebook/bart-large-cnn")),
    )


def test_logits_and_attention_equal_the_librarys_on_a_padded_batch(pair):
    with torch.no_grad():
        logits, extra = pair.ours(**pair.input, alignment_layer=0)
        expected = pair.theirs(**pair.batch, output_attentions=True)
    real_rows = pair.input["prev_output_tokens"].ne(1)
    steps = slice(pair.forced, pair.forced + real_rows.size(1))
    wanted = expected.logits[:, steps][..., pair.columns]
    assert_close(logits[real_rows], wanted[real_rows], atol=1e-4, rtol=1e-4)

    read, lengths = pair.batch["attention_mask"].sum(dim=1), pair.input["src_lengths"]
    for row, length in enumerate(lengths):
        end = read[row] - int(pair.family == "mbart")  # whose tag follows the end mark
        weights = expected.cross_attentions[0][row, :, steps, end - length : end]
        wanted = (weights / weights.sum(dim=-1, keepdim=True)).mean(dim=0)
        found = extra["attn"][0][row]
        assert_close(found[real_rows[row], :length], wanted[real_rows[row]], atol=1e-4, rtol=0)
        assert not found[:, length:].any()


def test_greedy_output_equals_the_librarys_and_reads_one_piece_a_step(pair):
    widths = []
    hook = pair.ours.decoder.model.embed_tokens.register_forward_pre_hook(
        lambda _, inputs: widths.append(inputs[0].size(1))
    )
    decoder = FairseqDecoder(pair.ours, pair.model.codecs[1])
    with hook:
        written = decoder.search_batch(pair.input, Decoding(1, 1, 12, no_repeat_ngram=0))
    found = [[pair.columns[id_] for id_ in ids[:-1]] for ids in written]
    assert widths[0] == 1 + pair.forced and set(widths[1:]) == {1}

    labels, tokenizer = pair.batch["labels"], pair.tokenizer
    if pair.family == "mbart":
        start = labels[1:2, -1:].expand(3, 1)
    else:
        start = torch.full((3, 1), pair.theirs.config.decoder_start_token_id)
        start = torch.cat([start, labels[:, : pair.forced]], dim=1)
    pair.theirs.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=int(start[0, 0]),
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    inputs = {name: pair.batch[name] for name in ("input_ids", "attention_mask")}
    # Tags, masks and the outputs that no piece has.
    spare = set(pair.columns) - set(tokenizer.get_vocab().values())
    tags = getattr(tokenizer, "lang_code_to_id", {}).values()
    banned = sorted({*tokenizer.all_special_ids, *tags, *spare} - {tokenizer.eos_token_id})
    rules = {"min_new_tokens": 1, "max_new_tokens": 12, "suppress_tokens": banned}
    rows = pair.theirs.generate(**inputs, decoder_input_ids=start, **rules)[:, start.size(1) :]
    ended = ([*row, tokenizer.eos_token_id] for row in rows.tolist())
    assert found == [row[: row.index(tokenizer.eos_token_id)] for row in ended]
    assert len(set(map(tuple, found))) > 1 or pair.family == "m2m"  # which differs only in tags


def test_each_row_of_a_batch_is_written_in_the_language_that_it_names(pair):
    if pair.family not in CODES:
        assert pair.ours.kind.language_mark("de") == END
        return

    def logits_if_set_to(lang):
        settings = pair.model.kind.config.between("", "en", lang).settings
        model = replace(pair.model, network=pair.model.network | settings)
        return model.build(*(each.dictionary for each in model.codecs)).eval()(**pair.input)[0]

    previous = pair.input["prev_output_tokens"].clone()
    previous[:, 0] = torch.tensor([*map(pair.ours.kind.language_mark, ("de", "fr", "zh"))])
    mixed, _ = pair.ours(**{**pair.input, "prev_output_tokens": previous})
    for row, lang in enumerate(("de", "fr", "zh")):
        assert_close(mixed[row], logits_if_set_to(lang)[row])
    assert not torch.allclose(mixed[0], logits_if_set_to("fr")[0])


def test_the_cache_follows_the_beams_as_documents_finish(pair):
    decoder, orders = pair.ours.decoder, ([1, 0, 2, 2, 5, 4], [0, 0, 5, 4], [1, 0, 3, 2])
    rows, state = torch.arange(3).repeat_interleave(2), {}
    written = torch.full((6, 1), 2)
    with torch.no_grad():
        encoded = pair.ours.encoder.reorder_encoder_out(pair.ours.encoder(**pair.input), rows)
        for step, order in enumerate(map(torch.tensor, orders)):
            decoder(written, encoded, incremental_state=state)
            written = torch.cat([written, torch.arange(len(written))[:, None] + 5 + step], 1)[order]
            decoder.reorder_incremental_state_scripting(state, order)
            encoded = pair.ours.encoder.reorder_encoder_out(encoded, order)
        cached, whole = (decoder(written, encoded, incremental_state=s)[0] for s in (state, None))
    assert_close(cached[:, -1, 1:], whole[:, -1, 1:], atol=1e-3, rtol=1e-4)


def test_the_model_folder_opens_in_plain_transformers(pair, tmp_path):
    greedy = Decoding(beam=1, max_length=8, no_repeat_ngram=0)
    write_model_folder(replace(pair.model, decoding=greedy), tmp_path)
    assert len(list(tmp_path.rglob("*.safetensors"))) == 1
    for path in tmp_path.rglob("*config.json"):
        assert str(tmp_path.parent) not in path.read_text()

    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "transformers")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "transformers")
    prefix = model.config.task_specific_params["summarization"]["prefix"]
    texts = [prefix + document for document in DOCUMENTS]
    batch = tokenizer(texts, text_target=SUMMARIES, padding=True, return_tensors="pt")
    assert json.dumps(batch.data, default=torch.Tensor.tolist) == json.dumps(
        pair.batch.data, default=torch.Tensor.tolist
    )
    with torch.no_grad():
        assert_close(model(**batch).logits, pair.theirs(**batch).logits, atol=1e-3, rtol=1e-4)
    del batch["labels"]
    written = model.generate(**batch)
    if pair.family == "m2m":  # its tokenizer would spell out tags
        written = [row[row < tokenizer.vocab_size] for row in written]
    expected = [tokenizer.decode(row, skip_special_tokens=True) for row in written]
    summarizer = Summarizer.load(tmp_path, engine="fairseq")
    assert summarizer.summarize(DOCUMENTS) == [" ".join(text.split()) for text in expected]


def test_gradient_checkpointing_keeps_less_and_changes_no_gradient(pair):
    if "/" in pair.family:
        pytest.skip("the miniatures show it")
    dictionary, gradients, kept = pair.model.codecs[0].dictionary, [], []
    task = SimpleNamespace(source_dictionary=dictionary, target_dictionary=dictionary)
    for recomputes in (False, True):
        args = Namespace(**pair.model.network, checkpoint_activations=recomputes)
        model, sizes = TeacherStudentModel.build_model(args, task).train(), []
        model.load_state_dict(dict(pair.model.weights))
        torch.manual_seed(0)
        with torch.autograd.graph.saved_tensors_hooks(
            lambda each, sizes=sizes: sizes.append(each.numel()) or each, lambda each: each
        ):
            logits, extra = model(**pair.input)
        sum(each.square().mean() for each in (logits, extra["states"], *extra["attn"])).backward()
        gradients.append([each.grad for each in model.parameters()])
        kept.append(len(sizes))
    assert_close(*gradients)
    assert all(each is not None for each in gradients[0]) and kept[1] < kept[0] / 2
