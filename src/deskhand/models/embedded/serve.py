"""The engine's process: reads its settings from stdin, prints its address, and ends when stdin closes."""

import json
import os
import sys


def main() -> None:
    import xllamacpp  # type: ignore[import-untyped]

    settings = json.loads(sys.stdin.readline())
    params = xllamacpp.CommonParams()
    params.model.path = settings["file"]
    params.n_ctx = settings["context_tokens"]
    params.chat_template = settings["chat_template"]
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [settings["key"]]
    params.ui = False
    params.endpoint_slots = False
    params.n_parallel = 1  # one slot, so that each request reuses the last one's prefix
    params.cache_ram_mib = 0
    params.warmup = False
    params.verbosity = 1  # errors only
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = settings["threads"]
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    sys.stdin.read()
    os._exit(0)  # a tidy shutdown would wait for the prompt in hand


if __name__ == "__main__":
    main()
