"""The steps that run one fairseq-train command, and export its best checkpoint."""

import json
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fairseq_cls.errors import UserError
from fairseq_cls.inference.device import choose_device, release_memory
from fairseq_cls.plugins import PLUGIN_PREFIX
from fairseq_cls.runs.commands import command_line, run_fairseq
from fairseq_cls.runs.side_by_side import sharers
from fairseq_cls.runs.steps import fingerprint_files, from_step
from fairseq_cls.stages.copies import PLUGIN, copy_plugin
from fairseq_cls.stages.data import Data
from fairseq_cls.stages.experiment import Experiment
from fairseq_cls.stages.overrides import ON, by_flag, with_changes
from fairseq_cls.stages.timing import fit_schedule
from fairseq_cls.stages.training_flags import STATES, TrainingFlags, training_flags
from fairseq_cls.store.export import export_model
from fairseq_cls.store.pipeline import change_decoding
from fairseq_cls.tasks.command_line import code_behind, training_flag_error
from fairseq_cls.text.words import repeats

logger = logging.getLogger(__name__)

_TUNED_LAYERS_RATE = 0.2  # of the decoder's
_MEASURED_ROWS, _BANS, _RARE = 1000, range(3, 17), 0.03
_LONG_BAN = 8  # it lets a name come twice
_ROWS_TO_TRUST_ROUGE = 500  # on fewer, its noise is larger than the gaps between checkpoints


def plan_training(
    experiment: Experiment, name: str, data: Data, flags: Sequence[object], terms: Sequence[str]
) -> Path:
    """Returns the model folder. `terms` are the names of those that `flags` stand for."""
    steps, settings = experiment.steps, experiment.settings
    changes = experiment.overrides.for_step("all", data.group, name)
    if data.group != "translator" and experiment.summarizer_kind.frozen_layers:
        changes = _over_frozen_layers(data) | changes
    is_pretrained = experiment.kind.is_complete and not experiment.is_own_translator(data.group)
    if is_pretrained and settings.lora_rank:
        flags = [*flags, "--lora-rank", settings.lora_rank]
    schedule = fit_schedule(experiment, name, data, terms, changes)
    if schedule.validations == 1:  # there is no checkpoint to choose, and a search takes minutes
        changes = {"best-checkpoint-metric": "nll_loss", **changes}
    size = data.size, schedule.batch_size or settings.preset.batch_of(data.group)
    chosen = training_flags(flags, schedule, *size, settings, changes)
    words = with_changes(chosen.decisive, chosen.incidental)
    if (changes or settings.plugin) and (fault := training_flag_error(words)):
        raise UserError(
            f"fairseq-train refuses the flags of {name}: {fault}. Correct them, or give a "
            "flag of one criterion to its recipe alone, as in --set sinkhorn.kd-scale=summary."
        )
    code = code_behind(by_flag(words), terms)
    if settings.plugin and any(each.__module__.startswith(PLUGIN_PREFIX) for each in code):
        plugin = from_step(copy_plugin(steps, settings.plugin)) / PLUGIN
        chosen = replace(chosen, decisive=[*chosen.decisive, "--plugin", str(plugin)])
    files = {flag: fingerprint_files(path) for flag, path in chosen.files.items()}
    is_small = experiment.is_small and chosen.processes == 1 and "arch" not in changes
    trained = steps.add(
        name,
        f"Train {name}: {chosen.updates:,} updates",
        {"fairseq-train": chosen.decisive, **files},
        lambda folder: _train(folder, name, chosen),
        resumes=True,
        commands=[command_line("train", chosen.complete())],
        small_updates=chosen.updates * is_small,
        revision=sum(getattr(each, "revision", 0) for each in code) + ("--amp" in words),
    )
    search = _search(experiment, data) if is_pretrained else {}
    export = partial(_export, trained, search)
    return steps.add(f"{name}-model", f"Export {name}", {"checkpoint": trained, **search}, export)


