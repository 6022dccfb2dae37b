#ifndef PYSHIM_NOTICE_H
#define PYSHIM_NOTICE_H

/* Says why the shim cannot do all of its work: one line on stderr, and a note in the capture if
 * there is one. Only a process's first notice is given. Not for the handler. */
__attribute__((format(printf, 1, 2))) void notice_once(const char *format, ...);

/* One line on stderr. Safe wherever _exit is. */
void notice_print(const char *text);

#endif
