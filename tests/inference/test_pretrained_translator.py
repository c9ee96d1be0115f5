"""Hugging Face translators: each family as a tiny random model, and T5 with its real weights."""

import json

import pytest
import torch
import transformers

from fairseq_cls import UserError
from fairseq_cls.data.codec import Codec
from fairseq_cls.inference.translation.alignment import align_documents
from fairseq_cls.inference.translation.documents import adopt_translation
from fairseq_cls.inference.translation.opening import open_translator
from fairseq_cls.text.vocabulary import Vocabulary, learn_vocabulary
from miniatures import PAIRS, tiny_translator
from support import cli, write_jsonl

T5 = "google-t5/t5-small"


@pytest.mark.parametrize(
    ("family", "prompt", "opening"),
    [
        ("t5", "translate English to Chinese: ", []),
        ("marian", ">>cmn_Hans<< ", []),
        ("m2m", "__en__", ["__zh__"]),
        ("nllb", "eng_Latn", ["zho_Hans"]),
    ],
)
def test_each_family_is_told_its_direction_and_aligned_past_that(
    tmp_path, records, family, prompt, opening
):
    options = {"tags": [">>cmn_Hant<<", ">>cmn_Hans<<", ">>yue<<"]} if family == "marian" else {}
    name = tiny_translator(family, tmp_path, records, **options)
    translator, seen = open_translator(name, "en", "zh", None, None, "fairseq"), {}
    tokenizer, network = translator._tokenizer, translator._model
    for part, module in (("encoder", network.get_encoder()), ("decoder", network.get_decoder())):
        module.register_forward_pre_hook(
            lambda _, __, kwargs, part=part: (
                seen.setdefault(part, kwargs["input_ids"][0]) is None or None
            ),
            with_kwargs=True,
        )
    assert len(translator.generate([pair[0] for pair in PAIRS], beam=2, longest=3)) == 2
    read, written = (tokenizer.convert_ids_to_tokens(seen[part]) for part in seen)
    if family == "t5":
        assert seen["encoder"].tolist()[:9] == tokenizer(prompt)["input_ids"][:9]
    else:
        assert read[0] == prompt.strip()
    assert written[1:] == opening

    # In a padded batch, the weights are the library's for that pair alone, less what is no text.
    (original, translation), attention = PAIRS[0], translator.attend(PAIRS)[0]
    prefix = prompt if family in ("t5", "marian") else ""
    alone = tokenizer(prefix + original, text_target=translation, return_tensors="pt")
    weights = network(**alone, output_attentions=True).cross_attentions[-1][0].mean(dim=0)
    rows, columns = attention.weights.shape
    expected = weights[-1 - rows : -1, -1 - columns : -1]
    torch.testing.assert_close(torch.tensor(attention.weights), expected)
    for text, spans, ids in (
        (original, attention.original, alone["input_ids"][0, -1 - columns : -1]),
        (translation, attention.translation, alone["labels"][0, -1 - rows : -1]),
    ):
        pieces = [piece.lstrip("▁") for piece in tokenizer.convert_ids_to_tokens(ids)]
        assert "".join(pieces) == text.replace(" ", "")
        assert all(piece in (text[a:b], "") for piece, (a, b) in zip(pieces, spans, strict=True))


def test_a_model_that_cannot_do_the_job_is_refused(tmp_path, records):
    def refused(name, original, wanted, cause):
        with pytest.raises(UserError, match=cause):
            open_translator(str(name), original, wanted, None)

    marian = tiny_translator("marian", tmp_path, records, source_lang="zho", target_lang="eng")
    refused(marian, "en", "zh", "translates zho to eng")
    nllb = tiny_translator("nllb", tmp_path, records)
    refused(nllb, "en", "tlh", "no language tlh.* zho_Hans")
    for lang, code in {"ko": "kor_Hang", "ar": "arb_Arab", "zh-TW": "zho_Hant"}.items():
        assert open_translator(nllb, "en", lang, None)._tokenizer.tgt_lang == code
    transformers.BertConfig().save_pretrained(tmp_path / "bert")
    refused(tmp_path / "bert", "en", "zh", "bert model, which does not translate")
    refused(tmp_path / "no such/folder", "en", "zh", "does not exist")
    (tmp_path / "bert/config.json").write_text("{}")
    refused(tmp_path / "bert", "en", "zh", "cannot be loaded")


@pytest.fixture(scope="module")
def t5():
    try:
        transformers.AutoConfig.from_pretrained(T5)
    except OSError:
        pytest.skip(f"{T5} cannot be downloaded")
    return open_translator(T5, "en", "fr", None)


def test_the_real_t5_back_translates_sentence_by_sentence(t5, tmp_path):
    documents = ["The house is blue. The minister may sell the ship.", "I like cheese."]
    rows = [{"doc_en": document, "summary_en": "News"} for document in documents]
    train = write_jsonl(tmp_path / "rows.jsonl", rows)
    flags = ("--target-lang", "en", "--train", train, "--valid", train, "--translator", T5)
    cli("backtranslate", "--source-lang", "fr", *flags, "--out", tmp_path / "data").ok()
    stored = (tmp_path / "data/pseudo_sources.train.jsonl").read_bytes().splitlines()
    first, second = (json.loads(line)["doc_fr"] for line in stored)
    assert first.startswith("La maison est bleue. Le ministre peut vendre")
    assert "fromage" in second
    refused = cli("backtranslate", "--source-lang", "zh", *flags, "--out", tmp_path / "other")
    refused.refused("en to fr", "not en to zh", "--translator-prefix")


def test_the_real_t5_aligns_words_across_three_vocabularies(t5):
    document = "The red car stopped . The minister may sell the ship ."
    source = "La voiture rouge s'est arrêtée. Le ministre peut vendre le navire."
    teacher, student = (
        Codec("en", Vocabulary(()), 64),
        Codec("fr", learn_vocabulary([[source]], 290), 64),
    )
    pair = document, adopt_translation(document, source, ("en", "fr"))
    (alignment,) = align_documents(t5, [pair], teacher, student, dense=False)
    spans = student.vocabulary.spans(source)
    words = [source.split()[source[: spans[i][0]].count(" ")] for i in alignment.positions]
    links = dict(zip(document.split(), words, strict=True))
    wanted = {"red": "rouge", "car": "voiture", "minister": "ministre", "sell": "vendre"}
    assert wanted.items() <= links.items()
