"""Reads what compiled code can call, and how much stack it can use, from its machine code.

The compiler's own call graph (-fcallgraph-info) would miss what is written in assembly.
"""

import bisect
import re
import subprocess
from dataclasses import dataclass, field

RED_ZONE = 128
INSTRUCTION = re.compile(r" *[0-9a-f]+:\t(?:(?:notrack|bnd|addr32|data16|rex\.W) )*(\S+) *(.*)")
TARGET = re.compile(r"([0-9a-f]+) <([^>]+)>$")


def tool(*command):
    return subprocess.check_output(command, text=True, env={"PATH": "/usr/bin:/bin"})


def symbols(path, *options):
    lines = tool("nm", "--format=posix", *options, path).splitlines()
    return {line.split()[0].partition("@")[0] for line in lines}


@dataclass(eq=False)
class Function:
    name: str
    address: int
    code: list = field(default_factory=list)
    frame_bytes: int = None  # with the return address; None if it is not a constant
    calls: set = field(default_factory=set)
    jumps: set = field(default_factory=set)
    passes: set = field(default_factory=set)  # the functions whose address it takes
    calls_indirectly: bool = False

    @property
    def source_name(self):
        """Without the suffix of a part or a clone, such as .cold or .isra.0."""
        return self.name.partition(".")[0]

    def is_switch(self, index):
        """Whether an indirect jump goes to an entry of a table of offsets, which stay inside."""
        register = self.code[index][1].lstrip("*")
        writes = [
            (operation, operands)
            for operation, operands in self.code[max(index - 12, 0) : index]
            if operands.endswith(f",{register}")
        ][-2:]
        return [write[0] for write in writes] == ["movslq", "add"] and ",4)" in writes[0][1]


class Program:
    """Object files, merged."""

    def __init__(self, objects, folder):
        merged, self.linked = folder / "merged.o", folder / "linked.so"
        tool("ld", "-r", "-z", "noexecstack", "-o", merged, *objects)
        tool("ld", "-shared", "-Bsymbolic", "-o", self.linked, merged)
        self.undefined = symbols(merged, "--undefined-only") - {"_GLOBAL_OFFSET_TABLE_"}
        self.functions = self.disassemble()
        self.addresses = [function.address for function in self.functions]
        self.measure_frames()
        for function in self.functions:
            self.connect(function)

    def disassemble(self):
        functions = []
        labels = re.findall(r"NOTYPE .* (\S+)$", tool("readelf", "-sW", self.linked), re.M)
        listing = tool("objdump", "-d", "-j", ".text", "--no-show-raw-insn", self.linked)
        for line in listing.splitlines():
            if start := re.fullmatch(r"([0-9a-f]+) <(.+)>:", line):
                if not functions or start[2] not in labels:
                    functions.append(Function(start[2], int(start[1], 16)))
            elif instruction := INSTRUCTION.fullmatch(line):
                functions[-1].code.append(instruction.groups())
        return functions

    def function_at(self, address):
        return self.functions[bisect.bisect_right(self.addresses, address) - 1]

    def measure_frames(self):
        """The unwind table gives the stack's depth at every instruction."""
        table = tool("readelf", "--debug-dump=frames-interp,no-follow-links", self.linked)
        for entry in table.split("\n\n"):
            start = re.search(r"FDE .* pc=([0-9a-f]+)", entry)
            if start and int(start[1], 16) in self.addresses:
                rules = re.findall(r"^[0-9a-f]{16} (\S+)", entry, re.M)
                if all(rule.startswith("rsp+") for rule in rules):
                    depths = [int(rule.removeprefix("rsp+")) for rule in rules]
                    self.function_at(int(start[1], 16)).frame_bytes = max(depths, default=8)

    def connect(self, function):
        for index, (operation, operands) in enumerate(function.code):
            target = TARGET.search(operands)
            address = int(target[1], 16) if target else None
            is_branch = operation.startswith(("call", "j"))
            if is_branch and target and "@" in target[2]:
                continue
            if is_branch and operands.startswith("*"):
                function.calls_indirectly |= operation == "call" or not function.is_switch(index)
            elif operation == "call":
                function.calls.add(self.function_at(address))
            elif is_branch:
                other = self.function_at(address)
                if other is not function and function.name != f"{other.name}.cold":
                    function.jumps.add(other)
            elif address in self.addresses and target[2] == self.function_at(address).name:
                function.passes.add(self.function_at(address))

    def in_tables(self):
        """The functions whose address stands in initialized data."""
        relocations = tool("readelf", "-rW", self.linked)
        addresses = {int(a, 16) for a in re.findall(r"_RELATIVE +([0-9a-f]+)", relocations)}
        return {self.function_at(address) for address in addresses & set(self.addresses)}

    def deepest_chains(self, relay_bytes, never_called):
        """The bytes of stack that each function may need, with the names along that chain.
        A function is taken to call those whose address it takes, `relay_bytes` further down."""
        known = {}

        def visit(function, path):
            if function in path:
                cycle = [*path[path.index(function) :], function]
                raise ValueError(f"recursion: {' > '.join(step.name for step in cycle)}")
            if function.frame_bytes is None:
                raise ValueError(f"{function.name} has a frame of no fixed size")
            if function not in known:
                edges = [(callee, function.frame_bytes) for callee in function.calls]
                edges += [(callee, 0) for callee in function.jumps]
                passed = [other for other in function.passes if other.name not in never_called]
                edges += [(callee, function.frame_bytes + relay_bytes) for callee in passed]
                chains = [(function.frame_bytes + RED_ZONE, [])]
                for callee, gap in edges:
                    size, names = visit(callee, [*path, function])
                    chains.append((gap + size, names))
                size, names = max(chains)
                known[function] = size, [function.name, *names]
            return known[function]

        return [visit(function, []) for function in self.functions]
