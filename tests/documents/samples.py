"""Documents made by other libraries than those that read them."""

import io

import docx
import pptx
from fpdf import FPDF
from PIL import Image, ImageDraw, ImageFont


def pdf(*pages, password=None):
    """A page that is None holds only a picture."""
    made = FPDF()
    made.set_title("The report")
    made.set_font("helvetica")
    if password is not None:
        made.set_encryption("owner", password)
    for page in pages:
        made.add_page()
        if page is None:
            made.image(Image.new("L", (20, 20)))
        else:
            made.multi_cell(0, text=page)
    return bytes(made.output())


def word():
    made = docx.Document()
    made.add_heading("Résumé 北京", 2)
    paragraph = made.add_paragraph("One ")
    paragraph.add_run("bo").bold = True
    paragraph.add_run("ld\tword")
    made.add_paragraph("An item", style="List Bullet")
    for cell, words in zip(made.add_table(1, 3).rows[0].cells, ["a", "", "b|c"], strict=True):
        cell.text = words
    made.add_paragraph("The end")
    made.sections[0].footer.paragraphs[0].text = "Small print"
    return saved(made)


def slides():
    made = pptx.Presentation()
    for title in ("Second", "First", ""):
        made.slides.add_slide(made.slide_layouts[1]).shapes.title.text = title
    made.slides[1].notes_slide.notes_text_frame.text = "Speak slowly"
    order = made.element.sldIdLst
    order.insert(0, order[1])
    return saved(made)


def saved(made):
    made.save(stream := io.BytesIO())
    return stream.getvalue()


def picture():
    Image.new("L", (20, 20)).save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


def scanned_invoice(number, total, angle=0.0):
    """The header is white on dark, and the total stands on a grey band."""
    page = Image.new("L", (1240, 900), 245)
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(26)
    pen.text((100, 80), f"Invoice {number} for the delivery of spare parts", 20, font)
    pen.rectangle((90, 240, 1150, 286), 60)
    pen.rectangle((90, 420, 1150, 466), 170)
    rows = [("Item", "Count", "Amount"), ("Steel bolts", "4", "12.00"), ("Brass nuts", "9", "7.50")]
    for at, row in enumerate([*rows, ("Total", "", total)]):
        for left, cell in zip((110, 650, 950), row, strict=True):
            pen.text((left, 248 + 60 * at), cell, 20 if at else 250, font)
    return page.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=245)
