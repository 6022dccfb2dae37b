#include "hooks/hook.h"

/* Without this, a program built with AddressSanitizer refuses to start behind any preloaded
 * library. The shim passes every call on, so the sanitizer still sees them all. */
HOOK const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
