from email.message import EmailMessage

import pytest

from fixtures.errors import fails


def mail(body, **content):
    message = EmailMessage()
    message["From"], message["Subject"] = "Zoë <zoe@example.com>", "发票 17"
    message.set_content(body, **content)
    return message


@pytest.mark.parametrize("transfer", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-2"])
def test_headers_and_body_are_decoded(read, transfer, charset):
    data = read(bytes(mail("Šťastný pays 5 = five", charset=charset, cte=transfer)), "a.eml")
    assert data["text"] == "From: Zoë <zoe@example.com>\nSubject: 发票 17\n\nŠťastný pays 5 = five\n"


def test_attachments_are_named_and_an_attached_mail_is_read(read):
    message = mail("See below")
    message.add_attachment(b"%PDF-", "application", "pdf", filename="März.pdf")
    message.add_attachment(mail("The first letter"))
    data = read(bytes(message), "a.eml")
    assert "The first letter" in data["text"]
    assert data["notes"] == ["left out: attachment März.pdf"]


def test_html_is_read_if_the_plain_text_only_points_to_it(read):
    message = mail("View online")
    rows = "<tr><td>Item<td>Price<td>Amount<tr><td>Delivery<td><td>15"
    html = f'<p>10<sup>6</sup> <a href="https://example.com/a">terms</a><table><tr><td><table>{rows}</table></table>'
    message.add_alternative(html, subtype="html")
    text = read(bytes(message), "a.eml")["text"]
    assert "10^6" in text
    assert "[terms](https://example.com/a)" in text
    assert "| Delivery | | 15 |" in text


def test_a_file_without_headers_is_no_mail(read):
    with fails("UNREADABLE", "no headers"):
        read(b"Just some words", "a.eml")
