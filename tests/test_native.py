"""Native code as it really comes: the stacks and names must be true, or marked as unknown."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import WORKLOADS, Stacks, build, cached, find_python, function_name, need, pythons

CUT = "[native stack cut]"
FAST = {"PYSHIM_RATE": 5000}
SHAPES = WORKLOADS / "native/shapes.cpp"
SPIN = """\
import _ctypes, ctypes, os, sys, time

def spin(function, seconds=0.15):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        function(ctypes.c_long(3000000))

"""


def run_script(lab, body, *arguments, python=None, options=()):
    script = lab.write("app.py", SPIN + body)
    return lab.preload(python or find_python("system"), *options, script, *arguments, env=FAST)


def awkward(*flags):
    return build("native/awkward.c", output="libawkward.so", flags=flags)


def plugin(name, frame_bytes, *flags):
    flags = [f"-DNAME={name}", f"-DFRAME_BYTES={frame_bytes}", *flags]
    return build("native/plugin.c", output="libplugin.so", flags=flags)


def line_of(comment):
    lines = SHAPES.read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


def user_time(stacks):
    return Stacks({stack: weight for stack, weight in stacks.items() if stack[-1] != "[kernel]"})


@pytest.mark.reader
@pytest.mark.parametrize("name", ["no_tables", "wrong_tables", "wild_tables"])
def test_assembly_keeps_its_leaf_and_python_stack(lab, name):
    capture = run_script(lab, f"spin(ctypes.CDLL(sys.argv[1]).{name})", awkward())
    stacks = user_time(capture.folded("--all-frames")).having(name)
    assert stacks.weight() > 100_000
    for stack in stacks:
        assert [function_name(frame) for frame in stack] == ["<module>", "spin", CUT, name]


def test_stripped_function_is_not_given_its_neighbours_name(lab):
    library = awkward("-s", "-fno-toplevel-reorder")
    capture = run_script(lab, "spin(ctypes.CDLL(sys.argv[1]).calls_local)", library)
    stacks = user_time(capture.stacks).having("spin", "calls_local")
    assert stacks.weight("calls_local", "libawkward.so+0x") > 100_000
    assert not capture.stacks.having("neighbour")
    assert not stacks.having(CUT)


@pytest.mark.reader
def test_generated_code_is_named_from_a_perf_map(lab):
    body = """\
generate = ctypes.CDLL(sys.argv[1]).generate
generate.restype = ctypes.CFUNCTYPE(None, ctypes.c_long)
spin(generate(None), 0.1)
spin(generate(b"first jitted"), 0.1)
spin(generate(b"_ZN3jit6secondEv"), 0.1)
"""
    capture = run_script(lab, body, awkward())
    stacks = capture.stacks
    Path(f"/tmp/perf-{capture.result.pid}.map").unlink()
    for leaf in "[anonymous]+0x", "first jitted", "jit::second":
        assert stacks.weight("<module>", "spin", CUT, leaf) > 70_000, stacks


@pythons("3.12", "3.13")
def test_perf_trampolines_leave_the_python_stack_whole(lab, python):
    body = "def outer():\n    spin(ctypes.CDLL(sys.argv[1]).calls_local)\nouter()\n"
    capture = run_script(lab, body, awkward(), python=python, options=["-X", "perf"])
    stacks = capture.stacks.having("local_function")
    Path(f"/tmp/perf-{capture.result.pid}.map").unlink(missing_ok=True)
    assert stacks.weight() > 100_000
    assert stacks.share("<module>", "outer", "spin", "calls_local", "local_function") == 1


@pytest.mark.reader
def test_libraries_that_take_turns_at_one_address(lab):
    body = """\
def run(path, name):
    library = ctypes.CDLL(path)
    function = getattr(library, name)
    print(ctypes.cast(function, ctypes.c_void_p).value)
    spin(function, 0.02)
    _ctypes.dlclose(library._handle)
def first():
    run(sys.argv[1], "apple")
def second():
    run(sys.argv[2], "berry")
for _ in range(5):
    first()
    second()
"""
    capture = run_script(lab, body, plugin("apple", 200), plugin("berry", 1000))
    assert len(set(capture.result.stdout.split())) == 1
    stacks = capture.stacks
    assert min(stacks.weight("first", "apple"), stacks.weight("second", "berry")) > 70_000
    assert not stacks.having("first", "berry")
    assert not stacks.having("second", "apple")
    assert not stacks.having(CUT, "apple") + stacks.having(CUT, "berry")


def test_library_loaded_where_generated_code_was(lab):
    """The code is generated in the very pages that the library has left, and then returns to."""
    body = """\
