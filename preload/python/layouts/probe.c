/* Prints the `struct python_layout` of the CPython whose headers it is compiled against. */
#include <patchlevel.h>
#define MINOR PY_MINOR_VERSION
#define Py_BUILD_CORE

#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#if MINOR == 7
#include <internal/pystate.h>
#else
#include <internal/pycore_pystate.h>
#endif
#if MINOR >= 9
#include <internal/pycore_interp.h>
#endif
#if MINOR >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#include <internal/pycore_runtime.h>
#endif
#if MINOR >= 14
#include <internal/pycore_interpframe.h>
#endif

#define VALUE(name, value) printf(".%s = %ld,\n", #name, (long)(value))
#define FIELD(name, type, member) VALUE(name, offsetof(type, member))

/* Where a bit-field starts in the word `word`. */
#define BIT(name, type, word, member)                                                              \
    do {                                                                                           \
        static type object;                                                                        \
        unsigned bits;                                                                             \
        object.word.member = 1;                                                                    \
        memcpy(&bits, &object.word, sizeof bits);                                                  \
        VALUE(name, __builtin_ctz(bits));                                                          \
    } while (0)

static void print_objects(void)
{
    FIELD(object_type, PyObject, ob_type);
    FIELD(object_size, PyVarObject, ob_size);
    FIELD(bytes_data, PyBytesObject, ob_sval);
    FIELD(type_dealloc, PyTypeObject, tp_dealloc);
    FIELD(type_members, PyTypeObject, tp_members);
    FIELD(str_length, PyASCIIObject, length);
    FIELD(str_state, PyASCIIObject, state);
    BIT(str_kind_bit, PyASCIIObject, state, kind);
    BIT(str_compact_bit, PyASCIIObject, state, compact);
    BIT(str_ascii_bit, PyASCIIObject, state, ascii);
    VALUE(str_ascii_data, sizeof(PyASCIIObject));
    VALUE(str_compact_data, sizeof(PyCompactUnicodeObject));
    FIELD(str_data, PyUnicodeObject, data);
}

static void print_thread_state(void)
{
    FIELD(state_thread_id, PyThreadState, thread_id);
#if MINOR <= 10
    FIELD(state_frame, PyThreadState, frame);
#elif MINOR <= 12
    FIELD(state_cframe, PyThreadState, cframe);
    FIELD(state_root_cframe, PyThreadState, root_cframe);
    FIELD(cframe_frame, _PyCFrame, current_frame);
    FIELD(cframe_previous, _PyCFrame, previous);
#else
    FIELD(state_frame, PyThreadState, current_frame);
#endif
#if MINOR >= 12
    FIELD(state_status, PyThreadState, _status);
    BIT(state_active_bit, PyThreadState, _status, active);
#endif
#if MINOR >= 14
    FIELD(state_executor, PyThreadState, current_executor);
#endif
}

