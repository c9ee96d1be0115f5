"""How a back-translation went, as plain text."""

from collections.abc import Mapping
from typing import Any

from fairseq_cls.files.tables.source import first_numbers


def describe_bleu(bleu: Mapping[str, Any], translator: str) -> str:
    return (
        f"The {translator}'s BLEU on {bleu['pairs']:,} held-out pairs is "
        f"{100 * bleu['score']:.1f} ({bleu['signature']})."
    )


def describe_back_translation(report: Mapping[str, Any]) -> str:
    lines = [describe_bleu(report["bleu"], "translator")] if report["bleu"] else []
    for split in ("train", "valid"):
        if counts := report.get(split):
            faults = [
                f"{counts[fault]:,} {fault}"
                + f" (at line {first_numbers(counts[f'{fault}_lines'])})" * bool(counts[fault])
                for fault in ("empty", "runaway")
            ]
            lines.append(
                f"Pseudo-sources for {split}: {counts['documents']:,} documents, "
                f"{counts['sentences']:,} sentences, {', '.join(faults)}."
            )
    if "valid" in report:
        lines.append("Students are validated on back-translated documents, not on real ones.")
    return "\n".join(lines)
