"""Proves on the object code that the signal handler cannot allocate, lock, call the loader or
outgrow its stack, and checks what the shim brings into a program."""

import re
import subprocess

import pytest
from harness import BUILD, ROOT, SHIM, WORKLOADS, need
from object_code import Program, symbols, tool

STACK_LIMIT_BYTES = 2048

# All that preload/signal/ may use from outside itself.
OUTSIDE = {
    "pthread_self": "async-signal-safe: it reads the thread pointer",
    "clock_gettime": "async-signal-safe, and through the vDSO it makes no system call",
}

# The functions that call through a pointer, and where that leads.
INDIRECT = {
    "ask_interpreter": "to one of the lock-free accessors in struct python_runtime",
    "count_death": "to the code type's own destructor; only the interpreter calls this one",
    "arch_call": "to the work that the caller of guard_run names, which is counted there",
    "call_program": "to the program's own handler, as the kernel would have called it",
}

# Their addresses are taken only to be given to the kernel.
HANDLERS = {"dispatch_sample_signal", "dispatch_fault_signal", "dispatch_fault_to_intruder"}

# The frames between a function that passes another's address and that other.
RELAYS = ("guard_run", "arch_call")

GLIBC = {"libc.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "ld-linux-x86-64.so.2"}


def objects_of(folder):
    sources = sorted((ROOT / folder).glob("*.c"))
    return [BUILD / "shim" / source.relative_to(ROOT).with_suffix(".o") for source in sources]


def faults(program):
    found = [f"uses {name}" for name in sorted(program.undefined - OUTSIDE.keys())]
    found += [f"{function.name} stands in a table" for function in program.in_tables()]
    found += [
        f"{function.name} calls through a pointer"
        for function in program.functions
        if function.calls_indirectly and function.source_name not in INDIRECT
    ]
    relay_bytes = sum(f.frame_bytes for f in program.functions if f.name in RELAYS)
    try:
        size, chain = max(program.deepest_chains(relay_bytes, HANDLERS))
    except ValueError as error:
        return [*found, str(error)]
    if size > STACK_LIMIT_BYTES:
        found.append(f"needs {size} bytes of stack: {' > '.join(chain)}")
    return found


def test_the_handler_is_safe(tmp_path):
    assert faults(Program(objects_of("preload/signal"), tmp_path)) == []


def test_every_exception_is_needed(tmp_path):
    program = Program(objects_of("preload/signal"), tmp_path)
    assert program.undefined >= OUTSIDE.keys()
    assert {f.source_name for f in program.functions if f.calls_indirectly} >= INDIRECT.keys()


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        ("SWITCH", None),
        ("ALLOCATES", "uses malloc"),
        ("LOCKS", "uses pthread_mutex_lock"),
        ("ASKS_THE_LOADER", "uses dladdr"),
        ("DYNAMIC_TLS", "uses __tls_get_addr"),
        ("CALLS_A_POINTER", "handler calls through a pointer"),
        ("JUMPS_TO_A_POINTER", "handler calls through a pointer"),
        ("FILLS_A_TABLE", "handler stands in a table"),
        ("RECURSES", r"recursion: \w+ > \w+ > "),
        ("RECURSES_ALONE", "recursion: handler > handler"),
        ("RECURSES_UNDER_A_GUARD", "recursion: "),
        ("VARIABLE_FRAME", "handler has a frame of no fixed size"),
        ("ASSEMBLY_WITHOUT_TABLE", "handler has a frame of no fixed size"),
        ("DEEP_CHAIN", r"needs \d+ bytes of stack: handler > inner"),
        ("DEEP_UNDER_A_GUARD", r"needs \d+ bytes of stack: handler > inner"),
    ],
)
def test_the_proof_judges(tmp_path, case, fault):
    fixture = tmp_path / "fixture.o"
    flags = ["-O2", "-fPIC", "-fvisibility=hidden", "-fno-stack-protector", f"-I{ROOT}/preload"]
    source = WORKLOADS / "unsafe_handlers.c"
    subprocess.check_call([need("gcc"), *flags, f"-D{case}", "-c", source, "-o", fixture])
    guard = [path for path in objects_of("preload/signal") if path.stem in ("arch", "guard")]
    found = faults(Program([fixture, *guard], tmp_path))
    assert len(found) == (1 if fault else 0), found
    assert all(re.match(fault, text) for text in found), found


def library_symbols(name):
    path = subprocess.check_output([need("g++"), f"-print-file-name={name}"], text=True)
    return symbols(path.strip(), "--dynamic", "--defined-only")


def test_the_shim_exports_only_its_hooks_and_its_api():
    system = set().union(*map(library_symbols, [*GLIBC, "libstdc++.so.6", "libasan.so"]))
    hooks = set().union(*(symbols(path, "--defined-only") for path in objects_of("preload/hooks")))
    exports = symbols(SHIM, "--dynamic", "--defined-only")
    assert {name for name in exports - (hooks & system) if not name.startswith("pyshim_")} == set()
    # These would take over C++ unwinding, or become the caller whose RUNPATH the loader searches.
    assert [name for name in exports if re.match("_Unwind_|backtrace|dlm?open", name)] == []


def test_the_shim_needs_only_glibc_and_is_bound_at_load():
    dynamic = tool("readelf", "--dynamic", SHIM)
    assert set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic)) <= GLIBC
    assert "BIND_NOW" in dynamic and "NODELETE" in dynamic
    assert "TEXTREL" not in dynamic
    assert "__tls_get_addr" not in symbols(SHIM, "--dynamic")
    assert re.search(r"GNU_STACK .* RW  ", tool("readelf", "-lW", SHIM))
