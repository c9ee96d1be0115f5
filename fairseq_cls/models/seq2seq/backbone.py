"""A pretrained sequence-to-sequence model as the user named it."""

import json
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from fairseq_cls.errors import UserError
from fairseq_cls.files.storage import using_temporary_files
from fairseq_cls.models.hub import SAFELY, language_tags, load_tokenizer, loading, stored_config
from fairseq_cls.models.seq2seq.blueprint import TAG, Seq2SeqConfig
from fairseq_cls.models.seq2seq.network import weights_of
from fairseq_cls.text.vocabulary import NO_TEXT, SPECIALS, Vocabulary

TOKENIZER_CONFIG = "tokenizer_config.json"


class Seq2SeqBackbone:
    """Its weights are read only when they are asked for."""

    def __init__(self, name: str, config: Any, prefix: str | None) -> None:
        """With no `prefix`, it takes the one that `config` states for summaries."""
        self.name = name
        self._task = (getattr(config, "task_specific_params", None) or {}).get("summarization", {})
        with loading(f"The model {name}"):
            self._tokenizer = load_tokenizer(name)
            plain = _blueprint(config, self._tokenizer)
            self.vocabulary = _vocabulary(self._tokenizer, plain)
        prefix = self._task.get("prefix", "") if prefix is None else prefix
        self.blueprint = plain.with_prefix(prefix, self.vocabulary)
        self.max_lengths = self.blueprint.max_lengths

    @property
    def network(self) -> dict[str, Any]:
        head, embeddings = self._model.lm_head, self._model.get_input_embeddings()
        tied = head.weight is embeddings.weight
        return {**self.blueprint.settings, "share_decoder_input_output_embed": tied}

    @property
    def weights(self) -> dict[str, torch.Tensor]:
        return weights_of(self._model)

    @property
    def search(self) -> dict[str, Any]:
        """How its makers summarize with it, under the library's names."""
        return {**self._model.generation_config.to_diff_dict(), **self._task}

    def download(self) -> None:
        load_seq2seq(self.name)

    def save(self, folder: Path) -> None:
        model = load_seq2seq(self.name)
        state_prefix(model, self.blueprint.prefix)
        model.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)

    def initialise(self, model: Any, source: Vocabulary, target: Vocabulary) -> None:
        model.load_state_dict(self.weights)

    @cached_property
    def _model(self) -> Any:
        return load_seq2seq(self.name)


def load_seq2seq(name: str) -> Any:
    with loading(f"The model {name}") as library:
        model, found = library.AutoModelForSeq2SeqLM.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, **SAFELY
        )
    if missing := sorted(set(found["missing_keys"]) - {"final_logits_bias"}):
        raise UserError(
            f"{name} lacks {len(missing)} of its weights, such as {missing[0]}. "
            "Give a model that was saved with its encoder and its decoder."
        )
    return model


def state_prefix(model: Any, prefix: str) -> None:
    """Where the library's configs state one, and where a backbone's is read from."""
    model.config.task_specific_params = {"summarization": {"prefix": prefix}}


def _blueprint(config: Any, tokenizer: Any) -> Seq2SeqConfig:
    if tags := language_tags(tokenizer):
        tokenizer.src_lang = tokenizer.tgt_lang = code = list(tags)[-1]
    end, tag = tokenizer.eos_token_id, tags[code] if tags else None

    def around_end(**text: str) -> tuple[list[int], list[int]]:
        ids = [TAG if id_ == tag else id_ for id_ in tokenizer(**text)["input_ids"]]
        return ids[: ids.index(end)], ids[ids.index(end) + 1 :]

    (before, after), (opening, closing) = around_end(text=""), around_end(text_target="")
    if config.model_type == "mbart":  # it starts with the last id of its summary
        start = closing or [end, *opening]
    else:
        first = getattr(config, "decoder_start_token_id", None)
        start = [tokenizer.pad_token_id if first is None else first, *opening, *closing]
    # T5 has no <s>, and starts with its padding.
    begin = tokenizer.pad_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    specials = [begin, tokenizer.pad_token_id, end, tokenizer.unk_token_id]
    with using_temporary_files(), tempfile.TemporaryDirectory() as folder:
        tokenizer.save_pretrained(folder)
        saved = json.loads(Path(folder, TOKENIZER_CONFIG).read_bytes())
    portable = {key: v for key, v in saved.items() if not key.endswith(("_file", "_path"))}
    return Seq2SeqConfig(stored_config(config), portable, specials, (before, after, start), tags)


def _vocabulary(tokenizer: Any, blueprint: Seq2SeqConfig) -> Vocabulary:
    """An entry for each of the model's outputs, also for those that no text is cut into."""
    names = {id_: token for token, id_ in tokenizer.get_vocab().items()}
    names |= dict.fromkeys(blueprint.tags.values(), "")
    symbols = dict.fromkeys(SPECIALS)
    for id_ in blueprint.library_ids[len(SPECIALS) :]:
        name = names.get(id_, "")
        symbols[name if name.split() == [name] and name not in symbols else f"{NO_TEXT}{id_}"] = (
            None
        )
    if tokenizer.is_fast:
        return Vocabulary(tuple(symbols), None, tokenizer.backend_tokenizer.to_str())
    return Vocabulary(tuple(symbols), tokenizer.sp_model.serialized_model_proto())