def _search(experiment: Experiment, data: Data) -> dict[str, int]:
    """A ban on repeats must allow those of the training summaries, such as a speaker's name."""
    if experiment.is_translator:
        return {"no_repeat_ngram": 0}
    if not (experiment.preset.is_auto and experiment.pretrained):
        return {}
    columns = (each.texts()[each.roles["summary"]] for each in (data, *data.more))
    texts = (text for each in columns for text in each[:: len(each) // _MEASURED_ROWS + 1])
    if not (rows := list(map(experiment.pretrained[1].split, texts))):  # they are yet to be written
        # A student of a teacher's search has no use for a beam of its own.
        greedy = {"beam": 1} if experiment.inputs.is_taught else {}
        return {"no_repeat_ngram": _LONG_BAN, **greedy}
    allowed = (n for n in _BANS if sum(repeats(row, n) for row in rows) <= _RARE * len(rows))
    return {"no_repeat_ngram": next(allowed, 0)}


def _over_frozen_layers(data: Data) -> dict[str, str]:
    """The flags that such a network has, unless the user changes them."""
    schedule, flags = data.schedule, {"state-cache": str(from_step(Path(STATES)))}
    flags["encoder-lr"] = f"{schedule.lr * _TUNED_LAYERS_RATE:g}"
    if schedule.validations > 1 and len(data.splits["valid"]) < _ROWS_TO_TRUST_ROUGE:
        flags |= {"best-checkpoint-metric": "nll_loss", "eval-rouge": ON}
    return flags


def _train(folder: Path, name: str, flags: TrainingFlags) -> None:
    """Train in `folder`, carrying on from any checkpoint that an earlier attempt left there."""
    updates = flags.updates
    release_memory()
    # Decided here, since a child that asks in another way can get another answer.
    device = ["--cpu"] if choose_device().type == "cpu" else []
    label = f"{name}: " * (sharers() > 1)
    with tqdm(total=updates, desc=name, unit="update", leave=False, disable=None) as bar:
        try:
            run_fairseq(
                "train",
                flags.complete(),
                folder=folder,
                log=folder / "train.log",
                processes=flags.processes,
                device=device,
                on_line=lambda line: _show_progress(line, bar, updates, label),
            )
        except UserError as error:
            raise UserError(str(error).replace("--set STEP.", f"--set {name}.")) from None
    for checkpoint in folder.glob("checkpoint_[0-9]*_*[0-9].pt"):
        checkpoint.unlink()


def _export(trained: Path, search: Mapping[str, int], folder: Path) -> None:
    best = trained / "checkpoint_best.pt"  # there is none if --set turned validation off
    export_model(best if best.exists() else trained / "checkpoint_last.pt", folder)
    if search:
        change_decoding(folder, search)


def _show_progress(line: str, bar: "tqdm[Any]", updates: int, label: str) -> None:
    fields = line.split(" | ", 3)
    if len(fields) < 4:
        return
    _, level, source, message = fields
    is_json = message.startswith("{")  # --set can change the log's format
    if source == "train_inner" and is_json:
        stats = json.loads(message)
        terms = {name: stats[name] for name in ("loss", "sinkhorn", "attention") if name in stats}
        bar.set_postfix(terms, refresh=False)
        bar.update(int(stats["num_updates"]) - bar.n)
    elif source == "valid" and is_json:
        stats = json.loads(message)
        logger.info(
            "  %supdate %s of %d: validation loss %s%s",
            *(label, stats["valid_num_updates"], updates, stats["valid_loss"]),
            f", ROUGE-1 {stats['valid_rouge1']} by a quick search"
            if "valid_rouge1" in stats
            else "",
        )
    elif resumed := re.match(r"Loaded checkpoint .* @ (\d+) updates", message):
        logger.info("  %scarrying on from update %s", label, resumed[1])
    elif level == "WARNING" and source.startswith("fairseq_cls."):
        logger.warning("  %s%s", label, message)