#if MINOR <= 10
static void print_frame(void)
{
    FIELD(frame_previous, PyFrameObject, f_back);
    FIELD(frame_code, PyFrameObject, f_code);
    FIELD(frame_instruction, PyFrameObject, f_lasti);
    FIELD(frame_locals, PyFrameObject, f_localsplus);
    FIELD(frame_generator, PyFrameObject, f_gen);
#if MINOR == 10
    FIELD(frame_stack, PyFrameObject, f_stackdepth);
#else
    FIELD(frame_stack, PyFrameObject, f_stacktop);
#endif
}
#else
static void print_frame(void)
{
    FIELD(frame_previous, _PyInterpreterFrame, previous);
    FIELD(frame_locals, _PyInterpreterFrame, localsplus);
#if MINOR <= 12
    FIELD(frame_code, _PyInterpreterFrame, f_code);
    FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
#else
    FIELD(frame_code, _PyInterpreterFrame, f_executable);
    FIELD(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
    FIELD(frame_owner, _PyInterpreterFrame, owner);
#if MINOR >= 14
    VALUE(frame_entry_owner, FRAME_OWNED_BY_INTERPRETER);
    VALUE(reference_tag_mask, Py_TAG_BITS);
#elif MINOR >= 12
    VALUE(frame_entry_owner, FRAME_OWNED_BY_CSTACK);
#endif
#if MINOR == 11
    FIELD(frame_is_entry, _PyInterpreterFrame, is_entry);
#elif MINOR == 12
    FIELD(frame_return_offset, _PyInterpreterFrame, return_offset);
#endif
#if MINOR >= 14 && defined(Py_GIL_DISABLED)
    FIELD(frame_copy, _PyInterpreterFrame, tlbc_index);
#endif
}
#endif

static void print_code(void)
{
    FIELD(code_file, PyCodeObject, co_filename);
    FIELD(code_first_line, PyCodeObject, co_firstlineno);
#if MINOR <= 9
    FIELD(code_lines, PyCodeObject, co_lnotab);
#else
    FIELD(code_lines, PyCodeObject, co_linetable);
#endif
#if MINOR <= 10
    FIELD(code_name, PyCodeObject, co_name);
    FIELD(code_bytecode, PyCodeObject, co_code);
#else
    FIELD(code_name, PyCodeObject, co_qualname);
    FIELD(code_bytecode, PyCodeObject, co_code_adaptive);
#endif
#if MINOR == 13
    FIELD(code_executors, PyCodeObject, co_executors);
#endif
#if MINOR >= 14 && defined(Py_GIL_DISABLED)
    FIELD(code_copies, PyCodeObject, co_tlbc);
    FIELD(copies_entries, _PyCodeArray, entries);
#endif
}

#if MINOR <= 10
/* These versions install no header for it: it is in their Objects/dict-common.h. */
struct _dictkeysobject {
    Py_ssize_t dk_refcnt, dk_size;
    void *dk_lookup;
    Py_ssize_t dk_usable, dk_nentries;
    char dk_indices[];
};
#endif

/* What it takes to read an attribute of an instance: a thread's name. */
static void print_attributes(void)
{
    FIELD(dict_keys, PyDictObject, ma_keys);
    FIELD(dict_values, PyDictObject, ma_values);
    FIELD(keys_count, PyDictKeysObject, dk_nentries);
    FIELD(keys_indices, PyDictKeysObject, dk_indices);
#if MINOR <= 10
    FIELD(keys_size, PyDictKeysObject, dk_size);
    FIELD(type_dict_offset, PyTypeObject, tp_dictoffset);
#else
    FIELD(keys_log2_index_bytes, PyDictKeysObject, dk_log2_index_bytes);
    FIELD(keys_kind, PyDictKeysObject, dk_kind);
    FIELD(values_items, PyDictValues, values);
    FIELD(type_keys, PyHeapTypeObject, ht_cached_keys);
    static PyObject objects[8];
    PyObject *object = &objects[4];
#endif
#if MINOR == 11
    VALUE(object_dict, (char *)_PyObject_ManagedDictPointer(object) - (char *)object);
    VALUE(object_values, (char *)_PyObject_ValuesPointer(object) - (char *)object);
#elif MINOR == 12
    VALUE(object_dict, (char *)_PyObject_DictOrValuesPointer(object) - (char *)object);
#elif MINOR >= 13
    VALUE(object_dict, (char *)_PyObject_ManagedDictPointer(object) - (char *)object);
    FIELD(type_basic_size, PyTypeObject, tp_basicsize);
#endif
}

/* What it takes to find a thread's state from another process. */
static void print_lists(void)
{
#if MINOR >= 13
    FIELD(runtime_interpreters, _Py_DebugOffsets, runtime_state.interpreters_head);
    FIELD(interpreter_next, _Py_DebugOffsets, interpreter_state.next);
    FIELD(interpreter_states, _Py_DebugOffsets, interpreter_state.threads_head);
#else
    FIELD(runtime_interpreters, _PyRuntimeState, interpreters.head);
    FIELD(interpreter_next, PyInterpreterState, next);
#if MINOR >= 11
    FIELD(interpreter_states, PyInterpreterState, threads.head);
#else
    FIELD(interpreter_states, PyInterpreterState, tstate_head);
#endif
#endif
#if MINOR <= 11
    FIELD(runtime_gil_holder, _PyRuntimeState, gilstate.tstate_current);
#endif
    FIELD(state_next, PyThreadState, next);
    FIELD(type_name, PyTypeObject, tp_name);
}

/* What it takes to list an event loop's tasks, and to follow what each one awaits. */
static void print_tasks(void)
{
#if MINOR >= 11
    FIELD(frame_globals, _PyInterpreterFrame, f_globals);
    FIELD(generator_frame, PyGenObject, gi_iframe);
    FIELD(generator_state, PyGenObject, gi_frame_state);
    VALUE(object_bytes, sizeof(PyObject));
    FIELD(set_mask, PySetObject, mask);
    FIELD(set_table, PySetObject, table);
    FIELD(weak_object, PyWeakReference, wr_object);
#if MINOR >= 12
    FIELD(long_digits, PyLongObject, long_value.ob_digit);
#endif
#if MINOR >= 13
    VALUE(generator_awaits, FRAME_SUSPENDED_YIELD_FROM);
#else
    VALUE(generator_awaits, FRAME_SUSPENDED);
#endif
#if MINOR >= 14
    FIELD(frame_top, _PyInterpreterFrame, stackpointer);
    VALUE(loop_to_tasks, offsetof(_PyThreadStateImpl, asyncio_tasks_head) -
                             offsetof(_PyThreadStateImpl, asyncio_running_loop));
#else
    FIELD(frame_top, _PyInterpreterFrame, stacktop);
#endif
#endif
}

#if MINOR >= 13
#define PUBLISHED(entry, type, member)                                                             \
    printf("{%zu, %zu},\n", offsetof(_Py_DebugOffsets, entry), offsetof(type, member))

static void print_published(void)
{
    puts(".published = {");
    PUBLISHED(thread_state.current_frame, PyThreadState, current_frame);
    PUBLISHED(thread_state.thread_id, PyThreadState, thread_id);
    PUBLISHED(thread_state.status, PyThreadState, _status);
    PUBLISHED(interpreter_frame.previous, _PyInterpreterFrame, previous);
    PUBLISHED(interpreter_frame.executable, _PyInterpreterFrame, f_executable);
    PUBLISHED(interpreter_frame.instr_ptr, _PyInterpreterFrame, instr_ptr);
    PUBLISHED(interpreter_frame.owner, _PyInterpreterFrame, owner);
    PUBLISHED(interpreter_frame.localsplus, _PyInterpreterFrame, localsplus);
    PUBLISHED(code_object.co_code_adaptive, PyCodeObject, co_code_adaptive);
    PUBLISHED(unicode_object.state, PyASCIIObject, state);
    puts("},");
}
#endif

int main(void)
{
    VALUE(minor, MINOR);
#ifdef Py_GIL_DISABLED
    VALUE(free_threaded, 1);
#else
    VALUE(free_threaded, 0);
#endif
    print_objects();
    print_thread_state();
    print_frame();
    print_code();
    print_attributes();
    print_lists();
    print_tasks();
#if MINOR >= 13
    print_published();
#endif
    return 0;
}
