"""Holds the worked examples that a small model is shown before every task, as earlier turns of the chat.

A small model follows turns that look just like its own far better than it follows a description of tools.
"""

import json
from collections.abc import Iterator

from deskhand.gate.tool import untrusted_text
from deskhand.models.constrained import TaskKind
from deskhand.models.messages import Message, Reply, UserMessage

Exchange = tuple[str, dict[str, object]]  # what the model is told, and its reply

MIN_TOKENS_FOR_ALL = 7000  # of the context window

WHICH_KIND = "Is that only a question to answer, or does it also ask for a change?"
ANSWER_NOW = "If that answers it, give the answer."
WHAT_IS_LEFT = "What is left of it?"
NEW_SCENE = "Those were examples. Forget their files. These are the real ones:"

_SCENE = untrusted_text("""\
Files: ["a.txt","memo.txt","book.docx","letter.pdf","mail/1.txt","mail/2.txt","x.jpg","y.jpg"]
Table stock(item, shelf, price, cost) in stock.xlsx has 40 rows.
item: 'Tea', 'Rice', …
Open windows: ["Shop"]""")


def _call(told: str, name: str, /, **args: object) -> Exchange:
    return told, {"name": name, "arguments": args}


def _kind(task: str, kind: TaskKind) -> Exchange:
    return f"{task}\n\n{WHICH_KIND}", {"task": kind}


# Each action occurs once here.
_ESSENTIAL = (
    _call(f"{_SCENE}\n\nGood morning", "answer", text="Good morning."),
    _kind("find the top price and the lowest one, and tell me the gap", "question"),
    _kind("find the dearest item, copy its line to the end", "change"),
    _kind("Find the warnings in memo.txt and show them to me", "question"),
    _kind("Can you get rid of a.txt?", "change"),
    _kind("Add up the prices. That is for a year, so what is it for a month", "question"),
    _kind("运行 build.py，告诉我结果", "question"),
    _kind("Count the items and put the number in a Word file", "change"),
    _call("Which file in mail is the newest?", "list_directory", path="mail"),
    _call("Which files mention Oslo?", "search_files", pattern="oslo"),
    _call("Run build.py", "execute_command", command="python3 build.py"),
    _call("How much disk space is free?", "find_tools", query="disk space"),
    _call("Enter the rows of stock.xlsx into Shop", "fill_form",
        window="Shop", data="stock.xlsx", submit="Save", limit="all"),
    _call("For each file in mail, write its subject into a note", "for_each",
        instruction="Write its subject into a note", glob="mail/*"),
    _call("Tidy Desktop into folders by type, but leave the GIFs", "tidy_folder",
        folder="Desktop", by="type", leave=["*.gif"]),
    _call("Make a folder for taxes", "make_directory", path="taxes"),
    _call("Delete the file a.txt", "delete_path", path="a.txt"),
    _call("Copy a.txt to backup", "copy_path", source="a.txt", destination="backup/"),
    _call("Move all JPG files to Photos", "move_path", source="*.jpg", destination="Photos/"),
    _call("Call a.txt b.txt from now on", "rename_file", source="a.txt", destination="b.txt"),
    _call("Turn a.txt from GBK into UTF-8", "convert_encoding", path="a.txt", encoding="gbk", to="utf-8"),
    _call("Change Monday to Friday in memo.txt", "edit_file", path="memo.txt", old="Monday", new="Friday"),
    _call("Add Eve to book.docx", "append_text", path="book.docx", content="Eve\n"),
    _call("Add what memo.txt holds to book.docx", "append_file",
        source="memo.txt", destination="book.docx"),
    _call("Put all that book.docx holds into book.pdf, and keep it in a folder named out",
        "convert_file", source="book.docx", destination="out/book.pdf"),
    _call("Order the stock by price", "sort_rows", table="stock", column="price", order="ascending"),
    _call("Take tea out of the stock", "delete_rows", table="stock", where="item = 'Tea'"),
    _call("Delete all costs in the stock file", "delete_columns", table="stock", columns=["cost"]),
    _call("Change the header shelf to place", "rename_column", table="stock", column="shelf", to="place"),
    _call("Add the profit of each item to the stock", "add_column",
        table="stock", column="profit", value="price - cost"),
    _call("Tea now sells for 5", "update_rows",
        table="stock", sql="UPDATE stock SET price = 5 WHERE item = 'Tea'"),
    _call("Work out the mean price and cost, and write them under the stock as Mean", "add_row",
        table="stock", sql="INSERT INTO stock SELECT 'Mean', NULL, AVG(price), AVG(cost) FROM stock"),
    _call("Make a workbook for each shelf, named after it", "split_table",
        sql="SELECT * FROM stock", path="{shelf}.xlsx"),
    _call("Save the stock over 9, dearest first, as dear.xlsx", "save_query",
        sql="SELECT * FROM stock WHERE price > 9 ORDER BY price DESC", path="dear.xlsx"),
    _call("Sum up the letter in gist.docx", "read_file", path="letter.pdf"),
    _call("Result of read_file:\nDear Ann, the roof leaks. Please send someone by May. Bob\n\n"
        "Not there yet: gist.docx", "write_file",
        path="gist.docx", content="Bob asks Ann to have the roof mended by May."),
    (f"Result of write_document:\nwrote gist.docx\n\n{WHAT_IS_LEFT}", {"done": True}),
    _call("Which shelf has the most items?", "query_table",
        sql="SELECT shelf, COUNT(*) AS items FROM stock GROUP BY shelf ORDER BY items DESC LIMIT 1"),
    (f"Result of query_table:\n1 rows\nshelf,items\nB,12\n\n{ANSWER_NOW}",
        {"done": True, "answer": "Shelf B has the most, with 12 items."}),
)  # fmt: skip

