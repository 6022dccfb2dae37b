/* Names, lines and perf maps. This program's own file is the ELF and DWARF sample. */
#include <fcntl.h>
#include <gelf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>
#include <elfutils/libdw.h>

#include "base/containers.h"
#include "symbols/demangle.h"
#include "symbols/native.h"
#include "symbols/perf_map.h"

#define SELF "/proc/self/exe"

static void assert_demangled(const char *symbol, const char *expected)
{
    char *name = demangle_symbol(symbol);
    assert_string_equal(name, expected);
    free(name);
}

static void symbols_get_the_names_that_programmers_wrote(void **unused)
{
    (void)unused;
    assert_demangled("_ZN4Grid5relaxEi", "Grid::relax(int)");
    assert_demangled("_ZN4Grid5relaxEi.isra.0.cold", "Grid::relax(int)");
    assert_demangled("parse.constprop.0", "parse");
    assert_demangled("memcpy@@GLIBC_2.14", "memcpy");
    assert_demangled("runtime.partition", "runtime.partition");
    assert_demangled("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write");
    assert_demangled("_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example");
    assert_demangled("_Znonsense", "_Znonsense");
}

static void long_symbols_are_demangled_but_explosive_ones_are_not(void **unused)
{
    (void)unused;
    char *symbol = xstrdup("_Z1f");
    for (int i = 0; i < 1000; i++)
        symbol = reconcat(symbol, symbol, "3Abc", NULL);
    char *name = demangle_symbol(symbol);
    assert_memory_equal(name, "f(Abc, Abc", strlen("f(Abc, Abc"));
    free(name);
    free(symbol);

    /* Each argument is a template of the one before it, twice. */
    symbol = xstrdup("_Z1f1AIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++) {
        char argument[16];
        snprintf(argument, sizeof argument, "S_IS%c_S%c_E", *digit, *digit);
        symbol = reconcat(symbol, symbol, argument, NULL);
    }
    assert_demangled(symbol, symbol);
    free(symbol);
}

static void every_line_is_the_one_that_libdw_gives(void **unused)
{
    (void)unused;
    struct binary *binary = binary_open(SELF, SELF);
    struct native_symbols *symbols = native_symbols_new(binary);
    Dwarf *dwarf = dwarf_begin(binary->fd, DWARF_C_READ);
    size_t compared = 0;
    Dwarf_Die unit;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL) == 0;) {
        Dwarf_Addr base = 0;
        Dwarf_Addr address = 0;
        Dwarf_Addr end = 0;
        for (dwarf_ranges(&unit, 0, &base, &address, &end); address < end; address += 3) {
            struct native_name *names = native_symbols_find(symbols, address);
            Dwarf_Line *row = dwarf_getsrc_die(&unit, address);
            int line = 0;
            if (names && *names->function && dwarf_lineno(row, &line) == 0) {
                assert_int_equal(arrlast(names).line, line);
                assert_string_equal(lbasename(arrlast(names).file),
                                    lbasename(dwarf_linesrc(row, NULL, NULL)));
                compared++;
            }
            native_names_free(names);
        }
    }
    assert_true(!dwarf || compared > 1000);
    assert_null(native_symbols_find(symbols, 0));
    dwarf_end(dwarf);
    native_symbols_free(symbols);
    binary_close(binary);
}

static void a_file_that_is_truncated_while_open_gives_no_names(void **unused)
{
    (void)unused;
    struct binary *self = binary_open(SELF, SELF);
    Elf *elf = binary_elf(self);
    uint64_t entry = elf64_getehdr(elf)->e_entry;
    int fd = memfd_create("copy", 0);
    assert_int_equal(write(fd, elf_rawfile(elf, NULL), self->size), self->size);
    char *path = xasprintf("/proc/self/fd/%d", fd);
    struct binary *copy = binary_open(path, path);
    struct native_symbols *symbols = native_symbols_new(copy);
    struct native_name *names = native_symbols_find(symbols, entry);
    assert_non_null(names);
    native_names_free(names);

    assert_int_equal(ftruncate(fd, 100), 0);
    assert_null(native_symbols_find(symbols, entry));
    native_symbols_free(symbols);
    binary_close(copy);
    free(path);
    close(fd);
    elf_end(elf);
    binary_close(self);
}

static void assert_jit_name(struct perf_map *map, uint64_t address, const char *expected)
{
    struct native_name *names = perf_map_find(map, address);
    assert_string_equal(names ? names->function : "", expected);
    native_names_free(names);
}

static void perf_map_is_read_as_it_grows(void **unused)
{
    (void)unused;
    char path[] = "/tmp/pyshim-perf-map-XXXXXX";
    int fd = mkstemp(path);
    struct perf_map *map = perf_map_new(path, getuid(), 0);
    dprintf(fd, "junk\n1000 10 py::f:/my dir/app.py\r\n0x2000 0x10 half");
    assert_jit_name(map, 0x100f, "py::f:/my dir/app.py");
    assert_jit_name(map, 0x1010, "");
    assert_jit_name(map, 0x2000, "");
    dprintf(fd, " and half\nff0 18 recompiled\n");
    for (int sorted = 0; sorted < 2; sorted++) {
        assert_jit_name(map, 0x2000, "half and half");
        assert_jit_name(map, 0x1000, "recompiled");
        assert_jit_name(map, 0x1008, "py::f:/my dir/app.py");
        for (int i = 0; i < 2000; i++)
            dprintf(fd, "%x 8 filler\n", 0x10000 + 8 * i);
    }
    perf_map_free(map);

    map = perf_map_new(path, getuid(), INT64_MAX); /* left by an earlier process */
    assert_jit_name(map, 0x2000, "");
    perf_map_free(map);

    assert_true(getuid() != 0 || fchown(fd, 1, 1) == 0);
    map = perf_map_new(path, getuid() + 2, 0);
    assert_jit_name(map, 0x2000, "");
    perf_map_free(map);
    unlink(path);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_get_the_names_that_programmers_wrote),
        cmocka_unit_test(long_symbols_are_demangled_but_explosive_ones_are_not),
        cmocka_unit_test(every_line_is_the_one_that_libdw_gives),
        cmocka_unit_test(a_file_that_is_truncated_while_open_gives_no_names),
        cmocka_unit_test(perf_map_is_read_as_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
