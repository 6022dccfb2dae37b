"""Writes each line table of a large body of code, with the interpreter's own reading of it."""

import os
import struct
import sys

import chain

MODULES = "argparse difflib inspect tarfile typing _pydecimal asyncio/base_events unittest/mock"
# Long steps in both directions, which take several entries or several bytes.
LEAPS = "for i in x:\n" + "\n" * 5000 + " f(" + "\n" * 300 + "a," * 200 + "\n" * 70000 + "b)\n"


def dump(code):
    table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    count = len(code.co_code) // 2
    header = struct.pack("4I", sys.version_info[1], code.co_firstlineno, len(table), count)
    sys.stdout.buffer.write(header + table + chain.lines(code, count))
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            dump(constant)


for module in MODULES.split():
    with open(os.path.join(os.path.dirname(os.__file__), module + ".py"), "rb") as file:
        dump(compile(file.read(), module, "exec"))
dump(compile(LEAPS, "leaps", "exec"))
