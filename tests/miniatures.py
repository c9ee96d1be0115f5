"""Hugging Face models in miniature, with random weights, and real ones."""

import json
import unicodedata

import pytest
import sentencepiece
import tokenizers
import torch
import transformers

SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
SIZES |= {"intermediate_size": 16, "max_position_embeddings": 66}
SMALL = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 2, "max_position_embeddings": 256}
SMALL |= {f"{part}_attention_heads": 2 for part in ("encoder", "decoder")}
SMALL |= {f"{part}_ffn_dim": 16 for part in ("encoder", "decoder")}
PAIRS = [
    ("The new bridge opened.", "新大桥开放。"),
    ("Prices rose in Paris on Monday.", "巴黎涨价。"),
]


def tokenizer_files(folder, texts, name):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_prefix=folder / name,
        vocab_size=400,
        hard_vocab_limit=False,
        character_coverage=1,
        minloglevel=2,
    )
    model = sentencepiece.SentencePieceProcessor(model_file=str(folder / f"{name}.model"))
    return str(folder / f"{name}.model"), model.id_to_piece(list(range(3, len(model))))


def tiny_translator(family, folder, records, **options):
    texts = [[row[f"doc_{lang}"] for row in records] for lang in ("en", "zh")]
    texts = [[*each, *(pair[side] for pair in PAIRS)] for side, each in enumerate(texts)]
    (english, ours), (chinese, theirs) = (tokenizer_files(folder, t, f"{id(t)}") for t in texts)
    joint, both = tokenizer_files(folder, texts[0] + texts[1], "joint")
    pieces = [*ours, *theirs, *options.pop("tags", [])] if family == "marian" else both
    symbols = dict.fromkeys(["<s>", "<pad>", "</s>", "<unk>", *pieces])
    vocabulary = {symbol: index for index, symbol in enumerate(symbols)}
    (file := folder / "vocab.json").write_text(json.dumps(vocabulary))
    ids = {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2, **SMALL}
    if family == "marian":
        tokenizer = transformers.MarianTokenizer(english, chinese, str(file), **options)
        config = transformers.MarianConfig(vocab_size=len(tokenizer), forced_eos_token_id=2, **ids)
    elif family == "t5":
        scored = [(symbol, -1.0) for symbol in ("<pad>", "</s>", "<unk>", *both)]
        tokenizer = transformers.T5Tokenizer(vocab=scored, extra_ids=0)
        sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 2, "num_heads": 2}
        config = transformers.T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **sizes)
    else:
        if family == "m2m":
            tokenizer = transformers.M2M100Tokenizer(str(file), joint)
        else:
            tokenizer = transformers.NllbTokenizer(vocab=vocabulary, merges=[])
        config = transformers.M2M100Config(vocab_size=len(vocabulary) + 300, **ids)
    torch.manual_seed(0)
    tokenizer.save_pretrained(folder / family)
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder / family)
    return str(folder / family)


SEQ2SEQ_FAMILIES = ("t5", "mt5", "bart", "mbart", "mbart50", "m2m", "nllb")


def tiny_seq2seq(family, folder, texts):
    """Its weights are large enough for the output to depend on every piece that it reads."""
    folder.mkdir(parents=True, exist_ok=True)
    model_file, pieces = tokenizer_files(folder, texts, "pieces")
    symbols = ["<s>", "<pad>", "</s>", "<unk>", *pieces]
    ids, scored = {s: n for n, s in enumerate(symbols)}, [(s, -1.0) for s in symbols]
    settings = {**SMALL, "init_std": 0.4, "decoder_start_token_id": 2, "attention_dropout": 0.1}
    if family in ("t5", "mt5"):
        tokenizer = transformers.T5Tokenizer(vocab=scored[1:], extra_ids=0)
        kind = transformers.T5Config if family == "t5" else transformers.MT5Config
        settings = {"d_model": 16, "d_kv": 4, "d_ff": 16, "num_layers": 2, "num_heads": 2}
        settings |= {
            "decoder_start_token_id": 0,
            "initializer_factor": 2.0 if family == "t5" else 1.0,
        }
        if family == "t5":
            settings["task_specific_params"] = {"summarization": {"prefix": "open the bridge: "}}
    elif family == "bart":
        letters = [*symbols[:4], *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), "<mask>"]
        tokenizer = transformers.BartTokenizer({s: n for n, s in enumerate(letters)}, merges=[])
        kind = transformers.BartConfig
    elif family in ("mbart", "mbart50"):
        first = family == "mbart"
        tokenizer = (transformers.MBartTokenizer if first else transformers.MBart50Tokenizer)(
            scored
        )
        kind = transformers.MBartConfig
    elif family == "m2m":
        (file := folder / "vocab.json").write_text(json.dumps(ids))
        tokenizer = transformers.M2M100Tokenizer(str(file), model_file)
        kind = transformers.M2M100Config
    else:
        letters = dict.fromkeys([*symbols[:4], "▁", *sorted(set("".join(texts)) - {" "})])
        tokenizer = transformers.NllbTokenizer({s: n for n, s in enumerate(letters)}, merges=[])
        kind = transformers.M2M100Config
    torch.manual_seed(0)
    size = len(tokenizer) + (109 if family == "m2m" else 9)  # its tags, and spare outputs
    model = transformers.AutoModelForSeq2SeqLM.from_config(kind(vocab_size=size, **settings))
    if family == "mt5":  # as in its real weights, the output layer is not the embeddings
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight) / 2)
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias.normal_(std=0.1)
    model.save_pretrained(folder / family)
    tokenizer.save_pretrained(folder / family)
    return str(folder / family)


def tiny_encoder(family, folder, texts):
    """`family` is "bert", "bert-uncased" or "xlm-roberta"."""
    text = "".join(texts)
    letters = sorted(set(text + unicodedata.normalize("NFD", text.lower())) - {" "})
    if family == "xlm-roberta":
        pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", *letters, "<mask>"]
        tokenizer = transformers.XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces])
        config = transformers.XLMRobertaConfig(vocab_size=len(tokenizer), **SIZES)
    else:
        specials = ["[PAD]", "[unused1]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        pieces = [*specials, *letters, *(f"##{letter}" for letter in letters)]
        ids = {piece: index for index, piece in enumerate(pieces)}
        tokenizer = transformers.BertTokenizer(vocab=ids, do_lower_case=family != "bert")
        config = transformers.BertConfig(vocab_size=len(tokenizer), **SIZES)
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def real(name):
    try:
        transformers.AutoConfig.from_pretrained(name)
    except OSError:
        pytest.skip(f"{name} cannot be downloaded")
    return name
