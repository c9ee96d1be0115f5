"""The steps from pseudo-sources to a zero-shot student's data folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fairseq_cls.corpus.monolingual import MonolingualCorpus
from fairseq_cls.corpus.rows import Rows
from fairseq_cls.data.codec import Codec
from fairseq_cls.data.links import ALIGNMENT, TRANSLATOR_ATTENTION, write_links
from fairseq_cls.errors import UserError
from fairseq_cls.inference.translation.alignment import Alignment, align_documents, unaligned
from fairseq_cls.runs.chunks import read_chunks, write_in_chunks
from fairseq_cls.runs.steps import Pending, fingerprint_rows
from fairseq_cls.stages.experiment import Experiment, awaited_vocabulary
from fairseq_cls.stages.preparation import write_streams
from fairseq_cls.stages.translate import PseudoSources
from fairseq_cls.store.checkpoint import read_model
from fairseq_cls.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class AlignedData:
    experiment: Experiment
    corpus: MonolingualCorpus
    pseudo: PseudoSources
    teacher: Pending[tuple[Codec, Codec]]

    def plan(self, names: Sequence[str], *, dense: bool) -> Path:
        """The data folder, with the splits `names`. `dense` keeps the translator's attention."""
        corpus, plan = self.corpus, self.experiment.plan
        vocabulary = self._source_vocabulary()

        def codecs() -> dict[str, Codec]:
            document, summary = (replace(s, lang=corpus.target_lang) for s in self.teacher.load())
            source = Codec(corpus.source_lang, vocabulary.load(), document.max_length)
            return {corpus.source: source, corpus.document: document, corpus.summary: summary}

        settings = {
            "teacher": self.teacher.identity,
            "source_vocabulary": vocabulary.identity,
            "pseudo_sources": self.pseudo.step.name,
            "dense": dense,
        }
        aligned = plan.add(
            "alignments",
            "Align the documents with their pseudo-sources",
            settings,
            lambda folder: self._align(folder, codecs(), dense),
            resumes=True,
        )
        splits = {split: corpus.student_splits()[split] for split in names}
        real = {split: rows for split, rows in splits.items() if split not in self.pseudo.splits}
        settings = {
            "alignments": aligned.name,
            "columns": [corpus.source, corpus.document, corpus.summary],
            "summaries": fingerprint_rows(splits, corpus.summary),
            "documents": fingerprint_rows(real, corpus.source, corpus.document),
        }
        return plan.add(
            "zero-shot-data",
            f"Prepare the zero-shot student's data: {len(splits['train']):,} training rows",
            settings,
            lambda folder: self._write(folder, real, codecs(), aligned, dense),
        )

    @property
    def _roles(self) -> dict[str, str]:
        corpus = self.corpus
        teacher = {"teacher_document": corpus.document, "teacher_summary": corpus.summary}
        return {"document": corpus.source, "summary": corpus.summary, **teacher}

    def _source_vocabulary(self) -> Pending[Vocabulary]:
        """The backbone's, that of the fairseq translator, or one learned on the pseudo-sources."""
        pseudo, lang = self.pseudo, self.corpus.source_lang
        if self.experiment.has_fixed_vocabulary:
            return self.experiment.summarizer_vocabulary([])
        if (translator := pseudo.translator.folder) and not pseudo.given:
            return Pending(
                translator.name, lambda: read_model(translator).text_codecs()[1].vocabulary
            )

        def learn(folder: Path) -> None:
            source = self.corpus.source
            if not (text := pseudo.rows("train").having(source).texts(source)):
                raise UserError(
                    f"Every translation is empty. Give a translator that writes {lang}."
                )
            self.experiment.write_vocabulary(folder, [text])

        settings = {"size": self.experiment.vocab_size, "text": pseudo.step.name}
        step = self.experiment.plan.add(
            "vocabulary", f"Learn the {lang} vocabulary", settings, learn
        )
        return awaited_vocabulary(step)

    def _align(self, folder: Path, codecs: Mapping[str, Codec], dense: bool) -> None:
        translator, corpus = self.pseudo.translator.load(), self.corpus
        teacher, student = codecs[corpus.document], codecs[corpus.source]
        for split, rows in self.pseudo.splits.items():
            write_in_chunks(
                folder / f"{split}.jsonl",
                zip(rows.texts(corpus.document), self.pseudo.results(split), strict=True),
                len(rows),
                lambda chunk: align_documents(translator, chunk, teacher, student, dense=dense),
                f"aligning {split}",
            )

    def _write(
        self,
        folder: Path,
        real: Mapping[str, Rows],
        codecs: Mapping[str, Codec],
        aligned: Path,
        dense: bool,
    ) -> None:
        """`real` are the splits with source-language documents of their own, and no alignment."""
        source, document = self.corpus.source, self.corpus.document
        splits = {**{split: self.pseudo.rows(split) for split in self.pseudo.splits}, **real}
        write_streams(folder, splits, self._roles, codecs)

        def alignments(split: str) -> Iterator[Alignment]:
            if split not in real:
                return (Alignment(*each) for each in read_chunks(aligned / f"{split}.jsonl"))
            texts = ((row.cells[document], row.cells[source]) for row in real[split])
            return (unaligned(*pair, codecs[document], codecs[source]) for pair in texts)

        for split in splits:
            write_links(
                folder, split, ALIGNMENT, ((a.lengths, a.positions) for a in alignments(split))
            )
            if dense:
                weights = ((a.lengths, a.attention) for a in alignments(split))
                write_links(folder, split, TRANSLATOR_ATTENTION, weights)
