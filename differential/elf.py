"""Reads the sections and dynamic symbols of a little-endian ELF file."""

import struct

MAGIC = b"\x7fELF"
NO_BITS = 8
STRONG_FUNCTION = "(defined, info 0x12,"


def sections(file: bytes) -> list[tuple[str, bytes]]:
    is_wide = file[4] == 2
    (table,) = struct.unpack_from("<Q", file, 40) if is_wide else struct.unpack_from("<I", file, 32)
    size, count, names = struct.unpack_from("<HHH", file, 58 if is_wide else 46)
    layout = "<IIQQQQ" if is_wide else "<IIIIII"
    headers = [struct.unpack_from(layout, file, table + index * size) for index in range(count)]
    return [
        (
            string(file, headers[names][4] + name),
            str(length).encode() if kind == NO_BITS else file[start : start + length],
        )
        for name, kind, _, _, start, length in headers
    ]


def string(table: bytes, start: int) -> str:
    return table[start : table.index(0, start)].decode(errors="replace")


def dynamic_symbols(file: bytes) -> set[str]:
    """Each with its type, binding and visibility, and whether it is defined."""
    named = dict(sections(file))
    layout = "<IBBH16x" if file[4] == 2 else "<I8xBBH"
    return {
        f"{string(named['.dynstr'], name)} "
        f"({'defined' if section else 'undefined'}, info {info:#x}, visibility {other & 3})"
        for name, info, other, section in struct.iter_unpack(layout, named.get(".dynsym", b""))
        if name
    }


def differing_sections(one: bytes, other: bytes) -> list[str]:
    try:
        ones, others = set(sections(one)), set(sections(other))
    except (struct.error, ValueError, IndexError):
        return ["a file that is not ELF"]
    return sorted({name for name, _ in ones ^ others}) or ["the headers"]
