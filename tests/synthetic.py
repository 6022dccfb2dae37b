"""Writes captures with exact contents, from docs/file-format.md and with none of pyshim's code."""

import ctypes
import struct

START_NS = 1_800_000_000 * 10**9
MS = 10**6
STRINGS, MODULES, SOURCES, FUNCTIONS, PLACES, FRAMES, STACKS, LABELS, PROCESSES, THREADS = range(10)
EVENTS = 11
USER, KERNEL, READY, GIL_WAIT, LOCK_WAIT, IO, SLEEP, IDLE, AWAIT = range(9)
ALLOCATED, HELD, UNTOUCHED, RESIDENT, MARK = range(9, 14)

xxh32 = ctypes.CDLL("libxxhash.so.0").XXH32
xxh32.argtypes = ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint32
xxh32.restype = ctypes.c_uint32


def varints(numbers):
    out = bytearray()
    for number in numbers:
        while number > 127:
            out.append(number & 127 | 128)
            number >>= 7
        out.append(number)
    return bytes(out)


def signed(number):
    return number * 2 if number >= 0 else -number * 2 - 1


def summed(data, seed):
    return data + struct.pack("<I", xxh32(data, len(data), seed))


def chunk(kind, flags, payload, span=(0, 0)):
    sizes = len(payload), len(payload), xxh32(payload, len(payload), 0)
    return summed(struct.pack("<4sHHIIIIqq", b"CHNK", kind, flags, 0, *sizes, *span), 1) + payload


class Synthetic:
    """Frames are "name:line" in app.py, "[marker]", or any other text for a native function."""

    def __init__(self, command="python app.py", source=""):
        self.tables = {table: {} for table in range(THREADS + 1)}
        self.events = []
        self.command, self.source = command, source

    def row(self, table, *columns):
        return self.tables[table].setdefault(columns, len(self.tables[table]) + 1)

    def string(self, text):
        data = text.encode(errors="surrogateescape")
        return self.row(STRINGS, data) if data else 0

    def frame(self, text):
        name, _, line = text.rpartition(":")
        if line.isdigit():
            path = self.string("/home/user/app.py")
            source = self.row(SOURCES, path, self.string(self.source), 0)
            function = self.row(FUNCTIONS, 1, self.string(name), path, 1, 0, source)
            quoted = "".join(self.source.split("\n")[int(line) - 1 : int(line)])
            place = self.row(PLACES, function, path, int(line), 0, self.string(quoted))
            return self.row(FRAMES, 0, 0, place)
        module = 0 if text[0] == "[" else self.row(MODULES, self.string("/opt/libwork.so"), 0)
        function = self.row(FUNCTIONS, 0 if module else 2, self.string(text), 0, 0, module, 0)
        place = self.row(PLACES, function, 0, 0, 0, 0)
        return self.row(FRAMES, module, function * 16 if module else 0, place)

    def stack(self, *frames):
        stack = 0
        for frame in frames:
            stack = self.row(STACKS, stack, self.frame(frame))
        return stack

    def thread(self, name="MainThread", pid=100):
        texts = map(self.string, (self.command, "/home/user", "host", "3.13.0"))
        times = signed(START_NS), 0, MS
        process = self.row(PROCESSES, pid, signed(pid), signed(1), *texts, signed(-1), *times)
        name = self.string(name)
        return self.row(THREADS, process, name, signed(pid + name), name)

    def add(self, kind, end_ms, value, stack=0, thread=0, gil=False, cause=(0, 0), **labels):
        """`cause` is a thread and its stack."""
        label = 0
        for key, text in labels.items():
            label = self.row(LABELS, label, self.string(key), self.string(text))
        time_us = (START_NS + round(end_ms * MS)) // 1000
        thread = thread or self.thread()
        self.events.append((kind, int(gil), time_us, signed(value), thread, stack, *cause, label))

    def run(self, start_ms, end_ms, *frames, thread=0, gil=False, **labels):
        """A sample for each millisecond."""
        kind = KERNEL if frames[-1] == "[kernel]" else USER
        stack, thread = self.stack(*frames), thread or self.thread()
        for ms in range(start_ms, end_ms):
            self.add(kind, ms + 1, MS, stack, thread, gil, **labels)

    @staticmethod
    def section(table, first, rows):
        columns, tail = [list(column) for column in zip(*rows, strict=True)], b""
        if table == STRINGS:
            columns, tail = [list(map(len, columns[0]))], b"".join(columns[0])
        elif table == EVENTS:
            times = columns[2]
            columns[2] = [signed(a - b) for a, b in zip(times, [0, *times], strict=False)]
        elif table in (STACKS, LABELS):
            columns[0] = [parent and row - parent for row, parent in enumerate(columns[0], first)]
        head = table, 0 if table == EVENTS else first, len(rows), len(columns)
        return varints(head) + b"".join(map(varints, columns)) + tail

    def __bytes__(self):
        times = [event[2] * 1000 for event in self.events] or [0]
        parts = [summed(b"\x89PYSHIM\n" + struct.pack("<II", 1, 0), 0), b"DONE"]
        for table, rows in [*self.tables.items(), (EVENTS, self.events)]:
            rows = list(rows)
            if table == PROCESSES:  # each lasts to the final event
                rows = [(*row[:9], signed(max(times)), *row[10:]) for row in rows]
            for at in range(0, len(rows), 4096):
                parts.append(chunk(1, 0, self.section(table, at + 1, rows[at : at + 4096])))
        return b"".join([*parts, chunk(2, 2, b"", (min(times), max(times)))])

    def save(self, lab, name="made.pyshim"):
        return lab.capture(lab.write(name, bytes(self)))
