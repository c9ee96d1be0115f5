"""Fine-tuning T5 with transformers alone, as a careful user would."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import transformers

MODEL, PREFIX = "google-t5/t5-small", "summarize: "
BATCH, RATE, SOURCE_LENGTH, TARGET_LENGTH = 16, 3e-4, 128, 32
_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class PlainLoop:
    def __init__(self) -> None:
        torch.manual_seed(1)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
        self._model = transformers.AutoModelForSeq2SeqLM.from_pretrained(MODEL).to(_DEVICE)

    def updates(self, texts: Sequence[str], written: Sequence[str]) -> Iterator[None]:
        """One epoch. It pauses after each update."""
        model, documents = self._model.train(), self._encode(texts)
        limit = {"truncation": True, "max_length": TARGET_LENGTH}
        summaries = self._tokenizer(text_target=list(written), **limit).input_ids
        batches = _by_length([(len(d), len(s)) for d, s in zip(documents, summaries, strict=True)])
        random.Random(1).shuffle(batches)
        weights = list(model.parameters())
        adam = torch.optim.AdamW(weights, RATE, (0.9, 0.98), weight_decay=0.01, fused=True)
        schedule = transformers.get_scheduler("linear", adam, len(batches) // 15, len(batches))
        pad = self._tokenizer.pad_token_id
        smoothed = torch.nn.CrossEntropyLoss(ignore_index=pad, label_smoothing=0.1)
        for batch in batches:
            labels = self._padded([summaries[row] for row in batch]).input_ids
            logits = model(
                **self._padded([documents[row] for row in batch]),
                decoder_input_ids=model.prepare_decoder_input_ids_from_labels(labels),
                use_cache=False,
            ).logits
            smoothed(logits.flatten(0, 1), labels.flatten()).backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            adam.step()
            schedule.step()
            adam.zero_grad()
            yield

    def summarize(self, texts: Sequence[str]) -> list[str]:
        model, documents, summaries = self._model.eval(), self._encode(texts), dict[int, str]()
        search = {"num_beams": 5, "no_repeat_ngram_size": 3, "early_stopping": True}
        for batch in _by_length(list(map(len, documents))):
            inputs = self._padded([documents[row] for row in batch])
            written = model.generate(**inputs, **search, max_new_tokens=TARGET_LENGTH - 1)
            summaries.update(zip(batch, self._tokenizer.batch_decode(written, True), strict=True))
        return [summaries[row] for row in range(len(texts))]

    def _encode(self, documents: Sequence[str]) -> list[list[int]]:
        limit = SOURCE_LENGTH + len(self._tokenizer.tokenize(PREFIX))  # ours leaves out the prefix
        texts = [PREFIX + document for document in documents]
        return list(self._tokenizer(texts, truncation=True, max_length=limit)["input_ids"])

    def _padded(self, rows: list[list[int]]) -> Any:
        return self._tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(_DEVICE)


def _by_length(lengths: Sequence[Any]) -> list[list[int]]:
    """Batches of like lengths, as fairseq makes them. Random ones would be slower."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    return [order[start : start + BATCH] for start in range(0, len(order), BATCH)]
