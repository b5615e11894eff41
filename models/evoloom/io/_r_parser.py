"""The `rdata` library, with a short cut for vectors of plain text.

It makes and converts an object for every string, and offers no public way round that, so that
gene names took nearly all of a large file's time and memory.
"""

import io
import struct
import sys
from typing import Any

from rdata.conversion import SimpleConverter
from rdata.parser import DEFAULT_ALTREP_MAP, RObjectType, parse_data
from rdata.parser._xdr import ParserXDR

_HEAD = struct.Struct(">Ii")  # a string's flags, and its length or -1 for NA
_KIND = 0xFFF  # the flags that give the type, and say whether attributes follow
_STRING = RObjectType.CHAR.value


class _Parser(ParserXDR):
    def _parse_vector_value(self, *lists: Any) -> list[Any]:
        items, read = list[Any](), self.file.read
        for _ in range(self.parse_int()):
            head, text = read(_HEAD.size), b""
            flags, size = _HEAD.unpack(head.ljust(_HEAD.size))  # a last item may be shorter
            is_string = flags & _KIND == _STRING
            if is_string and size == -1:
                items.append(None)
            elif is_string and len(text := read(size)) == size and text.isascii():
                items.append(sys.intern(text.decode()))  # each sample may repeat the genes
            else:
                self.file.seek(-len(head) - len(text), io.SEEK_CUR)
                items.append(self.parse_R_object(*lists))
        return items


class _Converter(SimpleConverter):
    def _convert_next(self, data: Any) -> Any:
        return data if data is None or type(data) is str else super()._convert_next(data)


def parse_r(raw: bytes) -> Any:
    """What an unpacked .rds file holds, or an .rda file's objects by name."""
    for start in b"X\n", b"RDX2\nX\n", b"RDX3\nX\n":
        if raw.startswith(start):
            body = memoryview(raw)[len(start) :]
            parser = _Parser(body, expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP)
            parsed = parser.parse_all()
            parser.check_complete()
            return _Converter().convert(parsed)
    return _Converter().convert(parse_data(raw))  # saved with `ascii = TRUE`, which is rare
