"""The preset auto: a start for the languages and the machine, and sizes for the corpus."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fairseq_cls.corpus.inputs import Inputs
from fairseq_cls.corpus.pairs import SeveralPairs
from fairseq_cls.defaults import AUTO, SENTENCE_ENCODER
from fairseq_cls.inference.auto import translators
from fairseq_cls.recipes.choice import PIPELINES, TAUGHT, those_that_train
from fairseq_cls.recipes.combined import COMBINED
from fairseq_cls.recipes.pipelines import choose_pipelines
from fairseq_cls.recipes.presets import PRESETS
from fairseq_cls.recipes.registry import Recipe
from fairseq_cls.stages.budget import PLANNED_SHARE, Budget
from fairseq_cls.stages.experiment import Experiment
from fairseq_cls.stages.settings import Schedule, Settings
from fairseq_cls.text.columns import SUMMARY, Column, doc_in, summary_in
from fairseq_cls.text.languages import Language

# The first that knows both languages is taken. All may be used commercially.
_ON_A_CPU = {
    SENTENCE_ENCODER: (
        "ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn "
        "mr ms my nb nl pl pt ro ru sk sl sq sr sv th tr uk ur vi zh"
    ),
    "FacebookAI/xlm-roberta-base": "",
}
_ON_A_GPU = {
    "facebook/mbart-large-50": (
        "af ar az bn cs de en es et fa fi fr gl gu he hi hr id it ja ka kk km ko lt lv mk ml mn mr "
        "my ne nl pl ps pt ro ru si sl sv sw ta te th tl tr uk ur vi xh zh"
    ),
    "google/mt5-base": "",
}
# Between languages that it can translate already, it learns more in the same time.
_T5, _T5_LR = "google-t5/t5-small", 1e-3
_T5_TRANSLATION_UPDATES = 2000  # it has only the corpus's terms to learn
_UPDATES_FOR_T5 = 150  # it begins by summarizing in English
_DOCUMENT_LIMITS = (1024, 512, 384, 256, 192, 128)
_LONGEST_SUMMARY = 512
_BYTES_OF_A_SHORT_PIECE, _BYTES_OF_A_LONG_SENTENCE = 2, 300
_EFFORT_FOR_A_PIPELINE = 0.25  # which is half of its updates
_FEWEST_PASSES, _LEAST_SHARE = 3, 0.6  # the share is for a stage that wants few
_EFFORT_TO_OVERFIT = 0.5
_ROWS_FOR_A_LAYER = 3000
_SUMMARIZERS = ("teacher", "student", "zero_shot_student")


def fit_to_corpus(settings: Settings, inputs: Inputs, recipes: Sequence[Recipe]) -> Settings:
    """As if time were no limit."""
    machine = settings.machine
    assert machine
    if chooses := settings.backbone == AUTO:
        only_joins = settings.summarizer and all(r.name in (*PIPELINES, "tltran") for r in recipes)
        is_unwanted = only_joins or any(recipe.from_scratch for recipe in recipes)
        backbone = None if is_unwanted else choose_backbone(inputs.languages, machine.has_gpu)
        settings = replace(settings, backbone=backbone)
        if backbone and any(recipe.name == COMBINED for recipe in recipes):
            preset = replace(settings.preset, pipelines=choose_pipelines(settings, inputs))
            settings = replace(settings, preset=preset)
    if not those_that_train(recipes, bool(settings.summarizer)):
        return settings
    columns = inputs.training_text
    summaries = (
        text for c, texts in columns.items() if Column(c).kind == SUMMARY for text in texts
    )
    longest = max((len(text.encode()) for text in summaries), default=math.inf)
    if settings.taught_by and (sentences := settings.taught_by.sentences):
        longest = max(sentences * _BYTES_OF_A_LONG_SENTENCE, 0 if math.isinf(longest) else longest)
    preset = replace(
        settings.preset,
        max_source_length=_DOCUMENT_LIMITS[not machine.has_gpu],
        r_drop=True,
        tuned_layers=int(len(inputs.training_rows) >= _ROWS_FOR_A_LAYER),
        max_target_length=round(min(longest / _BYTES_OF_A_SHORT_PIECE + 16, _LONGEST_SUMMARY)),
    )
    if machine.has_gpu:
        larger = PRESETS["small"]
        preset = replace(preset, arch=larger.arch, translator=larger.translator, translation_beam=4)
    if not (settings.backbone or settings.start):
        schedules: dict[str, Any] = {
            name: _from_scratch(getattr(preset, name)) for name in _SUMMARIZERS
        }
        preset = replace(preset, **schedules)
    settings = replace(settings, preset=preset)
    usual = TAUGHT if settings.taught_by else COMBINED
    is_free = chooses and [each.name for each in recipes] == [usual] and not preset.pipelines
    if is_free and not machine.has_gpu and _suits_t5(inputs):
        own = replace(preset, fine_tuning_lr=_T5_LR, translation_updates=_T5_TRANSLATION_UPDATES)
        return replace(settings, backbone=_T5, preset=own, fallback=settings)
    return settings


def choose_backbone(languages: Sequence[str], has_gpu: bool) -> str:
    wanted, table = {Language.of(lang).base for lang in languages}, [_ON_A_CPU, _ON_A_GPU][has_gpu]
    return next(name for name, known in table.items() if not known or wanted <= {*known.split()})


def cheaper(settings: Settings, budget: Budget) -> Settings | None:
    """Settings that come nearer to what `budget` allows. None if these keep within it."""
    effort, preset = budget.affordable_effort(), settings.preset
    if effort < 1 and not settings.wanted_minutes:
        wanted = math.ceil(budget.seconds(1) / 60 / PLANNED_SHARE)
        settings = replace(settings, wanted_minutes=wanted)
    last = [each for each in budget.trainings.values() if not each.is_preparatory]
    is_starved = any(
        each.passes(effort) < min(_FEWEST_PASSES, _LEAST_SHARE * each.passes(1)) for each in last
    )
    read = max((source.lengths.read for each in last for source in each.sources), default=0)
    lower = [limit for limit in _DOCUMENT_LIMITS if limit < min(read, preset.max_source_length)]
    if effort < _EFFORT_FOR_A_PIPELINE and preset.pipelines:
        return replace(settings, preset=replace(preset, pipelines=preset.pipelines[1:]))
    if effort < _EFFORT_TO_OVERFIT and preset.r_drop:
        return replace(settings, preset=replace(preset, r_drop=False, rereads_pairs=False))
    is_late = budget.seconds(effort) > 60 * budget.minutes
    is_brief = any(each.updates(effort) < _UPDATES_FOR_T5 for each in last)
    if settings.fallback and (is_late or is_brief):
        return settings.fallback
    if is_starved and preset.tuned_layers:
        return replace(settings, preset=replace(preset, tuned_layers=0))
    keeps_limit = settings.fallback or settings.max_source_length or settings.start
    if is_starved and lower and not keeps_limit:
        return replace(settings, preset=replace(preset, max_source_length=lower[0]))
    if is_starved and preset.rereads_sources:  # they teach more with their other summary
        return replace(settings, preset=replace(preset, rereads_sources=False))
    return None if effort == settings.effort else replace(settings, effort=effort)


def describe_plan(experiment: Experiment) -> str:
    budget, settings = experiment.budget, experiment.settings
    assert budget
    start = settings.teacher or settings.start or settings.backbone or "scratch"
    lines = [f"The plan for {settings.machine}:", f"  start from {start}"]
    if others := [each.name for each in experiment.backbones if each is not experiment.backbone]:
        lines.append(f"  also fine-tune {' and '.join(others)}")
    if not experiment.given:
        limit = settings.max_source_length or experiment.preset.max_source_length
        limit = min(limit, experiment.backbone.max_lengths[0]) if experiment.backbone else limit
        lines.append(f"  read documents whole up to {limit} pieces, and a selection of longer ones")
    for name, each in budget.trainings.items():
        rows, passes = sum(source.rows for source in each.sources), each.passes(budget.effort)
        lines.append(f"  train {name}: {passes * settings.processes:.1f} passes over {rows:,} rows")
    minutes = math.ceil(budget.seconds(budget.effort) / 60)
    lines.append(f"It should take about {minutes} min.")
    lines[-1] += " The time of --taught-by comes on top." * bool(settings.taught_by)
    if minutes > budget.minutes:
        lines[-1] += f" No plan for this data keeps within --minutes {budget.minutes:g}."
    elif settings.wanted_minutes:
        lines[-1] += f" With --minutes {settings.wanted_minutes}, nothing would be cut short."
    return "\n".join(lines)


def _suits_t5(inputs: Inputs) -> bool:
    source, target = inputs.source_lang, inputs.target_lang
    knows_both = any(each.name == _T5 for each in translators(source, target, "cpu"))
    pairs = inputs.training_rows.having(doc_in(source), summary_in(target))
    return knows_both and not isinstance(inputs, SeveralPairs) and bool(pairs or inputs.is_taught)


def _from_scratch(schedule: Schedule) -> Schedule:
    """It has the languages to learn too."""
    return replace(schedule, epochs=4 * (schedule.epochs or 1), dropout=0.2, fewest_updates=300)
