"""Reads a program's whole list, however it is shown.

`whole_list` is the entry. It turns pages with `pager`, and reads each with `indexed` if the program gives
any row by its number, and otherwise with `overlap`, for which `virtual_grid` gathers a web grid's cells.
All of them work on a `view`, which `scrollers` moves. `list_end` decides when a list has ended.
"""