import mmap
libc = ctypes.CDLL(None)
library = ctypes.CDLL(sys.argv[1])
address = ctypes.cast(library.apple, ctypes.c_void_p).value
_ctypes.dlclose(library._handle)
page = ctypes.c_void_p(address & -4096)
libc.mmap(page, 4096, 7, mmap.MAP_PRIVATE | mmap.MAP_ANON | 0x100000, -1, 0)
ctypes.memmove(address, bytes.fromhex("48ffcf75fbc3"), 6)
spin(ctypes.CFUNCTYPE(None, ctypes.c_long)(address), 0.2)
libc.munmap(page, 4096)
apple = ctypes.CDLL(sys.argv[1]).apple
assert ctypes.cast(apple, ctypes.c_void_p).value == address
def later():
    spin(apple, 0.1)
later()
"""
    stacks = run_script(lab, body, plugin("apple", 200)).stacks
    assert stacks.weight("later", "apple") > 70_000
    assert not stacks.having("later", "[anonymous]")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_replaced_file_never_lends_its_names(lab, build_id, when):
    flag = f"-Wl,--build-id={build_id}"
    shutil.copy(plugin("apple", 200, flag), lab.dir / "libplugin.so")
    shutil.copy(plugin("berry", 1000, flag), lab.dir / "new.so")
    steps = ["os.rename('new.so', 'libplugin.so')", "spin(function)"]
    steps = steps if when == "before" else steps[::-1]
    body = "\n".join(["function = ctypes.CDLL('./libplugin.so').apple", *steps])
    stacks = run_script(lab, body).stacks
    assert not stacks.having("berry")
    assert stacks.weight("spin", "apple") + stacks.weight("spin", "libplugin.so+0x") > 100_000


@pytest.mark.reader
def test_file_truncated_while_the_reader_has_it_mapped(lab):
    shutil.copy(plugin("apple", 200), lab.dir / "libplugin.so")
    body = """\
for _ in range(10):
    saved = open("libplugin.so", "rb").read()
    library = ctypes.CDLL("./libplugin.so")
    spin(library.apple, 0.01)
    _ctypes.dlclose(library._handle)
    with open("libplugin.so", "wb") as file:
        spin(id, 0.01)
        file.write(saved)
"""
    capture = run_script(lab, body)
    assert capture.info["complete"]
    assert capture.stacks.weight("spin") > 150_000


@pytest.mark.reader
@pytest.mark.parametrize(
    "command", ["g++", "g++ -gdwarf-4 -gz", "g++ -flto -no-pie", "clang++ -gdwarf-5"]
)
def test_program_without_python(lab, command):
    compiler, *flags = command.split()
    program = build(SHAPES, compiler=compiler, flags=flags)
    capture = lab.preload(program, env=FAST)
    stacks = capture.folded("--all-frames", "--full-names")
    relax = "shapes::Grid<double>::relax(int)"
    call = f"{relax} ({SHAPES}:{line_of('the call')})"
    inlined = f"mix(double, int) const ({SHAPES}:{line_of('the inlined line')})"
    if "-flto" in flags:  # GCC then keeps no linkage names
        inlined = f"({SHAPES}:{line_of('the inlined line')})"
    assert stacks.weight("_start", "main (", "repeat", relax) > 80_000
    assert stacks.having(relax).share(call, inlined) > 0.5
    reading = stacks.having(f"shapes::relax(int) ({SHAPES}:{line_of('the read')})", "[kernel]")
    assert reading.weight() > 30_000
    assert {function_name(stack[-2]) for stack in reading} <= {"read", "__libc_read"}
    assert not stacks.having(CUT, "relax")


def split_debug_data(lab, *flags):
    """Leaves a stripped `shapes`, and its debug file in `away/`."""
    program = lab.dir / "shapes"
    debug = lab.write("away/shapes.debug", "")
    shutil.copy(build(SHAPES, flags=flags), program)
    subprocess.run([need("objcopy"), "--only-keep-debug", program, debug], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program], check=True)
    return program, debug


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debug_link_is_followed_and_checked(lab, build_id):
    program, debug = split_debug_data(lab, f"-Wl,--build-id={build_id}")
    shutil.copy(build(SHAPES, flags=["-O1"]), lab.dir / debug.name)
    capture = lab.preload(program)
    assert not capture.stacks.having("relax")
    assert capture.folded("--debug-search-dir", "away").having("relax (", "shapes.cpp:")

    (lab.dir / ".debug").mkdir()
    shutil.copy(debug, lab.dir / ".debug")
    assert "shapes.cpp:" in lab.pyshim("source", "Grid::relax", capture, status=None).stdout
    capture = lab.preload(program)
    program.unlink()
    assert capture.stacks.having("relax (", "shapes.cpp:")


def test_debug_file_is_found_by_build_id(lab):
    program, debug = split_debug_data(lab, "-Wl,--build-id=0xabcdef0123456789")
    debug.rename(lab.write("store/.build-id/ab/cdef0123456789.debug", ""))
    stacks = lab.preload(program).folded("--debug-search-dir", "store")
    assert stacks.having("relax (", "shapes.cpp:")


def test_numpy_dot_is_charged_to_its_line_and_the_blas_kernel(lab):
    find_python("system").need("numpy")
    script = lab.write(
        "dot.py",
        "import numpy, time\na = numpy.ones((900, 900))\nend = time.thread_time() + 0.7\n"
        "while time.thread_time() < end:\n    numpy.dot(a, a)\n",
    )
    # Idle workers would otherwise spin for as long as a loaded machine keeps the others waiting.
    env = {"OPENBLAS_NUM_THREADS": 2, "OPENBLAS_THREAD_TIMEOUT": 4}
    capture = lab.preload(find_python("system"), script, env=env)
    stacks = user_time(capture.folded("--group-by", "thread"))
    main = stacks.having("MainThread", "dot.py:")
    assert main.share("dot.py:5") > 0.6
    assert main.having("dot.py:5").share("dgemm_kernel") > 0.3, main
    if len(os.sched_getaffinity(0)) > 1:
        in_workers = stacks.weight("dgemm_kernel") - main.weight("dgemm_kernel")
        assert in_workers > main.weight("dgemm_kernel") / 3


@pythons("3.13")
def test_numba_code_is_charged_to_the_line_that_calls_it(lab, python):
    body = """\
