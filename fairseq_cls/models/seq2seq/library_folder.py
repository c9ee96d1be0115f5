"""The part of a model folder that plain `transformers` opens. It holds the only weights."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairseq_cls.data.codec import Codec
from fairseq_cls.files.storage import write_text
from fairseq_cls.inference.decoders.fairseq import Decoding
from fairseq_cls.models.seq2seq.backbone import TOKENIZER_CONFIG, state_prefix
from fairseq_cls.models.seq2seq.blueprint import Seq2SeqConfig
from fairseq_cls.text.vocabulary import Vocabulary

LIBRARY_FOLDER = "transformers"


def write_library_folder(
    folder: Path, model: Any, blueprint: Seq2SeqConfig, vocabulary: Vocabulary
) -> None:
    """`model` is the library's."""
    state_prefix(model, blueprint.prefix)
    model.save_pretrained(folder)
    languages = dict(zip(("src_lang", "tgt_lang"), blueprint.languages, strict=False))
    _write_json(folder / TOKENIZER_CONFIG, {**blueprint.tokenizer_config, **languages})
    if vocabulary.sentencepiece_model:  # M2M, which numbers its tags after its pieces
        (folder / "sentencepiece.bpe.model").write_bytes(vocabulary.sentencepiece_model)
        ids = zip(vocabulary.symbols, blueprint.library_ids, strict=True)
        first_tag = min(blueprint.tags.values())
        _write_json(folder / "vocab.json", {piece: id_ for piece, id_ in ids if id_ < first_tag})
    else:
        write_text(folder / "tokenizer.json", str(vocabulary.pretrained_tokenizer))


def write_search(folder: Path, blueprint: Seq2SeqConfig, decoding: Decoding, target: Codec) -> None:
    """So that the library's `generate` needs no argument."""
    (first, *forced), (_, pad, end, unknown) = blueprint.frame.start, blueprint.specials
    longest = decoding.max_length or max(target.max_length - 1, decoding.min_length)
    reserved = (blueprint.library_ids[id_] for id_ in target.forbidden)
    beams = {"length_penalty": decoding.length_penalty, "early_stopping": True}
    settings = {
        "decoder_start_token_id": first,
        "forced_bos_token_id": forced[0] if forced else None,
        "pad_token_id": pad,
        "eos_token_id": end,
        "suppress_tokens": sorted({pad, unknown, *reserved} - {*forced}),
        "min_new_tokens": len(forced) + decoding.min_length,
        "max_new_tokens": len(forced) + longest,
        "no_repeat_ngram_size": decoding.no_repeat_ngram,
        "num_beams": decoding.beam,
        **(beams if decoding.beam > 1 else {}),
    }
    _write_json(folder / "generation_config.json", settings)


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")
