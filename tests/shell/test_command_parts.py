import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from deskhand.shell.command_parts import parts

# Each of these makes bash run `touch made`.
HIDING_PLACES = [
    "ls | touch made",
    "true && false || touch made; ls",
    "ls\ntouch made",
    "ls\n\\touch made",
    "tou\\\nch made",
    "t'ou'\"c\"\\h made",
    "$'\\x74ouch' made",
    "/usr/bin/touch made",
    "A=1 touch >/dev/null made",
    "ls | touch 2>&1 made",
    "(touch made) & wait",
    "{ touch made; } >/dev/null",
    "if true; then touch made; fi",
    "for n in 1; do touch made; done",
    "case a in a) touch made;; esac",
    "f() { touch made; }; f",
    "echo $(touch made)",
    'echo "a `touch made` b"',
    "echo `echo \\`touch made\\``",
    "echo ${unset:-`touch made`}",
    "echo ${unset:-$(touch made)}",
    "echo $((1 + $(touch made; echo 1)))",
    "[[ -n $(touch made) ]]",
    "export A=$(touch made)",
    "cat <(touch made)",
    "cat <<< $(touch made)",
    "cat <<EOF\n  $(touch made)\nEOF",
    "cat <<EOF\nit's (a) `touch made`\nEOF",
    "cat <<EOF\n$(echo ')'; touch made) )\nEOF",
    "cat <<EOF && touch made\ntext\nEOF",
    "bash <<'EOF'\ntouch made\nEOF",
    "cat <<'EOF' 2>&1 | touch made\ntext\nEOF",
    "cat <<A; cat <<B\na\nA\n$(touch made)\nB",
    "true 3<>other; touch made",
    "sh <<< 'touch made'",
    "bash -euo pipefail -c 'ls; touch made'",
    "sh -c \"bash -c 'touch made'\"",
    "eval touch made",
    "trap 'touch made' EXIT",
    "env -u X A=1 nice -n 5 timeout -s KILL 5 touch made",
    "env -S 'touch made'",
    "command exec touch made",
    "time { touch made; }",
    "! touch made",
    "! { touch made; }",
    "! if true; then A=1 touch made; fi",
    "time for n in 1; do touch made; done",
    "time { { eval touch made; }; }",
    "echo x | xargs -rn 1 -I{} touch made",
    "echo x | xargs sh -c 'touch made'",
    "find . -maxdepth 0 -exec true {} + -exec touch made \\;",
    "flock . -c 'touch made'",
]


@pytest.mark.parametrize("command", HIDING_PLACES)
def test_every_program_that_bash_runs_is_a_part(command, tmp_path):
    subprocess.run(["bash", "-c", command], cwd=tmp_path, capture_output=True)
    assert (tmp_path / "made").exists()
    assert "touch made" in [part.text for part in parts(command)]
    assert not all(part.reads_only for part in parts(command))
    assert not any(part.danger for part in parts(command))


@pytest.mark.parametrize(
    "command",
    [
        "echo 'sudo x; $(sudo y)' # sudo z",
        "cat > notes.md <<'EOF'\n$(sudo x) `sudo y`\nsudo z\nEOF",
        "git commit -m 'shutdown cleanly' && ruff format . && npm run format",
        "git commit -m \"$(cat <<'EOF'\nIt's done (really)\nEOF\n)\"",
        "command -v sudo",
        '"$PWD/run.sh" $((10#$n + 1))',
        "cat > a <<'A' && cat > b <<'B'\nsudo x\nA\n$(sudo y)\nB",
        "rm -rf build/ ./dist *.o",
        "python3 - <<'EOF'\nprint(f'{1:>3}')\nEOF",
        'for f in *.txt; do mv -- "$f" "${f%.txt}.md"; done',
        'while IFS= read -r line; do echo "$line"; done < list.txt',
        "mkdir -p src/{a,b} && ls \\\n  -l",
        '"$HOME/.local/bin/tool" --help; bash build.sh; bash --version',
        "awk '{print $1}' a | sort | uniq -c | grep -E \"^x$\"",
    ],
)
def test_everyday_commands_are_not_dangerous(command):
    assert [part.danger for part in parts(command) if part.danger] == []


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("ls; /usr/bin/sudo ls", "another user"),
        ("echo $(env dd if=a of=b)", "overwrite"),
        ("mkfs.ext4 image", "formats"),
        ("FORMAT.COM d:", "formats"),
        ("bash -c 'shutdown now'", "stops"),
        ("systemctl reboot", "stops"),
        ("rm -rf /", "all of /"),
        ('rm -rf "$HOME"/*', "all of ~"),
        ("rm -rf .git", "history"),
        ("cat image > /dev/sda", "disk"),
        ("cat setup | sh", "input"),
        ("bash <(cat setup)", "input"),
        (":(){ :|:& };:", "without end"),
        ("$tool x", "computed"),
        ("$(echo ls) x", "computed"),
        ("/usr/bin/l? x", "computed"),
        ("/usr/bin/l[s] x", "computed"),
        ('eval "$code"', "computed"),
        ("find . -exec {} \\;", "computed"),
        ("xargs -I% sh -c %x; echo 'open", "parsed"),
        ("echo ' <<E '\ntouch made\nE\ncat <<F; ls\nF", "parsed"),
        ("eval " * 50 + "ls", "parsed"),
    ],
)
def test_dangerous_commands_say_why(command, why):
    assert any(why in (part.danger or "") for part in parts(command))


