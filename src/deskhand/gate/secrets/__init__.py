"""Finds secret files and keeps them from commands.

The `scanner` knows where secrets are: its `index` lists the files on disk, its `history` the versions in
git, and `cache` keeps both for the next process.

Start at `hidden_files`, which decides what one command must not see. It learns from `command_analysis` which
secrets the command names, and from `logins` which saved logins it is lent. Each hidden file is replaced by a
*stub* from `stubs`, which messages and the docs call a stand-in. `output_mask` masks in the output what could
get no stub, and `stub_copies` removes stubs from the copies and archives that the command made.
"""
