"""The files that version 0.1 wrote. It kept no record, so a folder's description has to tell."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

_MODEL = (
    *("config.json", "generation_config.json", "model.safetensors", "model-0*-of-0*.safetensors"),
    *("model.safetensors.index.json", "tokenizer.json", "tokenizer_config.json", "vocab.json"),
    *("added_tokens.json", "special_tokens_map.json", "sentencepiece.bpe.model", "spiece.model"),
    *("source.spm", "target.spm", "target_vocab.json"),
)


def model_files(folder: Path) -> Iterator[Path]:
    if not (config := _description(folder / "config.json")):
        return
    yield folder / "config.json"
    if "pipeline" in config:
        yield from model_files(folder / "summarizer")
        yield from model_files(folder / "translator")
        yield from _matching(folder / "translator", _MODEL)
    else:
        yield folder / "model.safetensors"
        yield from _side_files(folder, {name: config[name] for name in ("source", "target")})
        yield from _matching(folder / "transformers", _MODEL)


def data_files(folder: Path) -> Iterator[Path]:
    if not (manifest := _description(folder / "manifest.json")):
        return
    streams = manifest["streams"]
    yield from (folder / "manifest.json", folder / "back_translation.json")
    yield from _side_files(folder, streams)
    kinds = [f"{a}-{b}.{name}" for a in streams for b in streams for name in (a, b)]
    for split in manifest["counts"]:
        yield from (folder / f"{split}_lines.txt", folder / f"pseudo_sources.{split}.jsonl")
        for kind in (*kinds, "alignment", "translator_attention"):
            yield from (folder / f"{split}.{kind}.{suffix}" for suffix in ("bin", "idx"))
    yield from data_files(folder / "teacher")
    yield from model_files(folder / "translator")


def result_files(splits: Iterable[str], folder: Path) -> Iterator[Path]:
    yield from model_files(folder / "model")
    yield from model_files(folder / "translator")
    yield from (folder / f"{split}.{suffix}" for split in splits for suffix in ("txt", "jsonl"))


def report_files(run: Path) -> Iterator[Path]:
    if (page := run / "report.html").is_file() and b"Made by fairseq-cls" in page.read_bytes():
        yield page


def _side_files(folder: Path, codecs: dict[str, Any]) -> Iterator[Path]:
    for name, side in codecs.items():
        yield folder / f"dict.{name}.txt"
        yield from [folder / side["tokenizer"]] if side["tokenizer"] else []


def _matching(folder: Path, patterns: Iterable[str]) -> Iterator[Path]:
    return (file for pattern in patterns for file in folder.glob(pattern))


def _description(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, AttributeError):
        if (content := json.loads(path.read_bytes())).get("format", "").startswith("fairseq-cls"):
            return dict(content)
    return {}
