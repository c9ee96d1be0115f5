"""The student network, which carries a frozen teacher while it trains."""

import copy
from argparse import Namespace
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from fairseq.data import Dictionary
from fairseq.models import ARCH_CONFIG_REGISTRY, register_model, register_model_architecture
from fairseq.models.transformer import TransformerModel
from torch import Tensor

from fairseq_cls.errors import UserError
from fairseq_cls.models.pretrained_encoder import PretrainedEncoder
from fairseq_cls.models.seq2seq.blueprint import Seq2SeqConfig
from fairseq_cls.models.seq2seq.network import build_seq2seq
from fairseq_cls.models.teacher_cache import TeacherCache

MODEL_NAME = "teacher_student"
POSITIONS = ("max_source_positions", "max_target_positions")
COMPANION = "companion."  # how the names of its weights start

# Width, feed-forward width, layers, heads and dropout; the encoder and the decoder are alike.
_SIZES = {
    "tiny": (128, 256, 2, 4, 0.1),
    "small": (256, 1024, 3, 4, 0.2),
    "base": (512, 2048, 6, 8, 0.3),
    "bert": (768, 2048, 6, 8, 0.1),
}


class TeacherOutput(NamedTuple):
    states: Tensor
    """(B, T, D) the decoder's output, after its final layer norm."""
    mask: Tensor
    """(B, T) True on real tokens."""
    attention: Tensor
    """(B, T, document) averaged over heads."""
    logits: Tensor | None
    """(B, T, vocabulary), if they were asked for."""


