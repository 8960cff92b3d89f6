"""Turns a Llama-style safetensors folder into the 8-bit or 4-bit GGUF file that the engine loads."""

import json
import re
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import SafetensorsLocal

from deskhand.errors import Code, DeskhandError, cause_of
from deskhand.i18n import msg

_NUMBER_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
# llama.cpp knows each way of splitting text by a name. A wrong one would garble every prompt.
_LLAMA_3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_SPLITTERS = {
    ("Digits", "ByteLevel"): "smollm",
    ("ByteLevel",): "gpt-2",
    (_LLAMA_3_SPLIT, "ByteLevel"): "smaug-bpe",
}
_ARCHITECTURES = ("llama", "smollm3")  # they have the same tensors
_NO_ROPE_INTERVAL = 4  # llama.cpp does not read SmolLM3's from the file
_Q8 = gguf.GGMLQuantizationType.Q8_0
# These lose most by rounding, and are small or seldom read, so a 4-bit build keeps them in 8 bits.
_SENSITIVE = {"token_embd", "output", "attn_k", "attn_v"}


def convert(folder: Path, target: Path, quantization: str, progress: Callable[[int, int], None]) -> None:
    """Write the GGUF file `target`, as Q8_0 or Q4_0. `progress` is told how many of the tensors are done."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
        if not _is_plain_llama(config):
            raise _unsupported(msg("{name} is not a plain Llama-style model", name=folder.name))
        with closing(gguf.GGUFWriter(target, config["model_type"])) as writer:
            writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantization}"])
            _describe(writer, config)
            _add_tokenizer(writer, folder, config["vocab_size"])
            _write_tensors(writer, folder, config, gguf.GGMLQuantizationType[quantization], progress)
    except (KeyError, TypeError, ValueError, FileNotFoundError) as error:
        cause = f"{type(error).__name__}: " + cause_of(error, 1000)
        raise DeskhandError(
            Code.UNREADABLE,
            msg("{folder} is not a whole safetensors model: {cause}", folder=folder, cause=cause),
            msg("download it again, or name a GGUF file"),
        ) from error


def _is_plain_llama(config: dict[str, Any]) -> bool:
    return (
        config.get("model_type") in _ARCHITECTURES
        and not (config.get("rope_scaling") or config.get("attention_bias"))
        and config.get("no_rope_layer_interval", _NO_ROPE_INTERVAL) == _NO_ROPE_INTERVAL
    )


def _unsupported(reason: str) -> DeskhandError:
    return DeskhandError(
        Code.UNSUPPORTED,
        msg("{reason}, so deskhand cannot convert it", reason=reason),
        msg("name a GGUF build of the model instead"),
    )


def _describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads = config["num_attention_heads"]
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads", heads))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_rope_freq_base(config.get("rope_parameters", config).get("rope_theta", 10_000))


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    splitter = tokenizer["pre_tokenizer"] or {"type": None}
    steps = tuple(
        step.get("pattern", {}).get("Regex", step["type"])
        for step in splitter.get("pretokenizers", [splitter])
    )
    if tokenizer["model"]["type"] != "BPE" or steps not in _SPLITTERS:
        raise _unsupported(msg("{name} has a tokenizer of another kind", name=folder.name))
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    listed = [tokens.get(number, (f"[PAD{number}]", gguf.TokenType.UNUSED)) for number in range(size)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_SPLITTERS[steps])
    writer.add_token_list([text for text, _ in listed])
    writer.add_token_types([kind for _, kind in listed])
    special = gguf.SpecialVocab(folder, load_merges=True)
    if isinstance(special.chat_template, str):  # with the date in it, the saved prefix would last for a day
        special.chat_template = re.sub(r"strftime_now\([^)]*\)", '"not given"', special.chat_template)
    special.add_to_gguf(writer, quiet=True)


def _write_tensors(
    writer: gguf.GGUFWriter,
    folder: Path,
    config: dict[str, Any],
    quantization: gguf.GGMLQuantizationType,
    progress: Callable[[int, int], None],
) -> None:
    """Declare every tensor, and then convert one at a time, so that memory holds only the largest."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    readers = []
    for file in sorted(folder.glob("*.safetensors")):
        for source, tensor in SafetensorsLocal(file).tensors.items():
            name = names.get_name(source, try_suffixes=(".weight",))
            if name is None:
                raise _unsupported(
                    msg("{name} has an unknown tensor, {source}", name=folder.name, source=source)
                )
            kind = _Q8 if name.split(".")[-2] in _SENSITIVE else quantization
            if len(tensor.shape) != 2 or tensor.shape[1] % gguf.GGML_QUANT_SIZES[kind][0]:
                kind = gguf.GGMLQuantizationType.F32
            shape = gguf.quant_shape_to_byte_shape(tensor.shape, kind)
            writer.add_tensor_info(name, shape, np.dtype(np.uint8), int(np.prod(shape)), kind)
            readers.append(partial(_converted, tensor, name, config, kind))
    if not readers:
        raise ValueError(msg("it has no weights"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for done, read in enumerate(readers, 1):
        writer.write_tensor_data(read())
        progress(done, len(readers))


def _converted(tensor: Any, name: str, config: dict[str, Any], kind: gguf.GGMLQuantizationType) -> Any:
    values = tensor.mmap_bytes().view(_NUMBER_TYPES[tensor.dtype]).reshape(tensor.shape)
    if tensor.dtype == "BF16":  # the upper half of a float32
        values = (values.astype(np.uint32) << 16).view(np.float32)
    values = np.asarray(values, np.float32)
    if name.endswith(("attn_q.weight", "attn_k.weight")):
        # Hugging Face keeps the two halves of each head's rotation apart; llama.cpp interleaves them.
        half = config["hidden_size"] // config["num_attention_heads"] // 2
        values = values.reshape(-1, 2, half, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
    return gguf.quantize(values, kind)