def test_what_sudo_runs_is_a_part_too():
    assert [part.text for part in parts("sudo -u bob rm x")] == ["sudo -u bob rm x", "rm x"]


@pytest.mark.parametrize(
    "command",
    [
        "ls -la 2>/dev/null | head -n 5",
        "cd src && grep -rn 'a b' *.py 2>&1 | wc -l",
        "git -C sub --no-pager log --oneline -5; git branch -a; git config user.name",
        "find . -name '*.md' -newer a | LC_ALL=C sort -r | uniq -c",
        "sed -n '1,20p' a; sed 's/a/b/g' a",
        'echo "$USER in $(pwd)"',
        "[ -f a ] && cat < a",
        "timeout 5 bash -c 'cat a'",
        "date +%F; command -v git",
    ],
)
def test_commands_known_only_to_read(command):
    assert parts(command)
    assert all(part.reads_only for part in parts(command))


@pytest.mark.parametrize(
    "command",
    [
        *("ls > a", "ls &>> a", "ls >& a", "> a", "{ ls; } > a", "bash -c ls > a", "ls | tee a", "ls > $a"),
        *("cat <<EOF > a\nx\nEOF", "sort -ro a b", "sort --out=a b", "sort *", "uniq a b", "find . -delete"),
        *(
            "sed -i s/a/b/ a",
            "sed 'w a' b",
            "sed 's/a/b/e' a",
            "rg --pre=x a",
            "date -s now",
            "printf -v a b",
        ),
        *(
            "git branch new",
            "git -c core.pager=x log",
            "git diff --output=a",
            "git config a.b c",
            "git stash",
        ),
        *("./ls", "./env ls", "PATH=. ls", "PATH=.; ls", "env LD_PRELOAD=a ls", "for PATH in .; do ls; done"),
        *("cat $file", "cat < $file", "cat {/etc/passwd,a}", "ls | xargs cat", "cd a; cat ../../b"),
        *(
            "echo ${a@P}",
            "echo $((a))",
            "((a))",
            "[[ 'a[$(b)]' -eq 1 ]]",
            "export A=1",
            "/usr/bin/time -o a ls",
        ),
        *("python a.py", "bash a.sh", "bash -ic ls"),
    ],
)
def test_commands_that_may_do_more_than_read(command):
    assert not all(part.reads_only for part in parts(command))


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("cp -r 'a b' ~/c > log 2>/dev/null", {"a b", "~/c", "log"}),
        ('cat "$HOME/.ssh/id_rsa" $HOME/x $other', {"~/.ssh/id_rsa", "~/x"}),
        ("tool --env-file=.env https://example.com/a", {".env"}),
        ("echo .env /etc >> .gitignore", {".gitignore"}),
        ("grep -n /api/ a; grep -f b c", {"a", "b", "c"}),
        ("(cd sub && cat a); cat b", {"sub", "sub/a", "b"}),
        ("cd; cat a", {"~", "~/a"}),
        ("cat 'a\nb' > 'c\nd'", {"a\nb", "c\nd"}),
        ("echo $(<.env)", {".env"}),
    ],
)
def test_paths_are_the_literal_words_that_may_name_files(command, paths):
    assert {path for part in parts(command) for path in part.paths} == paths


def test_a_long_list_is_read_whole():
    assert [part.text for part in parts(" && ".join(["ls"] * 5000))] == ["ls"] * 5000


PIECES = [
    *"'\"`$(){}[]<>|&;\\\n #=*é\0",
    "$(",
    "${",
    "<<E\n",
    "\nE\n",
    "ls",
    "cd",
    "env",
    "bash -c",
    "for",
    "eval",
]


@settings(derandomize=True, max_examples=400, deadline=None)
@example("||}-$'#\\' x=1 ")
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gives_parts_and_a_danger_never_only_reads(command):
    assert not any(part.danger and part.reads_only for part in parts(command))


def test_a_here_document_on_a_continued_line_hides_no_command():
    found = parts("cat <<A && ls\\\n;cat <<A && touch made\ntext\nA\ntext\nA")
    assert any(part.danger or part.text == "touch made" for part in found)
