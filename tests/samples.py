"""The public datasets' layouts, filled with invented text."""

import gzip
import itertools
import pickle
import re

from fairseq_cls.corpus.demo import demo_pairs, demo_records
from support import write_jsonl, write_lines

BRIEFS = demo_records(40, seed=7)
SPLITS = {"train": BRIEFS[:30], "valid": BRIEFS[30:35], "test": BRIEFS[35:]}

# A thing, a place, and how a document and a summary put them together.
_HOW_TO = {
    "en": (
        "the roses|the door|the bicycle|the window|the carpet|the stairs",
        "at home|in the garden|at school|in the shop|at work",
        "First find {0}. Then wash {0} {1}, and wait.",
        "Wash {0} {1}.",
    ),
    "ar": (
        "الورود|الباب|الدرّاجة|النافذة|السجادة|الدَّرَج",
        "في البيت|في الحديقة|في المدرسة|في المتجر|في العمل",
        "ابحث أولًا عن {0}. ثم اغسل {0} {1}، وانتظر.",
        "اغسل {0} {1}.",
    ),
    "ja": (
        "バラ|ドア|自転車|窓ガラス|カーペット|階段",
        "家で|庭で|学校で|お店で|職場で",
        "まず{0}を探します。次に{1}{0}を洗い、待ちます。",
        "{1}{0}を洗います。",
    ),
    "vi": (
        "hoa hồng|cánh cửa|xe đạp|cửa sổ|tấm thảm|cầu thang",
        "ở nhà|trong vườn|ở trường|tại cửa hàng|ở chỗ làm",
        "Trước hết hãy tìm {0}. Sau đó rửa {0} {1}, rồi đợi.",
        "Rửa {0} {1}.",
    ),
}


def how_to(lang):
    """30 records in English and `lang`."""

    def own(code):
        things, places, document, summary = _HOW_TO[code]
        return [
            {f"doc_{code}": document.format(*slots), f"summary_{code}": summary.format(*slots)}
            for slots in itertools.product(things.split("|"), places.split("|"))
        ]

    return [ours | theirs for ours, theirs in zip(own("en"), own(lang), strict=True)]


def all_text():
    rows = [*BRIEFS, *(row for lang in ("ar", "ja", "vi") for row in how_to(lang))]
    return [text for row in rows for text in row.values()]


def tagged(path, records):
    """Each record is an id, and a list of tags with their text."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = []
    for id_, elements in records:
        inner = (line for tag, text in elements for line in (f"<{tag}>", text, f"</{tag}>"))
        lines += [f"<doc id={id_}>", *inner, "</doc>"]
    return write_lines(path, lines)


def write_ncls(raw):
    for split, rows in SPLITS.items():
        english, chinese = [], []
        for row in rows:
            id_, en, zh = BRIEFS.index(row), row["summary_en"], row["summary_zh"]
            if split == "test":
                into_zh = [("ZH-REF1", "机器翻译"), ("ZH-REF1-human-corrected", zh)]
                into_en = [("EN-REF", "by machine"), ("EN-REF-human-corrected", en)]
            else:
                into_zh = [("ZH-REF1", zh), ("Back-Translated-EN-REF1", "round trip")]
                into_en = [("EN-REF", en), ("Back-Translated-ZH-REF", "回译")]
            english.append((id_, [("Article", row["doc_en"]), ("EN-REF1", en), *into_zh]))
            chinese.append((id_, [("ZH-REF", zh), *into_en]))
        tagged(raw / f"NCLS-Data/EN2ZHSUM/EN2ZHSUM_{split}.txt", english)
        tagged(raw / f"NCLS-Data/ZH2ENSUM/ZH2ENSUM_{split}.txt", chinese)
    articles = [
        (id_, [("summary", row["summary_zh"]), ("short_text", row["doc_zh"])])
        for id_, row in enumerate(BRIEFS)
    ]
    tagged(raw / "LCSTS/PART_I.txt", reversed(articles))


def write_wikilingua(raw):
    (folder := raw / "WikiLingua").mkdir(parents=True)
    names = {"en": "english", "ar": "arabic", "ja": "japanese", "vi": "vietnamese"}
    for lang, name in names.items():
        articles = {}
        for number, row in enumerate(how_to(lang)):
            section = {"document": row[f"doc_{lang}"], "summary": row[f"summary_{lang}"]}
            if lang != "en":
                url = f"https://example.org/en/{number}"
                section |= {"english_url": url, "english_section_name": "en steps"}
            articles[f"https://example.org/{lang}/{number}"] = {f"{lang} steps": section}
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(articles))


def write_headlines(raw):
    def put(name, split, column):
        (path := raw / name).parent.mkdir(parents=True, exist_ok=True)
        texts = (row[column].lower() for row in SPLITS[split])
        cut = " ".join if column == "doc_zh" else str
        write_lines(path, (cut(re.sub(r"\d", "#", text)) for text in texts))
        if name.endswith(".gz"):
            path.write_bytes(gzip.compress(path.read_bytes()))

    for split, document, summary in (
        ("train", "train/train.article.txt.gz", "train/train.title.txt.gz"),
        ("valid", "train/valid.article.filter.txt", "train/valid.title.filter.txt"),
        ("test", "Giga/input.txt", "Giga/task1_ref0.txt"),
    ):
        put(f"sumdata/{document}", split, "doc_en")
        put(f"sumdata/{summary}", split, "summary_en")
    put("sumdata/DUC2004/input.txt", "test", "doc_en")
    for number in range(4):
        put(f"sumdata/DUC2004/task1_ref{number}.txt", "test", "summary_en")
        put(f"test-data/duc2004-data/references/task1_ref{number}.tok", "test", "summary_en")
    for folder, split in (("gigaword", "valid"), ("gigaword", "test"), ("duc2004", "test")):
        put(f"test-data/{folder}-data/{split}.src.ch", split, "doc_zh")
        put(f"test-data/{folder}-data/{split}.src.en", split, "doc_en")
        if folder == "gigaword":
            put(f"test-data/{folder}-data/{split}.tgt.en", split, "summary_en")


def write_everything(raw):
    """As examples/README.md lays it out."""
    for write in (write_ncls, write_wikilingua, write_headlines):
        write(raw)
    pairs = demo_pairs(10)
    write_jsonl(raw / "parallel.jsonl", pairs)
    (raw / "NIST").mkdir()
    for suffix in ("zh", "en0", "en1", "en2", "en3"):
        write_lines(raw / f"NIST/NIST02.{suffix}", (pair[suffix[:2]] for pair in pairs[:2]))
    questions = [{"line": line, "question": "What is washed?", "answer": "door"} for line in (1, 1)]
    write_jsonl(raw / "questions-ja2en.jsonl", questions)
    return raw
