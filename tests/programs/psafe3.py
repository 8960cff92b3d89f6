"""Writes an empty Password Safe file of version 3, and reads one's entries, with Nettle's Twofish."""

import ctypes
import hashlib
import hmac
import os
import struct

PHRASE = "trial"  # of the throw-away safe
VERSION, UUID, GROUP, TITLE, USER, NOTES, PASSWORD, URL, LAST = 0, 1, 2, 3, 4, 5, 6, 13, 255  # types of field

_START = struct.Struct("<4s32sI32s64s16s")  # tag, salt, rounds, hash of the key, two sealed keys, first block
_FIELD = struct.Struct("<IB")  # size and type
_END = b"PWS3-EOFPWS3-EOF"
_BLOCK = 16
_ROUNDS = 2048


def create(file):
    """Writes a safe with no entries."""
    salt, key, mac_key, chain = os.urandom(32), os.urandom(32), os.urandom(32), os.urandom(_BLOCK)
    outer = _stretched(salt, _ROUNDS)
    sealed = _twofish("encrypt", outer, key + mac_key)
    data = _START.pack(b"PWS3", salt, _ROUNDS, hashlib.sha256(outer).digest(), sealed, chain)
    header = {VERSION: b"\x0d\x03", UUID: os.urandom(16), LAST: b""}
    for kind, value in header.items():
        plain = _FIELD.pack(len(value), kind) + value
        plain += bytes(-len(plain) % _BLOCK)
        for at in range(0, len(plain), _BLOCK):
            chain = _twofish("encrypt", key, _xor(plain[at : at + _BLOCK], chain))
            data += chain
    file.write_bytes(data + _END + hmac.digest(mac_key, b"".join(header.values()), "sha256"))


def entries(file):
    """Reads each entry as its fields' bytes, by type."""
    data = file.read_bytes()
    _, salt, rounds, _, sealed, chain = _START.unpack_from(data)
    key = _twofish("decrypt", _stretched(salt, rounds), sealed)[:32]
    body = data[_START.size : data.index(_END)]
    plain = _xor(_twofish("decrypt", key, body), chain + body[:-_BLOCK])
    records, at = [{}], 0
    while at < len(plain):
        size, kind = _FIELD.unpack_from(plain, at)
        at += _FIELD.size + size
        records[-1][kind] = plain[at - size : at]
        at += -at % _BLOCK
        if kind == LAST:
            records.append({})
    return records[1:-1]  # the first is the header


def _twofish(way, key, data):
    nettle = ctypes.CDLL("libnettle.so.8")
    context, out = ctypes.create_string_buffer(8192), ctypes.create_string_buffer(len(data))
    nettle.nettle_twofish256_set_key(context, key)
    getattr(nettle, f"nettle_twofish_{way}")(context, ctypes.c_size_t(len(data)), out, data)
    return out.raw


def _xor(left, right):
    return bytes(a ^ b for a, b in zip(left, right, strict=True))


def _stretched(salt, rounds):
    key = PHRASE.encode() + salt
    for _ in range(rounds + 1):
        key = hashlib.sha256(key).digest()
    return key
