/* Which frames the user sees, and under what names. */
#include "analysis/names.h"
#include "base/moment.h"
#include "base/text.h"
#include "sketch.h"

#define START "python3!_start;libc.so.6!__libc_start_main;libc.so.6!;python3!Py_BytesMain;"
#define EVAL "python3!_PyEval_EvalFrameDefault;"
#define MAIN START "python3!;" EVAL "main@a.py:1;"

static void assert_text(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}

/* `expected` has the functions' names alone, with "?" for one that has none. */
static void assert_shown_with(struct display_options options, const char *frames,
                              const char *expected)
{
    struct profile *profile = sketch_new();
    stack_id stack = sketch_stack(profile, 0, frames);
    struct display *display = display_new(profile, &options);
    char *text = xstrdup("");
    for (uint32_t node = display_map(display, stack); node; node = display->nodes[node].parent) {
        const struct display_function *function = display_function_at(display, node);
        text =
            reconcat(text, function->unnamed ? "?" : function->name, *text ? ";" : "", text, NULL);
    }
    assert_text(text, expected);
    display_free(display);
    profile_free(profile);
}

static void assert_shown(const char *frames, const char *expected)
{
    assert_shown_with((struct display_options){0}, frames, expected);
}

static void plumbing_goes_and_the_builtin_stays(void **state)
{
    (void)state;
    assert_shown(MAIN "python3!PyObject_Vectorcall+_PyObject_VectorcallTstate;"
                      "python3!builtin_sorted;python3!list_sort+list_sort_impl;"
                      "python3!_PyFunction_Vectorcall;" EVAL "key@a.py:2",
                 "main;builtin_sorted;list_sort_impl;key");
    assert_shown(START "python3!_PyEval_EvalFrameDefault+import_name+Py_DECREF;main@a.py:1",
                 "main");
    assert_shown(MAIN "python3!PyNumber_Add;libx.so!array_add", "main;array_add");
    assert_shown(MAIN "python3!PyNumber_Add;python3!long_add", "main;PyNumber_Add;long_add");
    assert_shown(START "python3!pymain_init", "[interpreter]");
    assert_shown(MAIN "libpyshim.so!malloc;libc.so.6!malloc;[kernel]",
                 "main;malloc;[kernel] from malloc");
    assert_shown("libc.so.6!clone3;libc.so.6!start_thread;libpyshim.so!run;libx.so!work", "work");
    assert_shown("libc.so.6!clone3;libc.so.6!start_thread", "clone3;start_thread");
    assert_shown_with((struct display_options){.all_frames = true},
                      "python3!Py_BytesMain;" EVAL "main@a.py:1;libpyshim.so!malloc",
                      "Py_BytesMain;_PyEval_EvalFrameDefault;main;malloc");
}

static void a_stripped_interpreter_shows_only_the_code_that_works(void **state)
{
    (void)state;
    assert_shown(MAIN "python3!;python3!;libx.so!f", "main;f");
    assert_shown(MAIN "python3!;" EVAL "g@a.py:2", "main;g");
    assert_shown(MAIN "python3!PyObject_Vectorcall;python3!;python3!PyList_Sort;python3!",
                 "main;?;PyList_Sort;?");
    assert_shown(MAIN "python3!;libc.so.6!read", "main;?;read");
}

static void a_host_keeps_its_own_functions(void **state)
{
    (void)state;
    assert_shown(
        "host!main;host!Game::call_function(int);host!PyObject_Call;"
        "host!_PyEval_EvalFrameDefault;tick@a.py:1;host!cfunction_call;host!wrap_draw(int)",
        "main;Game::call_function;tick;wrap_draw");
    assert_shown("host!;host!PyObject_Call;host!;host!_PyEval_EvalFrameDefault;tick@a.py:1;host!",
                 "?;tick;?");
}

static void glue_and_imports_are_folded(void **state)
{
    (void)state;
#define PYBIND11 "x.so!pybind11::cpp_function::dispatcher(_object*);x.so!std::__invoke<int>(int);"
    assert_shown(MAIN PYBIND11 "x.so!void pybind11::detail::call<int>(int)+solve(pybind11::list)",
                 "main;solve");
    assert_shown(MAIN "x.so!pybind11::detail::load()+std::tuple<int>::tuple()", "main;[pybind11]");
    assert_shown(MAIN PYBIND11 "x.so!std::sort<int*>(int*, int*)", "main;std::sort<...>");
    assert_shown(MAIN "x.so!run();x.so!std::function<void ()>::operator()() const;x.so!task()",
                 "main;run;task");
    assert_shown(MAIN PYBIND11 "libc.so.6!malloc", "main;[pybind11];malloc");
    assert_shown(MAIN "libboost_python311.so!;x.so!boost::function0<void>::operator()() const;"
                      "x.so!boost::python::detail::caller<int>::operator()();x.so!Engine::run()",
                 "main;Engine::run");
    assert_shown(MAIN "_ctypes.cpython-311.so!;libffi.so.8!ffi_call;libffi.so.8!;x.so!f", "main;f");
    assert_shown(MAIN "x.so!__Pyx_CyFunction_CallMethod;x.so!__pyx_pw_1x_3Big_5do_it(_object*);"
                      "x.so!__pyx_pf_1x_3Big_4do_it(__pyx_obj_1x_Big*)",
                 "main;x.Big.do_it");
    assert_shown(
        MAIN
        "python3!PyImport_ImportModuleLevelObject;_find_and_load@<frozen importlib._bootstrap>:9;"
        "python3!;_load@<frozen importlib._bootstrap_external>:9;python3!builtin_exec;"
        "<module>@b.py:1",
        "main;[import];<module>");
#define COMPILE                                                                                    \
    "SourceLoader.source_to_code@<frozen importlib._bootstrap_external>:9;"                        \
    "_call_with_frames_removed@<frozen importlib._bootstrap>:9;python3!builtin_compile"
    assert_shown(MAIN "_find_and_load@<frozen importlib._bootstrap>:9;" COMPILE,
                 "main;[import];builtin_compile");
    assert_shown(MAIN COMPILE, "main;[importlib];builtin_compile");
}

