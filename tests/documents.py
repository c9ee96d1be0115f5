"""One report, as the programs that people write with would save it."""

import io
import textwrap

import docx
from docx.oxml import parse_xml
from PIL import Image
from reportlab.lib.pagesizes import A5
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import cidfonts, pdfmetrics
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import BaseDocTemplate, Frame, PageTemplate, Paragraph

TITLE = "The new bridge over the river and what it has cost the town"
PLACES = ("Lyon", "Porto", "Graz", "Turku", "Ghent", "Split", "Cork", "Brno", "Bari", "Lund")
PARAGRAPHS = [
    f"The council of {place} met on {day} March to decide on the bridge. Its engineers said that "
    f"the work would take {day + 5} months, and that the old ferry would run until the end of it. "
    f"Nobody in {place} spoke against the plan, though several asked who would pay."
    for day, place in enumerate(PLACES * 2, 1)
]
REPORT = [TITLE, *PARAGRAPHS]
_WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def write_pdf(path, paragraphs=REPORT, columns=1, **options):
    """It has a header, a footer and page numbers, which are drawn before the text."""

    def furniture(canvas, document):
        canvas.drawString(40, A5[1] - 30, "Journal of Town Planning, volume 12")
        canvas.drawString(40, 25, "For members only.")
        canvas.drawString(300, 40, f"Page {document.page} of 9")

    pdfmetrics.registerFont(cidfonts.UnicodeCIDFont("STSong-Light"))
    font = {} if paragraphs[0].isascii() else {"fontName": "STSong-Light", "wordWrap": "CJK"}
    width = (A5[0] - 80) / columns
    frames = [Frame(40 + n * width, 60, width, A5[1] - 110) for n in range(columns)]
    template = PageTemplate(frames=frames, onPage=furniture)
    title, body = (
        ParagraphStyle("", fontSize=size, leading=1.2 * size, spaceAfter=8, **font)
        for size in (12, 10)
    )
    story = [Paragraph(text, body if n else title) for n, text in enumerate(paragraphs)]
    BaseDocTemplate(str(path), pagesize=A5, pageTemplates=[template], **options).build(story)
    return path


def write_pages(path, *pages):
    """Each is a list of printed lines, or None for a picture."""
    canvas = Canvas(str(path), A5)
    for lines in pages:
        if lines is None:
            canvas.drawImage(ImageReader(Image.new("L", (9, 9))), 0, 0, *A5)
        for number, line in enumerate(lines or ()):
            canvas.drawString(40, 450 - 14 * number, line)
        canvas.showPage()
    canvas.save()
    return path


def write_word(path, paragraphs=REPORT):
    """It has a header, a table of contents, a picture and tracked changes."""
    document, (title, first, *others) = docx.Document(), paragraphs
    document.sections[0].header.paragraphs[0].text = "Journal of Town Planning"
    document.add_paragraph("The new bridge\t1", document.styles.add_style("toc 1", 1))
    document.add_heading(title)
    paragraph = document.add_paragraph()
    paragraph.add_run(first[:5]).bold = True
    for change, tag, text in (("del", "delText", "struck out"), ("ins", "t", first[5:])):
        run = f'<w:r><w:{tag} xml:space="preserve">{text}</w:{tag}></w:r>'
        paragraph._p.append(parse_xml(f"<w:{change} {_WORD}>{run}</w:{change}>"))
    Image.new("L", (9, 9)).save(picture := io.BytesIO(), "png")
    document.add_picture(picture)
    for text in others:
        document.add_paragraph(text)
    document.save(path)
    return path


def write_page(path, paragraphs=REPORT):
    title, *others = (textwrap.fill(each, 60) for each in paragraphs)
    body = "".join(f"<p><b>{each[:2]}</b>{each[2:]}</p>" for each in others)
    path.write_text(
        "<!doctype html><html><head><title>Town news</title><style>p {margin: 0}</style></head>"
        '<body><nav><a href="/">Home</a></nav><div class="cookie-banner">We use cookies.</div>'
        f"<article><h1>{title}</h1>{body}<script>count('visit')</script></article>"
        '<div class="sidebar"><a href="/a">Most read</a></div><footer>All rights reserved</footer>'
        "</body></html>",
        "utf-8",
    )
    return path


def write_markdown(path, paragraphs=REPORT):
    title, first, *others = paragraphs
    blocks = ["---\nauthor: nobody\n---", f"# {title}", "![a map](map.png)", "```\nx = 1\n```"]
    blocks += [f"[{first[:3]}](https://example.org){first[3:]}", "<!-- a draft -->", "***"]
    path.write_text("\n\n".join([*blocks, *(textwrap.fill(p, 72) for p in others)]), "utf-8")
    return path


def write_wrapped(path, paragraphs=REPORT):
    path.write_text("\n\n".join(textwrap.fill(each, 72) for each in paragraphs), "utf-8")
    return path


WRITERS = {
    "pdf": write_pdf,
    "docx": write_word,
    "html": write_page,
    "md": write_markdown,
    "txt": write_wrapped,
}
