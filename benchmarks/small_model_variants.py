"""Runs deskhand with another way of guiding a small model, to compare it with the one that is shipped.

Usage: python -m benchmarks.officebench FOLDER RESULTS --command "python $PWD/THIS_FILE VARIANT"

thinking   The model writes a short thought before each call.
retrieved  The model may call only the actions that are nearest in meaning to the task, and a few basic ones.
           sentence-transformers runs in an environment that `uv` makes.

For the model's own tool-call format, set DESKHAND_GUIDED=false instead.
"""

import json
import subprocess
import sys
from itertools import pairwise
from unittest.mock import patch

from deskhand.agent.small_model import examples, prompt
from deskhand.cli.main import run
from deskhand.models import constrained

EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
RETRIEVED = 6
ALWAYS = {"read_file", "query_table", "write_file", "find_tools"}  # a task seldom names these steps
THOUGHT = {"type": "string", "pattern": r'^[^"\\]{10,200}$'}

SCORE = """
import json, sys
from sentence_transformers import SentenceTransformer
vectors = SentenceTransformer(sys.argv[1]).encode(json.load(sys.stdin), normalize_embeddings=True)
print(json.dumps((vectors[1:] @ vectors[0]).tolist()))
"""


def similarities(task: str, texts: list[str]) -> list[float]:
    command = ["uv", "run", "-q", "--no-project", "--with=sentence-transformers", "python", "-c"]
    given = json.dumps([task, *texts])
    return json.loads(subprocess.check_output([*command, SCORE, EMBEDDER], input=given, text=True))


def retrieved(task: str):
    turns = list(examples.example_turns(8192))
    pairs = [(told.text, json.loads(reply.text)) for told, reply in list(pairwise(turns))[::2]]
    firsts = [(told, reply["name"]) for told, reply in pairs if "name" in reply]
    scored = zip(similarities(task, [told for told, _ in firsts]), firsts, strict=True)
    nearest = dict.fromkeys(
        name for _, (_, name) in sorted(scored, reverse=True) if name not in {*ALWAYS, "answer"}
    )
    chosen = ALWAYS | set(list(nearest)[:RETRIEVED])
    return patch.object(prompt, "ACTIONS", tuple(it for it in prompt.ACTIONS if it.name in chosen))


def thinking(_task: str):
    schema = constrained._reply_schema

    def with_thought(request):
        if request.kind_question:
            return schema(request)
        forms = [{"thought": THOUGHT, **form["properties"]} for form in schema(request)["anyOf"]]
        return {"anyOf": [{"type": "object", "properties": it, "required": list(it)} for it in forms]}

    return patch.object(constrained, "_reply_schema", with_thought)


if __name__ == "__main__":
    variant = {"thinking": thinking, "retrieved": retrieved}[sys.argv[1]]
    with variant(sys.argv[-1]):  # the task is the last argument
        sys.exit(run(sys.argv[2:]))
