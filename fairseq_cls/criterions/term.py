"""One term of an objective. It says what it needs, and the task provides that."""

from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Any, ClassVar, TypeVar

from fairseq.dataclass import FairseqDataclass
from torch import Tensor

from fairseq_cls.data.folder import TEACHER, DataFolder, roles_of
from fairseq_cls.errors import UserError
from fairseq_cls.models.teacher import TeacherOutput
from fairseq_cls.models.teacher_student import NetworkOutput, TeacherStudentModel
from fairseq_cls.store.trained import TrainedModel

Batch = Mapping[str, Any]
Sums = dict[str, Tensor]


class LossTerm:
    name: ClassVar[str]
    options: ClassVar[type] = FairseqDataclass
    """Its fields become flags of fairseq-train."""
    revision: ClassVar[int] = 0
    """Raise it when the term is corrected, and runs retrain what was trained with it."""
    needs_teacher: ClassVar[bool] = True
    needs_second_pass: ClassVar[bool] = False
    """It gets the student's own output, under another dropout, in the place of a teacher's."""
    adds_network: ClassVar[bool] = False
    """An auxiliary one, which reads the teacher's streams."""
    compares_positions: ClassVar[bool] = False
    """Whether the teacher and the student must write the same summary, truncated alike."""
    allows_sampled_softmax: ClassVar[bool] = False
    """Whether it needs the student's probability of the gold piece at most."""
    per_row: ClassVar[tuple[str, ...]] = ()
    """Those of its figures that are logged as a mean over rows, and not over tokens."""
    links: str | None = None
    """The stream that joins the teacher's document to the student's, if it needs one."""
    attention_layer: int | None = None

    def __init__(self, cfg: Any, weight: float = 1.0, teacher: str = TEACHER) -> None:
        self.cfg, self.weight, self.teacher, self.roles = cfg, weight, teacher, roles_of(teacher)

    def prepare(
        self, student: TeacherStudentModel, teacher: TrainedModel | None, folder: DataFolder
    ) -> None:
        """Before training: refuse options, a teacher or data that it cannot use."""

    def __call__(self, batch: Batch, student: NetworkOutput, teacher: TeacherOutput) -> Sums:
        """Sums over the batch, by the name to log them under. The first is the term itself."""
        raise NotImplementedError


TERMS: dict[str, type[LossTerm]] = {}
_Term = TypeVar("_Term", bound=type[LossTerm])


def register_term(name: str) -> Callable[[_Term], _Term]:
    def register(term: _Term) -> _Term:
        if name in TERMS or not name.isidentifier():
            raise UserError(f"A term cannot be called {name!r}. Give it an unused, plain name.")
        term.name, TERMS[name] = name, term
        return term

    return register


def find_term(name: str) -> type[LossTerm]:
    if name not in TERMS:
        raise UserError(f"There is no term {name}. Choose from {', '.join(TERMS)}.")
    return TERMS[name]


def option(default: Any, text: str, **metadata: str) -> Any:
    """A field of a config, which fairseq makes a flag of."""
    return field(default=default, metadata={"help": text, **metadata})
