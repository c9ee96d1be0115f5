"""The trainings behind a run's results, as their steps and logs record them."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from fairseq_cls.runs.steps import STEP

Curve = dict[int, float]
"""By update."""
_LOGGED = re.compile(rb"\| INFO \| (train_inner|train|valid) \| (\{.*\})")
_NOT_TERMS = {"epoch", "update", "ppl", "wps", "ups", "wpb", "bsz", "num_updates", "lr", "gnorm"}
_NOT_TERMS |= {"clip", "loss_scale", "train_wall", "gb_free", "wall", "marginal_error"}


def trainings_behind(step: Path) -> list[Path]:
    """The step's own first, then its teacher's and its translator's. Deleted ones are left out."""
    found = [step] if (step / "train.log").is_file() else []
    for word in _words(_settings(step)):
        if re.fullmatch(r"[\w-]+-[0-9a-f]{10}", name := word.removeprefix("../")):
            found += trainings_behind(step.with_name(name))
    return list(dict.fromkeys(found))


def teacher_of(training: Path) -> Path | None:
    teacher = dict(pairwise(_settings(training).get("fairseq-train", []))).get("--teacher")
    return training.with_name(Path(teacher).name) if teacher else None


def read_curves(training: Path) -> dict[str, dict[str, Curve]]:
    """By term and by "training" or "validation". Of updates that were redone, the last counts."""
    curves: dict[str, dict[str, Curve]] = {"training": {}, "validation": {}}
    for source, text in _LOGGED.findall((training / "train.log").read_bytes()):
        try:
            logged = json.loads(text)
        except ValueError:  # a kill cut the line short
            continue
        if source == b"train" and curves["training"]:
            continue  # an epoch's mean serves only a training too short for any other
        prefix = "" if source == b"train_inner" else f"{source.decode()}_"
        values = {name.removeprefix(prefix): value for name, value in logged.items()}
        into = curves["validation" if source == b"valid" else "training"]
        for name in values.keys() - _NOT_TERMS:
            into.setdefault(name, {})[int(values["num_updates"])] = float(values[name])
    terms = sorted(curves["training"], key=lambda name: (name != "loss", name))
    terms += ["rouge1"] * ("rouge1" in curves["validation"])
    return {
        term: {kind: each[term] for kind, each in curves.items() if term in each} for term in terms
    }


def _settings(step: Path) -> Mapping[str, Any]:
    return dict(STEP.read(step)["settings"]) if STEP.is_in(step) else {}


def _words(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _words(each)
