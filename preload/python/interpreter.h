/* Finds the interpreter in this process and prepares the handler to read it. */
#ifndef PYSHIM_PYTHON_INTERPRETER_H
#define PYSHIM_PYTHON_INTERPRETER_H

/* Called once shim.shared is mapped and before any sample: at start, and in a forked child, where
 * it may not call the loader. */
void interpreter_attach(void);

#endif
