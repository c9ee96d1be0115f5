"""The recipe ncls with a whole pretrained model, against a plain transformers loop.

usage: python benchmarks/fine_tuning.py FOLDER SRC TGT TRIPLES RUN
FOLDER has train, valid and test as .jsonl.gz. RUN is a new run folder. The two
train at the same time, on one core each, for one epoch.
"""

import json
import math
import random
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from timing import clock

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.splits import Corpus
from fairseq_cls.report.tables import percent, render_table
from fairseq_cls.scoring import score

MODEL, PREFIX = "google-t5/t5-small", "summarize: "
BATCH, RATE, SOURCE_LENGTH, TARGET_LENGTH = 16, 3e-4, 128, 32
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def encode(tokenizer: Any, documents: Sequence[str]) -> list[list[int]]:
    limit = SOURCE_LENGTH + len(tokenizer.tokenize(PREFIX))  # ours is the document's alone
    texts = [PREFIX + document for document in documents]
    return list(tokenizer(texts, truncation=True, max_length=limit)["input_ids"])


def padded(tokenizer: Any, rows: Sequence[list[int]]) -> Any:
    return tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(DEVICE)


def by_length(lengths: Sequence[Any]) -> list[list[int]]:
    """Batches of like lengths, as fairseq makes them. Random ones would be slower."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    return [order[start : start + BATCH] for start in range(0, len(order), BATCH)]


def fine_tune(model: Any, tokenizer: Any, rows: Rows, columns: Sequence[str]) -> float:
    """Returns the seconds of an update."""
    documents = encode(tokenizer, rows.texts(columns[0]))
    texts = list(rows.texts(columns[1]))
    summaries = tokenizer(text_target=texts, truncation=True, max_length=TARGET_LENGTH).input_ids
    batches = by_length([(len(d), len(s)) for d, s in zip(documents, summaries, strict=True)])
    random.Random(1).shuffle(batches)
    adam = torch.optim.AdamW(model.parameters(), RATE, (0.9, 0.98), weight_decay=0.01, fused=True)
    schedule = transformers.get_scheduler("linear", adam, len(batches) // 15, len(batches))
    model.train()
    start = clock()
    for batch in batches:
        labels = padded(tokenizer, [summaries[row] for row in batch]).input_ids
        logits = model(
            **padded(tokenizer, [documents[row] for row in batch]),
            decoder_input_ids=model.prepare_decoder_input_ids_from_labels(labels),
            use_cache=False,
        ).logits
        smoothed = torch.nn.CrossEntropyLoss(
            ignore_index=tokenizer.pad_token_id, label_smoothing=0.1
        )
        smoothed(logits.flatten(0, 1), labels.flatten()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        adam.step()
        schedule.step()
        adam.zero_grad()
    return (clock() - start) / len(batches)


def summarize(model: Any, tokenizer: Any, texts: Sequence[str]) -> list[str]:
    documents = encode(tokenizer, texts)
    summaries: dict[int, str] = {}
    search = {"num_beams": 5, "no_repeat_ngram_size": 3, "early_stopping": True}
    for batch in by_length(list(map(len, documents))):
        inputs = padded(tokenizer, [documents[row] for row in batch])
        written = model.eval().generate(**inputs, **search, max_new_tokens=TARGET_LENGTH - 1)
        summaries.update(zip(batch, tokenizer.batch_decode(written, True), strict=True))
    return [summaries[row] for row in range(len(texts))]


def start_ours(files: Mapping[str, Path], corpus: Corpus, triples: int, run: Path) -> Any:
    """It is validated only after its last update, so that neither picks a best checkpoint."""
    updates = math.ceil(triples / BATCH)
    flags = {
        **files,
        **{"source-lang": corpus.source_lang, "target-lang": corpus.target_lang, "out": run},
        **{"backbone": MODEL, "start-from": "scratch", "triples": triples, "max-update": updates},
        **{"max-source-length": SOURCE_LENGTH, "max-target-length": TARGET_LENGTH},
    }
    changes = {"save-interval-updates": updates, "validate-interval-updates": updates}
    changes |= {"save-interval-minutes": 0, "log-interval": 1}
    command = [sys.executable, "-m", "fairseq_cls", "run", "ncls"]
    words = [f"--{flag}={value}" for flag, value in flags.items()]
    words += [f"--set=all.{flag}={value}" for flag, value in changes.items()]
    return subprocess.Popen([*command, *words], stdout=sys.stderr)


def seconds_of_ours(run: Path) -> float:
    """By the clock of its log, so with its batching and logging."""
    lines = next(run.glob("steps/ncls-*/train.log")).read_text().splitlines()
    logged = [
        json.loads(line.partition("train_inner | ")[2])
        for line in lines
        if "train_inner | " in line
    ]
    walls = [float(each["wall"]) for each in logged]
    return (walls[-1] - walls[0]) / (len(walls) - 1)


def compare(files: Mapping[str, Path], source: str, target: str, triples: int, run: Path) -> str:
    corpus = Corpus(source, target, {split: [path] for split, path in files.items()}, {})
    splits = corpus.splits(corpus.target_summary, keep=triples)
    ours = start_ours(files, corpus, triples, run)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(MODEL).to(DEVICE)
    columns = corpus.document, corpus.target_summary
    seconds = fine_tune(model, tokenizer, splits["train"], columns)
    documents, references = (list(splits["test"].texts(column)) for column in columns)
    theirs = summarize(model, tokenizer, documents)
    if ours.wait():
        sys.exit("fairseq-cls run failed.")
    written = (run / "ncls/test.txt").read_text(encoding="utf-8").splitlines()
    table = [["", "seconds an update", "ratio", "ROUGE-1", "ROUGE-2", "ROUGE-L"]]
    for name, own, texts in (
        ("plain loop", seconds, theirs),
        ("ncls", seconds_of_ours(run), written),
    ):
        means = score(texts, references, lang=target).mean
        scores = (percent(means[metric].f) for metric in ("rouge1", "rouge2", "rougeL"))
        table.append([name, f"{own:.2f}", f"{own / seconds:.2f}", *scores])
    return render_table(table, "markdown")


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(1)
    folder, source, target, triples, run = sys.argv[1:]
    files = {split: Path(folder, f"{split}.jsonl.gz") for split in ("train", "valid", "test")}
    print(compare(files, source, target, int(triples), Path(run)))


if __name__ == "__main__":
    main()
