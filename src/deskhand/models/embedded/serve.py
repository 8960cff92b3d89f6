"""The engine's process: reads its settings from stdin, prints its address, and ends when stdin closes."""

import json
import os
import signal
import sys

MAX_REPLY_TOKENS = 2048


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # what Ctrl+C ends is for the owner to decide
    # Threads that spin while they wait make inference many times slower on a machine that is in use.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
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
    params.sampling.temp = 0
    params.n_predict = MAX_REPLY_TOKENS
    params.default_template_kwargs = {"enable_thinking": "false"}
    if sys.platform != "darwin":  # there it runs on the GPU; on a CPU, flash attention slows generation
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    params.warmup = False
    params.verbosity = 1  # errors only
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = settings["threads"]
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    sys.stdin.read()
    os._exit(0)  # a tidy shutdown would wait for the prompt in hand


if __name__ == "__main__":
    main()