static void names_are_shortened(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"void ns::f<std::pair<int, int>, (2>1)>(int) const [clone .cold]", "ns::f<...>"},
        {"std::vector<int>::operator[](unsigned long)", "std::vector<...>::operator[]"},
        {"bool operator< <A>(A, A)", "operator<<...>"},
        {"A::operator->() const", "A::operator->"},
        {"operator new(unsigned long)", "operator new"},
        {"(anonymous namespace)::f[abi:cxx11](int)", "(anonymous namespace)::f"},
        {"f(int) const::{lambda(int)#1}::operator()(int) const", "f::{lambda}::operator()"},
        {"decltype(auto) g<int>(int)", "g<...>"},
        {"<Vec<T> as Drop>::drop", "<Vec<T> as Drop>::drop"},
        {"main.(*Server).run", "main.(*Server).run"},
        {"sort.constprop.0.isra.0", "sort"},
        {"__pyx_f_99999999999999999999x", "x"},
        {"f<((", "f<...>"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_text(names_shorten(cases[i][0]), cases[i][1]);
    assert_shown_with((struct display_options){.full_names = true}, "x.so!int f<int>(int)",
                      "int f<int>(int)");
    assert_text(names_short_module("libblas-0cf96a72.3.23.so"), "libblas.so");
    assert_text(names_short_module("libopenblasp-r0.3.34.so"), "libopenblasp.so");
    assert_text(names_short_module("libopen-rte.so.40"), "libopen-rte.so");
    assert_text(names_short_module("ld-linux-x86-64.so.2"), "ld-linux-x86-64.so");
    assert_text(names_short_module("_x.cpython-313-x86_64-linux-gnu.so"), "_x.so");
    assert_string_equal(names_short_path("/v/lib/python3.9/site-packages/a/b.py", "/v"), "a/b.py");
    assert_string_equal(names_short_path("/my app/src/a/b.py", "/my app"), "src/a/b.py");
}

static void text_is_escaped_and_fitted(void **state)
{
    (void)state;
    assert_text(text_printable("a\n\033[2J\xff\xc2\x9b\xe2\x80\xae\xe2\x80\xacé"),
                "a\\n\\x1b[2J\\xff\\u009b\\u202e\\u202cé");
    assert_text(text_utf8("a\n\xed\xa0\x80\xf4\x90\x80\x80\xe4\xb8"),
                "a\n\\xed\\xa0\\x80\\xf4\\x90\\x80\\x80\\xe4\\xb8");
    assert_int_equal(text_width("a中e\xcc\x81"), 4);
    assert_text(text_fit("中文名字", 6, TEXT_CUT_END), "中文…");
    assert_text(text_fit("中文名字", 6, TEXT_CUT_START), "…名字");
    assert_text(text_fit("abc", 3, TEXT_CUT_END), "abc");
}

static void quantities_and_moments(void **state)
{
    (void)state;
    assert_string_equal(quantity_time(999600000).text, "1.00 s");
    assert_string_equal(quantity_time(-12340000).text, "-12.3 ms");
    assert_string_equal(quantity_bytes(3 << 19).text, "1.50 MiB");
    assert_string_equal(quantity_count(-123456).text, "-123,456");
    int64_t moment, end_ns = START_NS + 600000 * MS;
    assert_true(moment_parse("1.5s", START_NS, end_ns, &moment) && moment == START_NS + 1500 * MS);
    assert_true(moment_parse("-2m", START_NS, end_ns, &moment) && moment == end_ns - 120000 * MS);
    assert_true(moment_parse(moment_format(START_NS).text, 0, 0, &moment) && moment == START_NS);
    assert_false(moment_parse("soon", START_NS, end_ns, &moment));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plumbing_goes_and_the_builtin_stays),
        cmocka_unit_test(a_stripped_interpreter_shows_only_the_code_that_works),
        cmocka_unit_test(a_host_keeps_its_own_functions),
        cmocka_unit_test(glue_and_imports_are_folded),
        cmocka_unit_test(names_are_shortened),
        cmocka_unit_test(text_is_escaped_and_fitted),
        cmocka_unit_test(quantities_and_moments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
