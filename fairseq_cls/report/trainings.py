"""The trainings behind a run's results, as their steps and logs record them."""

import json
import re
from itertools import pairwise
from pathlib import Path

from fairseq_cls.runs.steps import read_step

Curve = dict[int, float]
"""A logged value at each update."""
_LOGGED = re.compile(rb"\| INFO \| (train_inner|train|valid) \| (\{.*\})")
_NOT_TERMS = {"epoch", "update", "ppl", "wps", "ups", "wpb", "bsz", "num_updates", "lr", "gnorm"}
_NOT_TERMS |= {"clip", "loss_scale", "train_wall", "gb_free", "wall", "marginal_error"}


def trainings_behind(step: Path) -> list[Path]:
    """The step's own first, then its teacher's and its translator's. Deleted ones are left out."""
    found = [step] if (step / "train.log").is_file() else []
    for name in read_step(step)["inputs"]:
        found += trainings_behind(step.with_name(name))
    return list(dict.fromkeys(found))


def teacher_of(training: Path) -> Path | None:
    words = read_step(training)["settings"].get("fairseq-train", [])
    teacher = dict(pairwise(words)).get("--teacher")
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
