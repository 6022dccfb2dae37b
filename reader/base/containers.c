/* stb_ds advances one global seed whenever a map is made, so only one thread of a process may
 * use its maps. Its arrays have no such limit. */
#define STB_DS_IMPLEMENTATION
#include "base/containers.h"
