"""Summarizing and back-translating with each engine, against fairseq-generate.

usage: python benchmarks/decoding.py [--threads N] [TABLE SUMMARIZER.pt TRANSLATOR.pt]
TABLE has the documents and summaries of both checkpoints' languages. With no arguments, the demo
corpus trains them first. Times include opening the model, and leave out Python's imports.
By default a CPU is timed on one thread and on all of them.
"""

import argparse
import contextlib
import importlib.util
import io
import logging
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import fairseq_cli.generate
import torch
from timing import median_seconds

import fairseq_cls.tasks  # noqa: F401
from corpus import cells
from fairseq_cls import Summarizer
from fairseq_cls.corpus.rows import Rows
from fairseq_cls.defaults import ENGINES
from fairseq_cls.inference.translation.documents import translate_documents
from fairseq_cls.inference.translation.opening import open_translator
from fairseq_cls.models.decoding import Decoding
from fairseq_cls.report.tables import render_table
from fairseq_cls.scoring import score
from fairseq_cls.stages.preparation import write_streams
from fairseq_cls.store.checkpoint import read_model
from fairseq_cls.store.export import export_model
from fairseq_cls.text.sentences import split_sentences

_STOCK = "fairseq-generate"
_Decode = Callable[[], list[str]]


def stock_decoder(
    checkpoint: Path, texts: Sequence[str], data: Path, *flags: object, cuts_runaways: bool = False
) -> _Decode:
    """It gets its text already cut and binarized, which ours does within its time."""
    source, target = read_model(checkpoint).text_codecs()
    rows = Rows.store(["in", "out"], enumerate(([text, "x"] for text in texts), 1))
    roles = {"document": "in", "summary": "out"}
    data.mkdir()
    write_streams(data, {"test": rows}, roles, {"in": source, "out": target})
    ours = ("--task", "cross_lingual_summarization", "--path", checkpoint)
    arguments = (data, *ours, "--unkpen", "inf", "--num-workers", 0, "--no-progress-bar", *flags)

    lengths = [len(source.vocabulary.split(text)) for text in texts]

    def kept(pieces: list[str], row: int) -> list[str]:
        ran_away = cuts_runaways and len(pieces) >= 3 * lengths[row] + 10
        return pieces[: lengths[row]] if ran_away else pieces

    def decode() -> list[str]:
        sys.argv[1:] = map(str, arguments)
        with contextlib.redirect_stdout(io.StringIO()) as out:
            fairseq_cli.generate.cli_main()
        lines = (line.split("\t") for line in out.getvalue().split("\n") if line.startswith("H-"))
        written = {int(name[2:]): pieces.split() for name, _, pieces in lines}
        return [target.vocabulary.join(kept(written[row], row)) for row in range(len(texts))]

    return decode


def compare(
    title: str, stock: _Decode, ours: Callable[[str], list[str]], judge: Callable[[list[str]], str]
) -> list[list[str]]:
    engines = ENGINES if importlib.util.find_spec("ctranslate2") else ["fairseq"]  # the GPU bundle
    decoders: dict[str, _Decode] = {name: partial(ours, name) for name in engines}
    decoders = {_STOCK: stock, **decoders}
    texts: dict[str, list[str]] = {}

    def keep(name: str) -> None:
        texts[name] = decoders[name]()

    seconds = median_seconds({name: partial(keep, name) for name in decoders}, rounds=3)
    return [
        [
            *(title, name, f"{seconds[name]:.1f}", f"{seconds[_STOCK] / seconds[name]:.2f}"),
            f"{100 * fmean(map(str.__eq__, texts[name], texts[_STOCK])):.1f}",
            judge(texts[name]),
        ]
        for name in decoders
    ]


def summarizing(table: Path, checkpoint: Path, folder: Path) -> list[list[str]]:
    source, target = read_model(checkpoint).text_codecs()
    documents, references = (
        cells(table, f"doc_{source.lang}"),
        cells(table, f"summary_{target.lang}"),
    )
    (model := folder / "model").mkdir()
    export_model(checkpoint, model)
    search = ("--beam", Decoding.beam, "--no-repeat-ngram-size", Decoding.no_repeat_ngram)
    stock = stock_decoder(checkpoint, documents, folder / "documents", *search, "--batch-size", 32)

    def summarize(engine: str) -> list[str]:
        return Summarizer.load(model, engine=engine).summarize(documents, check_text=False)

    def rouge(summaries: list[str]) -> str:
        return f"{100 * score(summaries, references, lang=target.lang).mean['rouge1'].f:.2f}"

    return compare(f"summarize {len(documents):,}, beam {Decoding.beam}", stock, summarize, rouge)


def translating(table: Path, checkpoint: Path, folder: Path, beam: int) -> list[list[str]]:
    """Each document's first sentence, if the translator reads it whole."""
    source, target = read_model(checkpoint).text_codecs()
    documents = cells(table, f"doc_{source.lang}")
    firsts = dict.fromkeys(split_sentences(each, source.lang)[0] for each in documents)
    sentences = [text for text in firsts if len(source.vocabulary.split(text)) < source.max_length]
    # The bounds of our fairseq engine, on a translation and on a batch.
    search = ("--beam", beam, "--max-len-a", 3, "--max-len-b", 10, "--max-tokens", 12_000 // beam)
    data = folder / f"sentences-{beam}"
    stock = stock_decoder(checkpoint, sentences, data, *search, cuts_runaways=True)

    def translate(engine: str) -> list[str]:
        translator = open_translator(str(checkpoint), source.lang, target.lang, None, None, engine)
        return [each.text for each in translate_documents(translator, sentences, beam)]

    return compare(f"translate {len(sentences):,}, beam {beam}", stock, translate, lambda _: "")


def train_on_demo(folder: Path) -> list[Path]:
    program = Path(sys.executable).parent / "fairseq-cls"
    files = [f"--{name}=demo/{name}.jsonl" for name in ("train", "valid", "parallel")]
    run = ("run", "pseudo-source", "--source-lang=zh", "--target-lang=en", "--max-update=300")
    for arguments in (("demo", "--out=demo"), (*run, *files, "--preset=tiny", "--out=run")):
        subprocess.run([program, *arguments], cwd=folder, check=True, stdout=sys.stderr)
    patterns = (
        f"run/steps/{name}-*/checkpoint_best.pt" for name in ("pseudo-source", "translator")
    )
    return [folder / "demo/train.jsonl", *(next(folder.glob(pattern)) for pattern in patterns)]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    most = 1 if torch.cuda.is_available() else len(os.sched_getaffinity(0))
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")  # fairseq-generate's
    rows = [["threads", "work", "engine", "seconds", "times as fast", "% the same text", "ROUGE-1"]]
    with tempfile.TemporaryDirectory() as name:
        table, summarizer, translator = args.files or train_on_demo(Path(name))
        for threads in [args.threads] if args.threads else sorted({1, most}):
            torch.set_num_threads(threads)
            (folder := Path(name, f"threads-{threads}")).mkdir()
            timed = summarizing(table, summarizer, folder)
            for beam in (1, 4):
                timed += translating(table, translator, folder, beam)
            rows += [[str(threads), *row] for row in timed]
    print(render_table(rows, "markdown", labels=3))


if __name__ == "__main__":
    main()