_FURTHER = (
    _call("Put salt on shelf C in the stock, price 2 and cost 1", "add_row",
        table="stock", sql="INSERT INTO stock VALUES ('Salt', 'C', 2, 1)"),
    _call("List what is on shelf B in list.docx, as price and item", "save_query",
        sql="SELECT price, item FROM stock WHERE shelf = 'B'", path="list.docx"),
    _call("把 Desktop 里的文件按月份整理好", "tidy_folder", folder="Desktop", by="month"),
    _call("Change Bob to Rob in every file in mail", "edit_file", path="mail/*", old="Bob", new="Rob"),
    _call("Wipe all that is in the stock file", "delete_columns",
        table="stock", columns=["item", "shelf", "price", "cost"]),
    _call("tea 的价格是多少？", "query_table", sql="SELECT item, price FROM stock WHERE item = 'Tea'"),
    (f"Result of query_table:\n1 rows\nitem,price\nTea,4\n\n{ANSWER_NOW}",
        {"done": True, "answer": "Tea 的价格是 4。"}),
    _call("find the cheapest item, repeat it at the end", "add_row",
        table="stock", sql="INSERT INTO stock SELECT * FROM stock ORDER BY price LIMIT 1"),
    _call("read the stock, count the items that sell over 9 and those that cost over 9, "
        "note it in n.txt and n.pdf", "save_query",
        sql="SELECT SUM(price > 9) AS sell_over_9, SUM(cost > 9) AS cost_over_9 FROM stock", path="n.txt"),
    _call("Result of save_rows:\nwrote 1 row to n.txt\nsell_over_9,cost_over_9\n6,3\n\n"
        "Not there yet: n.pdf", "write_file", path="n.pdf", content="6 items sell over 9, 3 cost over 9."),
    _call("find what is cheapest in stock. How far is it below the top price?", "query_table",
        sql="SELECT item, price, (SELECT MAX(price) FROM stock) - price AS gap "
        "FROM stock ORDER BY price LIMIT 1"),
)  # fmt: skip


_SELDOM_NEEDED = (
    *("find_tools", "for_each", "make_directory", "rename_file", "convert_encoding", "append_file"),
    *("rename_column", "add_column", "split_table", "list_directory", "copy_path", "sort_rows"),
)


def example_turns(context_tokens: int) -> Iterator[Message]:
    """Yield the examples as turns. A small context window gets fewer, though any action may be called."""
    if context_tokens >= MIN_TOKENS_FOR_ALL:
        chosen = [*_ESSENTIAL, *_FURTHER]
    else:
        chosen = [it for it in _ESSENTIAL if it[1].get("name") not in _SELDOM_NEEDED]
        del chosen[3:7]  # three examples of the kind of task are left
    for told, reply in chosen:
        yield UserMessage(told)
        yield Reply(json.dumps(reply, ensure_ascii=False))
