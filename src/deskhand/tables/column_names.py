"""Knows the usual names of columns, which settle a header where its place and its types do not."""

import re

from deskhand.tables.grid import GridLine

_WORDS = frozenset(
    """
    account address age amount article author balance billing birth brand budget category city class client
    code color colour comment company contact cost count country credit currency customer date day debit
    delivery department dept description discount due email employee end field first full grade gross group
    height hour id invoice item job key last length line location mail manager method mobile month name net nr
    note num number of order owner part payee payment per period phone position postcode price product project
    qty quantity quarter rate ref reference region revenue role salary sale score shipping size sku start
    state status stock street subject supplier surname task tax team text time title total type unit user
    value vat vendor week weight width year zip
    abteilung adresse anzahl artikel artikelnummer beschreibung betrag bezeichnung buchungstag datum firma
    jahr konto kunde kundennummer land menge monat nachname nummer ort plz pos preis produkt rechnung saldo
    stadt straße strasse telefon umsatz verwendungszweck vorname währung wert
    année désignation libellé mois montant nom numéro pays prénom prix produit quantité référence ville
    apellido cantidad ciudad cliente código descripción dirección fecha importe nombre país precio producto
    teléfono cidade data descrição nome preço produto quantidade valor città codice cognome descrizione
    importo prezzo prodotto quantità aantal bedrag klant naam omschrijving plaats prijs
    cena ilość imię kwota miasto nazwa nazwisko jméno město množství název částka
    адрес город дата имя клиент код количество наименование номер сумма телефон товар фамилия цена
    """.split()  # noqa: SIM905
)
_IDEOGRAPHIC_ENDS = re.compile(
    r"\w{0,4}(名称|名稱|姓名|日期|时间|数量|數量|金额|金額|单价|單價|价格|编号|編號|序号|代码|地址|电话|类型|类别"
    r"|状态|备注|氏名|名前|日付|単価|番号|住所|品名)|客户|产品|商品|部门|城市|地区|项目|单位|顧客"
)
_REMARK = re.compile(r"[(\[（][^)\]）]*[)\]）]")
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


def is_column_name(text: str) -> bool:
    """Tell whether a cell has only words such as `Unit price`. `Item 4` and `Kansas City` have others."""
    if len(text) > 40:
        return False
    words = [word.lower() for word in _BETWEEN_WORDS.split(_REMARK.sub("", text)) if word]
    return bool(words) and all(
        word in _WORDS or word.removesuffix("s") in _WORDS or _IDEOGRAPHIC_ENDS.fullmatch(word)
        for word in words
    )


def share_of_names(line: GridLine) -> float:
    """Return which part of a line's filled cells are usual names of columns, from 0 to 1."""
    return sum(map(is_column_name, line.cells)) / line.filled
