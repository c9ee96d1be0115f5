"""The back-translation steps alone, published as a data folder for fairseq-train."""

import json
from pathlib import Path
from typing import Any

from fairseq_cls.corpus.inputs import Inputs
from fairseq_cls.files.outputs import OutputFolder
from fairseq_cls.files.storage import FolderFormat
from fairseq_cls.recipes.zero_shot import ZeroShot
from fairseq_cls.runs.locks import using
from fairseq_cls.runs.steps import Steps, copy_result
from fairseq_cls.stages.experiment import Experiment
from fairseq_cls.stages.settings import Settings

_REPORT = FolderFormat("fairseq-cls back-translation", version=1, file="back_translation.json")


def back_translate(inputs: Inputs, settings: Settings, data: OutputFolder) -> dict[str, Any]:
    """Returns the report. Until `data` is whole, the work is kept in a folder beside it."""
    work = Path(f"{data.path.resolve()}.partial")
    plan, corpus = Steps(work), inputs.monolingual
    steps = ZeroShot(Experiment(plan, settings), inputs, whole_documents=True)
    if test := corpus.tables.get("test"):
        test.require(corpus.source)

    def splits_with(column: str) -> list[str]:
        return ["train", "valid", *(["test"] if test and test.having(column) else [])]

    teacher = steps.teacher_data(splits_with(corpus.document))
    student = steps.student_data(dense=settings.relaying.dense, names=splits_with(corpus.source))
    pseudo = steps.pseudo_sources
    with using(work, alone=True):
        plan.carry_out()
        with data.writing() as draft:
            copy_result(student, draft)
            copy_result(teacher, draft / "teacher")
            if pseudo.translator.folder:
                copy_result(pseudo.translator.folder, draft / "translator")
            for split in pseudo.splits:
                records = ({"line": row.line, **row.cells} for row in pseudo.rows(split))
                with (draft / f"pseudo_sources.{split}.jsonl").open("w", encoding="utf-8") as out:
                    out.writelines(json.dumps(each, ensure_ascii=False) + "\n" for each in records)
            _REPORT.write(draft, report := pseudo.report())
        plan.discard()
    return report
