"""Raw documents in, raw summaries out."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from tqdm import tqdm

from fairseq_cls.errors import UserError
from fairseq_cls.inference.decoders.opening import check_engine
from fairseq_cls.inference.device import choose_device
from fairseq_cls.inference.drafting.drafter import Languages
from fairseq_cls.inference.job import Job
from fairseq_cls.inference.opening import open_summarizer
from fairseq_cls.inference.request import Record, Request
from fairseq_cls.inference.streaming import stream
from fairseq_cls.text.columns import ERROR, summary_in
from fairseq_cls.text.identification import Numbered, Stray, han_script, other_language, sample
from fairseq_cls.text.languages import check_code
from fairseq_cls.text.length import Length

_Item = TypeVar("_Item")


class Summarizer:
    """Make one with `Summarizer.load`."""

    def __init__(
        self,
        name: str,
        source_lang: str | None,
        translators: Sequence[str],
        device: str | None,
        engine: str | None,
    ) -> None:
        check_engine(engine)
        self._device = choose_device(device)
        self._opened = open_summarizer(name, translators, self._device, engine)
        self.is_model_folder = bool(self._opened.languages)
        self._reads, self._writes = self._opened.languages or Languages((), ())
        self.source_lang = check_code(source_lang) if source_lang else _only(self._reads)
        """None if each document's language is detected."""
        own = self._opened.model.languages
        self._writes = self._writes or (own.writes if own else [self.source_lang or "en"])
        self.target_lang = _only(self._writes)
        """Of its summaries, unless another is asked for. None if it has several to choose from."""

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str],
        *,
        source_lang: str | None = None,
        translator: str | Sequence[str] = (),
        device: str | None = None,
        engine: str | None = None,
    ) -> "Summarizer":
        """Open a model folder, "auto", a name on Hugging Face's hub, or a server's URL.

        Args:
            source_lang: of the documents. By default a model folder's, or else each one's own.
            translator: "auto", a model or a URL; or several, each as "en-fr=MODEL".
            device: "cpu", "cuda" or "cuda:N". By default it is a GPU, if there is one.
            engine: "fairseq", "ctranslate2" or "int8". By default a CPU uses the second.
        """
        return cls(os.fspath(folder), source_lang, _listed(translator), device, engine)

    def summarize(
        self,
        documents: Iterable[str],
        *,
        to: str | None = None,
        sentences: int | None = None,
        words: int | None = None,
        beam: int | None = None,
        min_length: int | None = None,
        max_length: int | None = None,
        max_source_length: int | None = None,
        batch_size: int = 32,
        progress: bool = False,
        check_text: bool = True,
    ) -> list[str]:
        """One single-line summary for each document, in order. A blank document gives "".

        Args:
            to: the language of the summaries.
            sentences, words: the most that a summary has. It ends with a whole sentence.
            beam: the width of the beam search.
            min_length, max_length: bounds on a summary, in pieces.
            max_source_length: the most pieces that are read of a document.
            batch_size: documents that a thread decodes together. It affects speed and memory only.
            progress: show a progress bar if standard error is a terminal.
            check_text: refuse documents that seem to be in another language than the model's.

        Settings left at None are the model's own.
        """
        if len(languages := _listed(to or (), ",")) > 1:
            raise UserError("summarize writes one language. For several, call records.")
        search = {"beam": beam, "min_length": min_length, "max_length": max_length}
        settings = Length(sentences, words), search, max_source_length, batch_size
        job = self.job(Request(languages, *settings, flags=not self.is_model_folder))
        summaries = []
        for number, record in enumerate(self._records(job, documents, progress, check_text), 1):
            if record[ERROR]:
                raise UserError(f"Document {number}: {record[ERROR]}")
            summaries.append(record[summary_in(job.request.to[0])])
        return summaries

    def records(
        self,
        documents: Iterable[str],
        *,
        to: str | Sequence[str] = (),
        sentences: int | None = None,
        words: int | None = None,
        evidence: bool = False,
        progress: bool = False,
        check_text: bool = True,
    ) -> list[Record]:
        """A dictionary for each document, with "summary_LANG" and "flags_LANG" for each language.

        "error" says why a document has no summary, and "language" is its own, if that was detected.
        "evidence" has the document's sentence that supports each of the summary's, or "" for none.
        """
        request = Request(_listed(to, ","), Length(sentences, words), flags=True, evidence=evidence)
        return list(self._records(self.job(request), documents, progress, check_text))

    def job(self, request: Request, source_lang: str | None = None) -> Job:
        """Internal."""
        to = list(dict.fromkeys(map(check_code, request.to))) or self._writes
        if not (request.to or self.target_lang):
            raise UserError(
                f"This model writes {' and '.join(to)}. Choose with --to {to[0]}, or with --to "
                f'{",".join(to)}. In Python, that is to="{to[0]}".'
            )
        model, routes, *_ = self._opened
        if self.is_model_folder:  # it refuses bad bounds, with no document
            model.drafter(self._reads[0], self._writes[0], request)
        lang = check_code(source_lang) if source_lang else self.source_lang
        return Job(model, routes, lang, replace(request, to=to), self._device)

    def other_language(self, documents: list[Numbered]) -> Stray | None:
        """Internal: of a sample."""
        if not self.source_lang:
            return None
        return other_language(documents, self.source_lang, self._han_script)

    @cached_property
    def _han_script(self) -> str | None:
        """A model's pieces show which kind of Chinese it was trained on."""
        return han_script("".join(self._opened.symbols))

    def check(self, documents: Sequence[str], hint: str = "") -> None:
        """Internal."""
        if stray := self.other_language(sample(enumerate(documents, 1))):
            error = stray.refusal(f"Document {stray.number}", "the text", "Check the model")
            raise UserError(f"{error}{hint}")

    def _records(
        self, job: Job, documents: Iterable[str], progress: bool, check_text: bool
    ) -> Iterator[Record]:
        documents = _checked(documents)
        if check_text:
            self.check(documents, " In Python, that is check_text=False.")
        records = stream(job, documents)
        yield from counted(records, len(documents)) if progress else records
        job.finish()


def counted(summaries: Iterable[_Item], total: int | None) -> Iterator[_Item]:
    """With a progress bar, if standard error is a terminal."""
    return iter(tqdm(summaries, "summarizing", total, leave=False, unit="doc", disable=None))


def _only(languages: Sequence[str]) -> str | None:
    return languages[0] if len(languages) == 1 else None


def _listed(given: str | Sequence[str], separator: str = "\n") -> list[str]:
    return [each.strip() for each in given.split(separator)] if isinstance(given, str) else [*given]


def _checked(documents: Iterable[str]) -> list[str]:
    if isinstance(documents, str):
        raise TypeError("documents must be a list of strings; for one, pass [document]")
    rows = list(documents)
    for row, document in enumerate(rows):
        if not isinstance(document, str):
            raise TypeError(f'documents[{row}] is {document!r}; pass a string, or "" for none')
    return rows
