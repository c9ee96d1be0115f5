"""What a run's models show of their teachers: the distance of their states, and the relay."""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fairseq_cls.errors import UserError
from fairseq_cls.inference.distance import state_distances
from fairseq_cls.inference.relay import trace_relay
from fairseq_cls.report.comparisons import Comparison
from fairseq_cls.report.plots import image_address
from fairseq_cls.report.relay import draw_relay
from fairseq_cls.report.trainings import teacher_of, trainings_behind
from fairseq_cls.runs.results import read_results, relay_arguments
from fairseq_cls.store.pipeline import Pipeline

_DOCUMENTS = 100


def measure_distances(run: Path, comparisons: Sequence[Comparison]) -> dict[str, Any]:
    """By result, for the students that read their teacher's documents. Earlier ones are reused."""
    results, known = read_results(run), read_results(run, "distances")
    distances = {n: d for n, d in known.items() if d["step"] == results.get(n, {}).get("step")}
    for comparison in comparisons:
        students: dict[Path, dict[str, Path]] = {}
        for name, each in comparison.systems.items():
            if name in results and name not in distances and not each.is_zero_shot:
                model = run / "steps" / results[name]["step"]
                trainings = [] if Pipeline.read(model) else trainings_behind(model)
                if trainings and (teacher := teacher_of(trainings[0])) and teacher.is_dir():
                    students.setdefault(teacher, {})[name] = model
        rows = comparison.reader.seeds[0][:_DOCUMENTS]
        documents = [row.document for row in rows if row.document]
        about = {"split": comparison.split, "documents": len(documents)}
        for teacher, models in students.items() if documents else ():
            with suppress(UserError):  # states of another width have no distance
                for name, measured in state_distances(teacher, models, documents).items():
                    steps = {"step": models[name].name, "teacher": teacher.name}
                    distances[name] = {**steps, **about, **measured}
    return distances


def relay_picture(run: Path) -> Mapping[str, str] | None:
    """The "name" of the first student that was taught where to attend, and its "image"."""
    for name, result in read_results(run).items():
        if "relay-k" not in (result.get("relay") or {}):
            continue
        with suppress(UserError):  # its steps may be gone
            example = trace_relay(**relay_arguments(run, result), split="train", line=None)
            draw_relay(example, picture := io.BytesIO(), "svg")
            return {"name": name, "image": image_address(picture.getvalue())}
    return None