@register_model(MODEL_NAME)
class TeacherStudentModel(TransformerModel):
    """A stock Transformer in its parameters and checkpoints, unless it has a backbone.

    The teacher is no submodule: fairseq would save it, optimise it and put it in train mode.
    A companion is one: it is trained beside the model, and dropped when that is loaded alone.
    """

    teacher: "TeacherStudentModel | None" = None
    _teacher_cache: TeacherCache | None = None

    @classmethod
    def hub_models(cls) -> dict[str, str]:
        return {}

    @classmethod
    def build_model(cls, args: Namespace, task: Any) -> "TeacherStudentModel":
        if blueprint := Seq2SeqConfig.of(vars(args)):
            set_defaults(args, {"dropout": blueprint.config[blueprint.family.dropout]})
            whole = cls(args, *build_seq2seq(blueprint, args, task.target_dictionary))
            whole.settings = args
            return whole
        backbone = getattr(args, "backbone_config", None)
        joint = task.source_dictionary == task.target_dictionary and not backbone
        args.share_all_embeddings = joint and getattr(args, "share_all_embeddings", True)
        if backbone:
            args.encoder_layers = 0
            set_defaults(args, {"share_decoder_input_output_embed": True})
        model: TeacherStudentModel = super().build_model(args, task)
        model.settings = args
        if backbone:
            recomputes = args.checkpoint_activations
            model.encoder = PretrainedEncoder(task.source_dictionary, backbone, recomputes)
        return model

    def on_its_device(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        device = next(self.parameters()).device
        return {name: tensor.to(device) for name, tensor in batch.items()}

    def add_second_decoder(self) -> None:
        self._refuse_if_whole("a second decoder")
        self.companion = copy.deepcopy(self.decoder)

    def add_translator(self, source: Dictionary) -> None:
        """It writes this model's documents, with the embeddings that this model reads them by."""
        self._refuse_if_whole("a translator")
        task = SimpleNamespace(source_dictionary=source, target_dictionary=self.encoder.dictionary)
        tying = {"share_all_embeddings": False, "share_decoder_input_output_embed": True}
        self.companion = self.build_model(Namespace(**{**vars(self.settings), **tying}), task)
        self.companion.decoder.embed_tokens = shared = self.encoder.embed_tokens
        self.companion.decoder.output_projection.weight = shared.weight

    def upgrade_state_dict(self, state_dict: dict[str, Tensor]) -> None:
        stored = [name for name in state_dict if name.startswith(COMPANION)]
        if not hasattr(self, "companion"):
            for name in stored:
                del state_dict[name]
        elif not stored:
            state_dict.update(self.companion.state_dict(prefix=COMPANION))
        super().upgrade_state_dict(state_dict)

    def attach_teacher(self, teacher: "TeacherStudentModel", cache_bytes: float = 0) -> None:
        like = next(self.parameters())
        frozen = teacher.requires_grad_(False).eval().to(like.device, like.dtype)
        object.__setattr__(self, "teacher", frozen)
        self._teacher_cache = TeacherCache(cache_bytes) if cache_bytes else None

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor,
        prev_output_tokens: Tensor,
        return_all_hiddens: bool = True,
        features_only: bool = False,
        alignment_layer: int | None = None,
        alignment_heads: int | None = None,
        companion_input: Mapping[str, Tensor] | None = None,
    ) -> tuple[Tensor, dict[str, Any]]:
        """As the stock Transformer, with the decoder's "states", and the "companion"'s logits."""
        encoded = self.encoder(
            src_tokens, src_lengths=src_lengths, return_all_hiddens=return_all_hiddens
        )
        states, extra = self.decoder.extract_features(
            prev_output_tokens,
            encoded,
            alignment_layer=alignment_layer,
            alignment_heads=alignment_heads,
        )
        extra.setdefault("states", states)
        if companion_input and isinstance(self.companion, TeacherStudentModel):
            extra["companion"], _ = self.companion(**companion_input)
        elif companion_input:
            extra["companion"], _ = self.companion(companion_input["prev_output_tokens"], encoded)
        return states if features_only else self.output_layer(states), extra

    @torch.no_grad()
    def run_teacher(
        self,
        teacher_input: Mapping[str, Tensor],
        *,
        logits: bool = False,
        alignment_layer: int | None = None,
    ) -> TeacherOutput:
        """The teacher, forced to write its own gold summaries. Rows without one are masked."""
        teacher, cache = self.teacher, self._teacher_cache
        assert teacher is not None, "the task attaches the teacher"

        def compute() -> tuple[Tensor, Tensor]:
            states, extra = teacher(
                **teacher_input,
                features_only=True,
                return_all_hiddens=False,
                alignment_layer=alignment_layer,
            )
            return states, extra["attn"][0]

        setting = alignment_layer, next(teacher.parameters()).type()
        states, attention = cache.recall(teacher_input, setting, compute) if cache else compute()
        real = teacher_input["prev_output_tokens"].ne(teacher.decoder.padding_idx)
        mask = real & (real.sum(dim=1, keepdim=True) > 1)
        # Logits are many times the size of the states that give them, so they are not kept.
        return TeacherOutput(
            states, mask, attention, teacher.output_layer(states) if logits else None
        )

    def _refuse_if_whole(self, companion: str) -> None:
        if Seq2SeqConfig.of(vars(self.settings)):
            raise UserError(
                f"A whole pretrained model cannot take {companion}. Use another criterion."
            )

    def _apply(self, fn: Callable[[Tensor], Tensor], *args: Any, **kwargs: Any) -> Any:
        # Every change of device or precision passes through here.
        if self.teacher is not None:
            self.teacher._apply(fn, *args, **kwargs)
        return super()._apply(fn, *args, **kwargs)


def set_defaults(args: Namespace, settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        if getattr(args, name, None) is None:
            setattr(args, name, value)


def architecture_settings(arch: str) -> dict[str, Any]:
    if arch not in ARCH_CONFIG_REGISTRY:
        raise UserError(f"There is no architecture {arch}. Try {MODEL_NAME}_base.")
    ARCH_CONFIG_REGISTRY[arch](args := Namespace())
    return vars(args)


@register_model_architecture(MODEL_NAME, MODEL_NAME)
def _inherited_architecture(args: Namespace) -> None:
    """Sets nothing: the task copies the shape of the starting point or the teacher."""


def _register_size(name: str, width: int, ffn: int, layers: int, heads: int, drop: float) -> None:
    stack = {
        "embed_dim": width,
        "ffn_embed_dim": ffn,
        "layers": layers,
        "attention_heads": heads,
        "normalize_before": True,
    }
    settings = {f"{part}_{key}": stack[key] for part in ("encoder", "decoder") for key in stack}

    @register_model_architecture(MODEL_NAME, f"{MODEL_NAME}_{name}")
    def architecture(args: Namespace) -> None:
        set_defaults(args, {**settings, "dropout": drop})


for _name, _size in _SIZES.items():
    _register_size(_name, *_size)
