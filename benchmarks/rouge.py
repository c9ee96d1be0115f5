"""ROUGE-1, 2 and summary-level L with stemming, on 2,000 multi-sentence pairs and one thread.

    .venv/bin/python benchmarks/rouge.py [FILE]

FILE is English text with one document of several sentences a line, and defaults to the demo
corpus. Each document is a reference. Its summary is a seeded rewrite that shares about half of its
words. Every scorer gets the same sentences, and starts with empty caches.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import rouge_score.rouge_scorer
import rouge_score_rs.rouge_scorer

from fairseq_cls.corpus.demo import demo_records
from fairseq_cls.files.lines import join_lines, read_lines
from fairseq_cls.report.tables import render_table
from fairseq_cls.scoring import score
from fairseq_cls.scoring.stemmer import stem
from fairseq_cls.text.sentences import split_sentences

PAIRS = 2000
REPEATS = 3


def rewrite(document: str, words: Sequence[str], generator: random.Random) -> str:
    sentences = []
    for first, *middle, last in (
        s.split() for s in split_sentences(document, "en") if " " in s.strip()
    ):
        changed = [generator.choice([word, generator.choice(words)]) for word in middle]
        sentences.append(" ".join([first, *changed, last]))
    return " ".join(generator.sample(sentences, len(sentences)))


def ours(summaries: Sequence[str], references: Sequence[str]) -> Callable[[], float]:
    def run() -> float:
        stem.cache_clear()
        return score(summaries, references, lang="en").mean["rouge1"].f

    return run


def peer(module: Any, summaries: Sequence[str], references: Sequence[str]) -> Callable[[], float]:
    found, wanted = (
        ["\n".join(split_sentences(t, "en")) for t in ts] for ts in (summaries, references)
    )

    def run() -> float:
        scorer = module.RougeScorer(["rouge1", "rouge2", "rougeLsum"], use_stemmer=True)
        return fmean(each["rouge1"].fmeasure for each in map(scorer.score, wanted, found))

    return run


def fastest(run: Callable[[], object]) -> float:
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def command_seconds(headlines: Sequence[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("summaries", "references")]
        for file, lines in zip(files, (headlines, headlines[::-1]), strict=True):
            file.write_text(join_lines(lines), encoding="utf-8")
        flags = ["--lang", "en", "--summaries", str(files[0]), "--references", str(files[1])]
        command = [sys.executable, "-m", "fairseq_cls", "score", *flags]
        return fastest(lambda: subprocess.run(command, check=True, capture_output=True))


def main() -> None:
    os.environ["RAYON_NUM_THREADS"] = "1"
    briefs, generator = demo_records(PAIRS), random.Random(0)
    documents = (
        list(read_lines(Path(sys.argv[1]))) if sys.argv[1:] else [b["doc_en"] for b in briefs]
    )
    references = [text for text in documents if len(split_sentences(text, "en")) > 1][:PAIRS]
    words = [word for text in references for word in text.split() if word.isalpha()]
    summaries = [rewrite(text, words, generator) for text in references]
    scorers = {
        "rouge-score": peer(rouge_score.rouge_scorer, summaries, references),
        "fairseq-cls": ours(summaries, references),
        "rouge-score-rs": peer(rouge_score_rs.rouge_scorer, summaries, references),
    }
    seconds = {name: fastest(run) for name, run in scorers.items()}
    rows = [["scorer", "seconds", "times as fast", "ROUGE-1"]]
    for name, run in scorers.items():
        speed = seconds["rouge-score"] / seconds[name]
        rows.append([name, f"{seconds[name]:.2f}", f"{speed:.1f}", f"{100 * run():.2f}"])
    length = fmean(len(text.split()) for text in references)
    print(f"{len(references):,} pairs of {length:.0f} words\n{render_table(rows)}")
    whole = command_seconds([brief["summary_en"] for brief in briefs])
    print(f"fairseq-cls score on {PAIRS:,} headlines, from start to exit: {whole:.2f} s")


if __name__ == "__main__":
    main()
