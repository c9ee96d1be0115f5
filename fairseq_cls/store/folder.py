"""A model folder: weights, dictionaries, tokenizers and a config. No pickle, no outside path."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from fairseq_cls.data.codec import Codec, dictionary_path
from fairseq_cls.errors import UserError, raise_if_exhausted
from fairseq_cls.files.storage import FolderFormat
from fairseq_cls.inference.decoders.fairseq import Decoding
from fairseq_cls.models.seq2seq.backbone import load_seq2seq
from fairseq_cls.models.seq2seq.blueprint import SETTING
from fairseq_cls.models.seq2seq.library_folder import (
    LIBRARY_FOLDER,
    write_library_folder,
    write_search,
)
from fairseq_cls.models.seq2seq.network import weights_of
from fairseq_cls.store.integrity import check_integrity, integrity_entry
from fairseq_cls.store.trained import TrainedModel, tied_weights

MODEL_FOLDER = FolderFormat("fairseq-cls model folder", version=3, file="config.json")
_WEIGHTS = "model.safetensors"
_SIDES = ("source", "target")


def is_fairseq_model(name: str) -> bool:
    """A checkpoint or one of our model folders, as against a Hugging Face name or folder."""
    path = Path(name)
    if MODEL_FOLDER.is_in(path):  # Hugging Face's description has the same file name
        return MODEL_FOLDER.name.encode() in (path / MODEL_FOLDER.file).read_bytes()
    return path.exists() or path.suffix == ".pt" or not re.fullmatch(r"(\w[\w.-]*/)?[\w.-]+", name)


def write_model_folder(model: TrainedModel, folder: Path) -> None:
    source, target = model.text_codecs()
    network, tied = model.build(source.dictionary, target.dictionary), {}
    if blueprint := model.blueprint:
        inner = folder / LIBRARY_FOLDER
        write_library_folder(inner, network.decoder.library_model, blueprint, source.vocabulary)
        write_search(inner, blueprint, model.decoding, target)
    else:
        tied = tied_weights(weights := network.state_dict())
        (folder / _WEIGHTS).write_bytes(save({n: w for n, w in weights.items() if n not in tied}))
    config = {
        "source": source.save(folder, "source"),
        "target": target.save(folder, "target"),
        "decoding": asdict(model.decoding),
        "network": model.network,
        "tied_weights": tied,
    }
    MODEL_FOLDER.write(folder, config | integrity_entry(folder))


def read_model_folder(folder: Path) -> TrainedModel:
    if not MODEL_FOLDER.is_in(folder):
        if MODEL_FOLDER.is_in(folder / "model"):
            fix = f"Use {folder / 'model'}."
        elif any(folder.glob("checkpoint*.pt")):
            fix = "It holds checkpoints: name one, or make a model folder with fairseq-cls export."
        elif folder.is_file():
            fix = f"If it is a checkpoint, make one with: fairseq-cls export {folder} --out MODEL"
        else:
            fix = "Give a folder made by fairseq-cls export, or a run's RECIPE/model."
        raise UserError(f"{folder} is not a model folder. {fix}")
    config = MODEL_FOLDER.read(folder)
    if "pipeline" in config:
        raise UserError(f"{folder} is a pipeline of two models. Give {folder / 'summarizer'}.")
    try:
        weights = _read_weights(folder, config)
        source, target = (Codec.load(folder, name, config[name]) for name in _SIDES)
        decoding = Decoding.stored(config["decoding"])
        model = TrainedModel(folder, dict(config["network"]), weights, (source, target), decoding)
    except (OSError, SafetensorError, MemoryError) as error:
        raise_if_exhausted(error, folder)
        raise UserError(f"{folder / _WEIGHTS} cannot be read ({error}). Copy it again.") from None
    except (AttributeError, KeyError, TypeError) as error:
        raise UserError(f"{folder / MODEL_FOLDER.file} is damaged ({error}). Restore it.") from None
    for index, side in enumerate((source, target)):
        path = dictionary_path(folder, _SIDES[index])
        if mismatch := model.dictionary_mismatch(index, side.vocabulary, path):
            raise UserError(f"{mismatch}. Restore the dictionary.")
    check_integrity(folder, config)
    return model


def _read_weights(folder: Path, config: Mapping[str, Any]) -> dict[str, Tensor]:
    if config["network"].get(SETTING):
        if not (inner := folder / LIBRARY_FOLDER).is_dir():  # the library would ask the hub for it
            raise UserError(f"{inner} is missing. Copy the whole folder again.")
        return weights_of(load_seq2seq(str(inner)))
    weights = load_file(folder / _WEIGHTS)
    return weights | {name: weights[first] for name, first in config["tied_weights"].items()}
