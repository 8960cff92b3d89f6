import zipfile

import openpyxl
import pytest
import xlsxwriter

SALES = [["Item", "Count", "Price"], ["Bolt", 4, 2.5], ["Nut", 9, 0.5]]


class SalesBook:
    """A workbook by another writer, with a sheet `Sales`, and the tools' calls on it."""

    def __init__(self, box, path):
        self.box, self.path = box, path
        self.book = xlsxwriter.Workbook(path, {"in_memory": True})  # else Windows changes its line ends
        self.book.calc_on_load = False  # as Excel saves it
        self.sheet = self.book.add_worksheet("Sales")
        for at, row in enumerate(SALES):
            self.sheet.write_row(at, 0, row)

    def edit(self, **cells):
        return self._call("edit_table", cells=cells)

    def append(self, *rows, columns=("Item", "Count", "Price"), **options):
        return self._call("write_table", columns=list(columns), rows=list(rows), mode="append", **options)

    def parts(self):
        with zipfile.ZipFile(self._saved()) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def formulas(self, sheet="Sales"):
        return openpyxl.load_workbook(self._saved())[sheet]

    def values(self, sheet="Sales"):
        return openpyxl.load_workbook(self._saved(), data_only=True)[sheet]

    def _saved(self):
        if not self.book.fileclosed:
            self.book.close()
        return self.path

    def _call(self, tool, **args):
        before = self._saved().read_bytes()
        try:
            return self.box.invoke(tool, {"path": self.path.name, **args})
        except Exception:
            assert self.path.read_bytes() == before
            raise


@pytest.fixture
def sales(box, workspace):
    return SalesBook(box, workspace / "sales.xlsx")