import numba
@numba.njit("float64(int64)")
def kernel(count):
    x = 1.0
    for i in range(count):
        x = x / 3 + i
    return x
spin(lambda count: kernel(count.value))
"""
    stacks = user_time(run_script(lab, body, python=python.need("numba")).stacks).having("spin")
    assert stacks.weight() > 100_000
    assert stacks.share("<module>", "spin", "<lambda>", CUT, "[anonymous]+0x") > 0.9


@pythons("system", "3.8.12")
def test_stacks_through_common_libraries_reach_their_root(lab, python):
    body = """\
import hashlib, lzma, math, sqlite3, zlib
data = os.urandom(50000)
compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(lambda a, b: 1)
query = "with recursive r(x) as (select 1 union all select x + 1 from r limit 999) select * from r"
for work in (
    lambda _: [hashlib.new(name, data).digest() for name in ("md5", "sha1", "sha256", "sha3_256")],
    lambda _: (zlib.compress(data), lzma.compress(data[:5000], preset=0)),
    lambda _: sqlite3.connect(":memory:").execute(query).fetchall(),
    lambda _: ctypes.CDLL(None).qsort((ctypes.c_int * 200)(), 200, 4, compare),
    lambda _: [math.sin(time.time()) for _ in range(999)],
):
    spin(work, 0.1)
"""
    info = run_script(lab, body, python=python).info
    assert info["native_cut"] < 0.02 * info["samples"]


def test_cython_function_and_its_python_callback(lab):
    python = find_python("system")
    source = (
        "def crunch(callback):\n    cdef double x = 1\n    cdef long i\n"
        "    for i in range(20000000):\n        x = x / 3 + i\n    callback()\n    return x\n"
    )

    def translate(folder):
        (folder / "fast.pyx").write_text(source)
        subprocess.run([need("cython3"), "-3", "fast.pyx"], cwd=folder, check=True)

    library = build(cached(source, translate) / "fast.c", output="fast.so", flags=python.cflags)
    shutil.copy(library, lab.dir)
    stacks = run_script(lab, "import fast\nfast.crunch(lambda: spin(id, 0.05))").stacks
    assert stacks.weight("<module>", "crunch", "<lambda>", "spin") > 35_000
    assert stacks.weight("<module>", "crunch") - stacks.weight("<lambda>") > 20_000
    assert not any(re.search("__pyx|__Pyx", frame) for s in stacks.having("spin") for frame in s)
